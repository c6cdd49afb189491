package ui

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"rdma-setup/steps/step"
)

func TestAChartsAxisHasTheUnitOfItsFigure(t *testing.T) {
	chart := step.Chart{Title: "Bandwidth", Unit: "Gb/s", Samples: []float64{0.16, 0.17, 0.19}}
	lines := ansi.Strip(strings.Join(theme{}.chart(chart, 60, 8), "\n"))
	if !strings.Contains(lines, "Bandwidth, Mb/s") || !strings.Contains(lines, "200 ┤") {
		t.Errorf("a median of 170 Mb/s is drawn as:\n%s", lines)
	}
}
