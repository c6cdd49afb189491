package ui

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const (
	axisWidth = 6 // of its figures
	margin    = axisWidth + 2
)

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// plot is a chart's drawing, before it gets its axes.
type plot struct {
	cells  [][]rune // the bottom row first
	top    float64  // the value at its upper edge
	aside  string   // beside the title
	base   []rune   // the lower axis
	labels []rune
}

func newPlot(width, rows int, top float64) *plot {
	p := &plot{top: top, base: []rune(strings.Repeat("─", width)), labels: []rune(strings.Repeat(" ", width))}
	for range rows {
		p.cells = append(p.cells, []rune(strings.Repeat(" ", width)))
	}
	return p
}

// charts draws charts side by side.
func (t theme) charts(charts []step.Chart, width, height int) []string {
	if charts[0].Shape == step.HeatMap {
		return t.heatMap(charts[0], width)
	}
	lines := make([]string, max(height, 4))
	each := width / len(charts)
	for i, chart := range charts {
		for row, line := range t.chart(chart, each-min(len(charts)-1, 1), len(lines)) {
			lines[row] = pad(lines[row], i*each) + line
		}
	}
	return lines
}

func (t theme) chart(chart step.Chart, width, height int) []string {
	draw := map[step.Shape]func(step.Chart, int, int) *plot{step.Timeline: t.timeline, step.Histogram: t.histogram, step.Curve: t.curve}
	p := draw[chart.Shape](chart, max(width-margin, 4), height-3)
	unit, factor := text.UnitOf(cmp.Or(typical(chart), p.top), chart.Unit)
	if chart.Shape == step.Histogram {
		factor = 1 // its axis counts messages
	}
	ceilingRow := -1
	if chart.Ceiling > 0 {
		ceilingRow = min(int(chart.Ceiling/p.top*float64(len(p.cells))), len(p.cells)-1)
		p.aside = strings.TrimSpace(p.aside + "  ┄ ceiling " + text.Figure(chart.Ceiling*factor))
	}
	title := clip(chart.Title+", "+unit, width)
	if ansi.StringWidth(title+p.aside) < width {
		title = spread(title, t.faint.Render(p.aside), min(max(margin+len(p.base), ansi.StringWidth(title+p.aside)+2), width))
	}
	lines := []string{title}
	for row, cells := range slices.Backward(p.cells) {
		axis, drawn := fmt.Sprintf("%*s │", axisWidth, ""), t.accent.Render(string(cells))
		if row == len(p.cells)-1 && p.top > 0 {
			axis = fmt.Sprintf("%*s ┤", axisWidth, axisFigure(p.top*factor))
		} else if row == len(p.cells)-2 && chart.Shape == step.Histogram {
			axis = fmt.Sprintf("%*s │", axisWidth, "msgs")
		}
		if row == ceilingRow {
			pieces := strings.Split(string(cells), " ")
			for i, piece := range pieces {
				pieces[i] = t.accent.Render(piece)
			}
			drawn = strings.Join(pieces, t.caution.Render("┄"))
		}
		lines = append(lines, t.faint.Render(axis)+drawn)
	}
	return append(lines, t.faint.Render(fmt.Sprintf("%*s └%s", axisWidth, "0", string(p.base))),
		strings.Repeat(" ", margin)+t.faint.Render(string(p.labels)))
}

// typical is the figure that is given beneath a chart, whose unit its axis takes: a curve's best, and otherwise the median.
func typical(chart step.Chart) float64 {
	sorted := slices.Sorted(slices.Values(chart.Samples))
	switch {
	case len(sorted) == 0:
		return 0
	case chart.Shape == step.Curve && chart.Unit == "µs":
		return sorted[0]
	case chart.Shape == step.Curve:
		return sorted[len(sorted)-1]
	}
	return sorted[(len(sorted)-1)/2]
}

