package benchmark

import (
	"math"
	"slices"
	"strconv"

	"rdma-setup/bench"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// shortSize labels an axis, as in "64K".
func shortSize(bytes int) string {
	size, unit := float64(bytes), ""
	for _, larger := range []string{"K", "M", "G"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	return strconv.FormatFloat(math.Round(size*10)/10, 'f', -1, 64) + unit
}

func figures(rows []bench.Row) (values []float64, unit string) {
	for _, row := range rows {
		var value float64
		value, unit = row.Figure()
		values = append(values, value)
	}
	return values, unit
}

// liveReport charts a test that is under way. One that reports only at its end has no chart yet.
func liveReport(test bench.Test, rows []bench.Row, ceiling float64) step.Report {
	chart := step.Chart{Title: text.Capitalise(test.Title()), Slots: test.Readings(), Ceiling: ceiling}
	chart.Samples, chart.Unit = figures(rows)
	if len(rows) == 0 && test.Latency {
		chart.Unit = "µs"
	} else if len(rows) == 0 {
		chart.Unit = "Gb/s"
	}
	if test.Sweep {
		chart.Shape, chart.Slots, chart.Title = step.Curve, len(bench.SweepSizes()), chart.Title+" by message size"
		for _, size := range sweptSizes(rows) {
			chart.Labels = append(chart.Labels, shortSize(size))
		}
	}
	if chart.Slots == 0 {
		return step.Report{}
	}
	return step.Report{Charts: []step.Chart{chart}}
}

// sweptSizes lists the sizes that have been measured, and then those that are to come.
func sweptSizes(rows []bench.Row) []int {
	sizes := []int{0}
	for _, row := range rows {
		sizes = append(sizes, row.Bytes)
	}
	last := sizes[len(sizes)-1]
	return append(sizes[1:], slices.DeleteFunc(bench.SweepSizes(), func(size int) bool { return size <= last })...)
}

func withProgress(screen step.Screen, test bench.Test, rows []bench.Row, cancel func()) step.Screen {
	screen.Work = step.Work{Doing: screen.Lead, Done: -1, Cancel: cancel}
	if total := test.Readings(); total > 0 {
		screen.Work.Done = float64(len(rows)) / float64(total)
	} else if test.Sweep {
		screen.Work.Done = float64(len(rows)) / float64(len(bench.SweepSizes()))
	}
	if len(rows) > 0 {
		last := rows[len(rows)-1]
		screen.Work.Line = text.Exact(last.Figure())
		if test.Sweep {
			screen.Work.Line += " with messages of " + text.Size(int64(last.Bytes))
		}
	}
	return screen
}

// chartsOf draws up to two results. More are better read as a table.
func chartsOf(results []bench.Result, path bench.Path) []step.Chart {
	var charts []step.Chart
	for _, result := range results {
		ceiling := 0.0
		if path.Client.View != nil {
			ceiling = result.Ceiling(path)
		}
		if len(result.Times) > 0 && !result.Sweep {
			charts = append(charts, histogram(text.Capitalise(result.Title()), result.Times, result.Headline()))
		} else {
			charts = append(charts, liveReport(result.Test, result.Rows, ceiling).Charts...)
		}
	}
	if len(results) > 2 {
		return nil
	}
	return charts
}

func histogram(title string, times []float64, row bench.Row) step.Chart {
	median, unit := row.Figure()
	chart := step.Chart{Shape: step.Histogram, Title: title, Unit: unit, Samples: times, Labels: []string{"median"}, Points: []float64{median}}
	if row.P99US != nil && row.P999US != nil {
		chart.Labels, chart.Points = append(chart.Labels, "99%", "99.9%"), append(chart.Points, *row.P99US, *row.P999US)
	}
	return chart
}
