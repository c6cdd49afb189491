package cluster

import (
	"slices"

	"rdma-setup/steps/step"
)

// The heat map has room for this many rows and columns on a terminal of 80 by 24.
const mapRows, mapColumns = 11, 56

// heatMap shows each pair twice, so that a bad node makes a cross. A cell that stands for several pairs shows the worst.
func (m Matrix) heatMap(nodes []string) step.Chart {
	rows, columns := min(len(nodes), mapRows), min(len(nodes), mapColumns)
	unit, perGbps := m.rateUnit()
	chart := step.Chart{Shape: step.HeatMap, Title: "Write bandwidth", Unit: unit, Cells: make([][]step.Cell, rows)}
	index := map[string]int{}
	for i, node := range nodes {
		index[node] = i
		if i*rows/len(nodes) == len(chart.Labels) {
			chart.Cells[len(chart.Labels)], chart.Labels = make([]step.Cell, columns), append(chart.Labels, node)
		}
	}
	chart.Labels = append(chart.Labels, nodes[len(nodes)-1])
	chart.Slots = len(nodes)
	severity := []step.Mark{step.Neutral, step.Good, step.Caution, step.Bad}
	for _, p := range m {
		now := step.Cell{Mark: step.Good, Value: p.Gbps * perGbps}
		if p.Failure != "" {
			now.Mark = step.Bad
		} else if p.bad() {
			now.Mark = step.Caution
		}
		a, b := index[p.Client], index[p.Server]
		for _, at := range [][2]int{{a, b}, {b, a}} {
			cell := &chart.Cells[at[0]*rows/len(nodes)][at[1]*columns/len(nodes)]
			if slices.Index(severity, now.Mark) > slices.Index(severity, cell.Mark) {
				*cell = now
			}
		}
	}
	return chart
}

// rateUnit is the one unit of all the cells. It suits the fastest pair, so that a slow one stands out.
func (m Matrix) rateUnit() (unit string, perGbps float64) {
	fastest := 0.0
	for _, p := range m {
		fastest = max(fastest, p.Gbps)
	}
	if fastest > 0 && fastest < 1 {
		return "Mb/s", 1000
	}
	return "Gb/s", 1
}