func axisFigure(value float64) string {
	rounded, _ := strconv.ParseFloat(text.Figure(value), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// topOf is the ceiling itself, unless a sample is above it.
func topOf(chart step.Chart) float64 {
	if highest := slices.Max(append([]float64{0}, chart.Samples...)); highest > chart.Ceiling {
		return roundUp(highest)
	}
	return chart.Ceiling
}

// timeline draws one bar for each sample, and of a long run the latest that fit.
func (t theme) timeline(chart step.Chart, width, rows int) *plot {
	slots := min(max(chart.Slots, len(chart.Samples), 1), width)
	slotWidth := width / slots
	p := newPlot(slots*slotWidth, rows, topOf(chart))
	for i, sample := range chart.Samples[max(len(chart.Samples)-slots, 0):] {
		for x := range max(slotWidth-1, 1) {
			t.bar(p, i*slotWidth+x, sample)
		}
	}
	if len(chart.Samples) > 0 && len(chart.Samples) < chart.Slots {
		p.aside = "latest " + text.Measured(chart.Samples[len(chart.Samples)-1], chart.Unit)
	}
	p.label(0, "one bar for each reading")
	return p
}

// histogram counts on a scale of ratios, since a few messages take many times as long as most.
func (t theme) histogram(chart step.Chart, width, rows int) *plot {
	const least = 1e-3
	// perftest leaves its slowest messages out of its list, but not out of its percentiles.
	low, high := max(slices.Min(chart.Samples), least), max(slices.Max(slices.Concat(chart.Samples, chart.Points)), least)
	column := func(value float64) int {
		share := math.Log(max(value, low)/low) / max(math.Log(high/low), least)
		return min(int(share*float64(width)), width-1)
	}
	counts := make([]float64, width)
	for _, sample := range chart.Samples {
		counts[column(sample)]++
	}
	p := newPlot(width, rows, roundUp(slices.Max(counts)))
	for x, count := range counts {
		t.bar(p, x, count)
	}
	for i, point := range chart.Points {
		p.base[column(point)] = '▲'
		p.label(column(point)-len(chart.Labels[i])/2, chart.Labels[i])
	}
	p.aside = text.Measured(low, chart.Unit) + " to " + text.Measured(high, chart.Unit)
	return p
}

// curve joins the samples with a line of Braille dots, of which a cell has two across and four up.
func (t theme) curve(chart step.Chart, width, rows int) *plot {
	const blank = 0x2800
	dots := [2][4]rune{{0x40, 0x04, 0x02, 0x01}, {0x80, 0x20, 0x10, 0x08}}
	p := newPlot(width, rows, topOf(chart))
	spacing := float64(2*width-1) / float64(max(chart.Slots-1, 1))
	previous := -1
	for x := range 2 * width {
		place := float64(x) / spacing
		if place > float64(len(chart.Samples)-1)+1e-9 {
			break
		}
		before := int(place)
		value := chart.Samples[before] + (place-float64(before))*(chart.Samples[min(before+1, len(chart.Samples)-1)]-chart.Samples[before])
		y := min(int(value/max(p.top, math.SmallestNonzeroFloat64)*float64(4*rows)), 4*rows-1)
		if previous < 0 {
			previous = y
		}
		for dot := min(y, previous); dot <= max(y, previous); dot++ {
			if cell := &p.cells[dot/4][x/2]; t.unicode {
				*cell = max(*cell, blank) | dots[x%2][dot%4]
			} else {
				*cell = '•'
			}
		}
		previous = y
	}
	for i, label := range slices.Backward(chart.Labels) {
		if (len(chart.Labels)-1-i)%(len(chart.Labels)*6/width+1) == 0 {
			p.label(int(float64(i)*spacing/2)-len(label)/2, label)
		}
	}
	return p
}

// bar never leaves out a value that is above zero.
func (t theme) bar(p *plot, x int, value float64) {
	if value <= 0 {
		return
	}
	height := value / p.top * float64(len(p.cells))
	for row := range p.cells {
		fill := min(max(height-float64(row), 0), 1)
		if !t.unicode {
			fill = math.Round(fill)
		}
		p.cells[row][x] = eighths[int(math.Round(fill*8))]
	}
	if p.cells[0][x] == ' ' {
		p.cells[0][x] = '.'
		if t.unicode {
			p.cells[0][x] = eighths[1]
		}
	}
}

// label writes under the axis, as near x as there is room without touching another label.
func (p *plot) label(x int, label string) {
	x = max(min(x, len(p.labels)-len(label)), 0)
	for _, shift := range []int{0, 1, -1, 2, -2, 3, 4, 5} {
		from, to := x+shift, x+shift+len(label)
		if from >= 0 && to <= len(p.labels) && strings.TrimSpace(string(p.labels[max(from-1, 0):min(to+1, len(p.labels))])) == "" {
			copy(p.labels[from:], []rune(label))
			return
		}
	}
}

// roundUp gives the nearest round number that is at least value.
func roundUp(value float64) float64 {
	if value <= 0 {
		return 0
	}
	magnitude := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 1.1, 1.2, 1.5, 2, 2.2, 2.5, 3, 4, 4.5, 5, 6, 8} {
		if factor*magnitude >= value {
			return factor * magnitude
		}
	}
	return 10 * magnitude
}
