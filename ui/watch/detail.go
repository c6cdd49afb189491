package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// detail is all that is known of one port.
func detail(port Port, history rates) step.Screen {
	about := []string{port.Name(), port.Card, string(port.Transport), port.Interface, port.Address}
	if port.Gbps > 0 {
		about[2] += fmt.Sprintf(" at %g Gb/s", port.Gbps)
	}
	screen := step.Screen{Mark: markOf(port),
		Lead: strings.Join(slices.DeleteFunc(about, func(part string) bool { return part == "" }), " · ")}
	if port.SendGbps != nil || slices.ContainsFunc(history.sending, func(rate float64) bool { return rate >= 0 }) {
		screen.Charts = []step.Chart{chart("Sending", history.sending, port.Gbps), chart("Receiving", history.receiving, port.Gbps)}
	}
	add := func(mark step.Mark, cells ...string) {
		screen.Facts = append(screen.Facts, step.NewFact(mark, cells...))
	}
	add(step.Neutral, "Used by", cmp.Or(describeProcesses(port.Processes), "no program that can be seen"))
	counts := slices.Clone(port.Counters)
	slices.SortStableFunc(counts, func(a, b Count) int { return cmp.Compare(min(b.Growth, 1), min(a.Growth, 1)) })
	for _, count := range counts {
		mark, words := step.Skipped, fmt.Sprintf("%s, all from before this watch.", text.Short(count.Total))
		if count.Growth > 0 {
			mark, words = step.Waiting, fmt.Sprintf("+%s while watching. %s", text.Short(count.Growth), count.Means)
		}
		if count.Recent > 0 && severityOf(count.Kind) != check.Info {
			mark = step.Caution
		}
		if count.Full {
			words += " The counter is full."
		}
		add(mark, count.Name, words)
	}
	if len(counts) == 0 {
		add(step.Neutral, "Trouble", "none has been counted")
	}
	if port.Caveat != "" {
		screen.Notes = []string{port.Caveat}
	}
	return screen
}

func chart(title string, history []float64, link float64) step.Chart {
	c := step.Chart{Shape: step.Timeline, Title: title, Unit: "Gb/s", Slots: longestHistory + 1, Ceiling: link}
	scale := 1.0
	if link == 0 && slices.Max(append([]float64{0}, history...)) < 1 {
		c.Unit, scale = "Mb/s", 1000
	}
	for _, rate := range history {
		c.Samples = append(c.Samples, max(rate, 0)*scale)
	}
	return c
}
