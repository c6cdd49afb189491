package cluster

import "testing"

func TestFiguresAreInUnitsThatSuitThem(t *testing.T) {
	for _, c := range []struct {
		matrix      Matrix
		words, unit string
		cell        float64
	}{
		{Matrix{{Gbps: 0.025, TypicalUS: 2638}},
			"The bandwidth is 25.0 Mb/s, and the latency 2.64 ms.", "Mb/s", 25},
		{Matrix{{Gbps: 0.5, TypicalUS: 1200}, {Gbps: 196.2, TypicalUS: 1.5}},
			"The bandwidth is 500 Mb/s to 196 Gb/s, and the latency 1.50 µs to 1.20 ms.", "Gb/s", 0.5},
		{Matrix{{Gbps: 390, TypicalUS: 1.4, TogetherGbps: 3100}, {Gbps: 385, TypicalUS: 1.401, TogetherGbps: 3050}},
			"On each pair's weakest rail, the bandwidth is 385 to 390 Gb/s, and the latency 1.40 µs. " +
				"All its rails at once carry 3.05 to 3.10 Tb/s.", "Gb/s", 390},
	} {
		nodes := names(len(c.matrix) + 1)
		for i := range c.matrix {
			c.matrix[i].Client, c.matrix[i].Server = nodes[0], nodes[i+1]
		}
		if words := c.matrix.figures(); words != c.words {
			t.Errorf("got  %s\nwant %s", words, c.words)
		}
		if chart := c.matrix.heatMap(nodes); chart.Unit != c.unit || chart.Cells[0][1].Value != c.cell {
			t.Errorf("the first pair is drawn as %g %s, not %g %s", chart.Cells[0][1].Value, chart.Unit, c.cell, c.unit)
		}
	}
}
