package ui

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"rdma-setup/steps/step"
)

func (t theme) header(frame step.Frame, width int) []string {
	left := t.accent.Bold(true).Render("rdma-setup") + "  "
	if frame.Banner != "" {
		left += t.caution.Bold(true).Render("["+frame.Banner+"]") + " "
	}
	left += t.faint.Render(clip(frame.Machine, width))
	position := ""
	if frame.Current < len(frame.Trail) {
		position = t.faint.Render(fmt.Sprintf("step %d of %d", frame.Current+1, len(frame.Trail)))
	}
	lines := []string{spread(left, position, width)}
	if len(frame.Trail) > 0 {
		lines = append(lines, t.trail(frame, width))
	}
	return lines
}

// trail names every step where there is room, then those that are not skipped, and at the least the current one.
func (t theme) trail(frame step.Frame, width int) string {
	var named, unskipped, bare []string
	for i, stop := range frame.Trail {
		symbol := t.symbol(stop.Mark)
		full := symbol + " " + t.faint.Render(stop.Title)
		if i == frame.Current {
			full = t.accent.Bold(true).Render("● " + stop.Title)
			symbol = full
		}
		named, bare = append(named, full), append(bare, symbol)
		if i == frame.Current || stop.Mark != step.Skipped {
			unskipped = append(unskipped, full)
		}
	}
	for _, stops := range [][]string{named, unskipped} {
		if line := strings.Join(stops, "  "); ansi.StringWidth(line) <= width {
			return line
		}
	}
	return strings.Join(bare, " ")
}
