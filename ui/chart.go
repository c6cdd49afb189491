package ui

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps"
)

const axisWidth = 7

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// chart draws one bar for each sample, over an axis that starts at zero.
func (t theme) chart(chart steps.Chart, width, height int) []string {
	rows := max(height-2, 1)
	slots := max(chart.Slots, len(chart.Samples), 1)
	slotWidth := max((width-axisWidth-2)/slots, 1)
	top := 0.0
	if len(chart.Samples) > 0 {
		top = roundUp(slices.Max(chart.Samples))
	}
	var lines []string
	for row := rows - 1; row >= 0; row-- {
		axis := fmt.Sprintf("%*s │", axisWidth, "")
		if row == rows-1 && top > 0 {
			axis = fmt.Sprintf("%*s ┤", axisWidth, strconv.FormatFloat(top, 'g', 4, 64))
		} else if row == (rows-1)/2 {
			axis = fmt.Sprintf("%*s │", axisWidth, chart.Unit)
		}
		var bars strings.Builder
		for _, sample := range chart.Samples {
			cell := t.barCell(sample/max(top, math.SmallestNonzeroFloat64)*float64(rows) - float64(row))
			bars.WriteString(pad(strings.Repeat(cell, max(slotWidth-1, 1)), slotWidth))
		}
		lines = append(lines, t.faint.Render(axis)+t.accent.Render(bars.String()))
	}
	labels := ""
	if len(chart.Samples) > 0 {
		latest := "latest " + text.Figure(chart.Samples[len(chart.Samples)-1]) + " " + chart.Unit
		labels = strings.Repeat(" ", axisWidth+2) + spread(t.faint.Render("one bar a second"), latest, slots*slotWidth-1)
	}
	return append(lines, t.faint.Render(fmt.Sprintf("%*s └%s", axisWidth, "0", strings.Repeat("─", slots*slotWidth))), labels)
}

// barCell draws one cell of a bar that fills the given part of it.
func (t theme) barCell(fill float64) string {
	fill = min(max(fill, 0), 1)
	if !t.unicode {
		fill = math.Round(fill)
	}
	return string(eighths[int(math.Round(fill*8))])
}

// roundUp gives the nearest round number that is at least value.
func roundUp(value float64) float64 {
	if value <= 0 {
		return 0
	}
	magnitude := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8} {
		if factor*magnitude >= value {
			return factor * magnitude
		}
	}
	return 10 * magnitude
}
