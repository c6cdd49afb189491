package ui

import (
	"fmt"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// heatMap draws a grid of nodes against nodes: with figures where those fit, and otherwise with one sign a cell.
// The chart has a label for each row, and then the last node's name.
func (t theme) heatMap(chart step.Chart, width int) []string {
	const figureWidth, longestLabel = 9, 16
	signs := map[step.Mark]string{step.Neutral: t.faint.Render("·"), step.Good: t.good.Render("▪"),
		step.Caution: t.caution.Bold(true).Render("▼"), step.Bad: t.bad.Bold(true).Render("✗")}
	labelWidth, columns := 0, len(chart.Cells[0])
	for _, label := range chart.Labels {
		labelWidth = max(labelWidth, min(len(label), longestLabel)+2)
	}
	cellWidth := min(max((width-labelWidth)/columns, 1), 2)
	heading := spread(chart.Labels[0], " "+chart.Labels[len(chart.Labels)-1], columns*cellWidth)
	if withFigures := columns == len(chart.Cells) && labelWidth+columns*figureWidth <= width; withFigures {
		cellWidth, heading = figureWidth, ""
		for _, label := range chart.Labels[:columns] {
			heading += pad(label[max(len(label)-figureWidth+1, 0):], figureWidth)
		}
	}
	legend := signs[step.Good] + " fine  " + signs[step.Caution] + " slow  " + signs[step.Bad] + " failed"
	if chart.Slots > len(chart.Cells) {
		legend += fmt.Sprintf("  (worst of %d nodes a row)", (chart.Slots+len(chart.Cells)-1)/len(chart.Cells))
	}
	lines := []string{chart.Title + ", " + chart.Unit + "   " + legend, strings.Repeat(" ", labelWidth) + t.faint.Render(heading)}
	for row, cells := range chart.Cells {
		line := pad(clip(chart.Labels[row], longestLabel), labelWidth)
		for _, cell := range cells {
			drawn := signs[cell.Mark]
			if cellWidth == figureWidth && cell.Value > 0 {
				drawn += clip(text.Figure(cell.Value), figureWidth-2)
			}
			line += pad(drawn, cellWidth)
		}
		lines = append(lines, line)
	}
	return lines
}
