package benchmark

import (
	"cmp"
	"fmt"
	"slices"

	"rdma-setup/bench"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// mostRowsListed keeps a long run of readings from burying its chart.
const mostRowsListed = 50

// DescribeSaved words output that was saved by hand: one screen for each test in it.
func DescribeSaved(table bench.Table) []step.Screen {
	var screens []step.Screen
	for rest := table.Rows; len(rest) > 0; {
		_, unit := rest[0].Figure()
		end := slices.IndexFunc(rest, func(row bench.Row) bool {
			_, other := row.Figure()
			return other != unit || row.Program != rest[0].Program
		})
		if end < 0 {
			end = len(rest)
		}
		screens = append(screens, savedTest(rest[:end], end == len(rest), table.Times))
		rest = rest[end:]
	}
	last := &screens[len(screens)-1]
	last.Notes = append(SavedWarnings(table),
		"A file does not say what link and slot it was measured on, so there is no verdict. \"rdma-setup bench\" gives one.")
	return screens
}

// SavedWarnings says what was left out of a file.
func SavedWarnings(table bench.Table) []string {
	var warnings []string
	if len(table.Untimed) > 0 {
		warnings = append(warnings, "Left out "+text.Count(len(table.Untimed), "row")+" for which perftest could not time its clock.")
	}
	if len(table.Unread) > 0 {
		warnings = append(warnings,
			fmt.Sprintf("Left out %s that did not fit the table's heading, first line %d.", text.Count(len(table.Unread), "line"), table.Unread[0]))
	}
	return warnings
}

func savedTest(rows []bench.Row, isLast bool, times []float64) step.Screen {
	title := rowTitle(rows[0])
	screen := step.Screen{Last: true,
		Lead:  cmp.Or(rows[0].Program, "perftest") + ": " + text.Count(len(rows), "saved result") + ". Nothing was measured now.",
		Facts: RowFacts(rows[:min(len(rows), mostRowsListed)])}
	if len(rows) > mostRowsListed {
		screen.Facts = append(screen.Facts, step.NewFact(step.Neutral, "and more", "--json", "lists them all"))
	}
	chart := step.Chart{Title: title, Slots: len(rows)}
	switch {
	case slices.ContainsFunc(rows, func(row bench.Row) bool { return row.Bytes != rows[0].Bytes }):
		// A log that holds both ends has each size twice.
		rows = slices.SortedStableFunc(slices.Values(rows), func(a, b bench.Row) int { return a.Bytes - b.Bytes })
		rows = slices.CompactFunc(rows, func(a, b bench.Row) bool { return a.Bytes == b.Bytes })
		chart.Shape, chart.Slots, chart.Title = step.Curve, len(rows), title+" by message size"
		for _, row := range rows {
			chart.Labels = append(chart.Labels, shortSize(row.Bytes))
		}
	case isLast && len(times) > 0 && rows[0].Gbps == nil:
		screen.Charts = []step.Chart{histogram(title, times, rows[len(rows)-1])}
		return screen
	case len(rows) < 3:
		return screen
	}
	chart.Samples, chart.Unit = figures(rows)
	screen.Charts = []step.Chart{chart}
	return screen
}
