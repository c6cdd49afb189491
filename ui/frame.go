package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"rdma-setup/steps"
)

func (t theme) header(frame steps.Frame, width int) []string {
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

// trail names every step where there is room, and otherwise only the current one.
func (t theme) trail(frame steps.Frame, width int) string {
	var named, bare []string
	for i, stop := range frame.Trail {
		symbol := t.symbol(stop.Mark)
		full := symbol + " " + t.faint.Render(stop.Title)
		if i == frame.Current {
			full = t.accent.Bold(true).Render("● " + stop.Title)
			symbol = full
		}
		named, bare = append(named, full), append(bare, symbol)
	}
	if line := strings.Join(named, "  "); ansi.StringWidth(line) <= width {
		return line
	}
	return strings.Join(bare, " ")
}

// footer lists the keys. Where they do not fit, it drops the ones that a user would guess.
func (t theme) footer(hints []string, width int) string {
	for _, obvious := range []string{"↑↓ move", "←→ move", "p preview", "esc back"} {
		if ansi.StringWidth(strings.Join(hints, " · ")) > width {
			hints = slices.DeleteFunc(hints, func(hint string) bool { return hint == obvious })
		}
	}
	for i, hint := range hints {
		key, meaning, _ := strings.Cut(hint, " ")
		hints[i] = key + " " + t.faint.Render(meaning)
	}
	return strings.Join(hints, t.faint.Render(" · "))
}
