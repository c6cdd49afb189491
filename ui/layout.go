package ui

import (
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"rdma-setup/internal/text"
)

// wrap breaks text at spaces only, so that a flag or a path can be copied whole. Whatever a step or a machine
// said passes through here or through clip, and loses its control sequences on the way.
func wrap(s string, width int) []string {
	width = max(width, 8)
	var lines []string
	for paragraph := range strings.SplitSeq(text.Safe(s), "\n") {
		line := ""
		for i, word := range strings.Split(paragraph, " ") {
			switch {
			case i == 0:
				line = word
			case ansi.StringWidth(line)+1+ansi.StringWidth(word) <= width:
				line += " " + word
			default:
				lines, line = append(lines, line), word
			}
			if ansi.StringWidth(line) > width {
				pieces := strings.Split(ansi.Hardwrap(line, width, true), "\n")
				lines, line = append(lines, pieces[:len(pieces)-1]...), pieces[len(pieces)-1]
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func clip(s string, width int) string {
	return ansi.Truncate(oneLine(s), max(width, 1), "…")
}

// hang wraps text after a prefix, and indents its later lines to match.
func hang(prefix, s string, width int, style lipgloss.Style) []string {
	indent := ansi.StringWidth(prefix)
	lines := wrap(s, width-indent)
	for i, line := range lines {
		lines[i] = prefix + style.Render(line)
		prefix = strings.Repeat(" ", indent)
	}
	return lines
}

func pad(s string, width int) string {
	return s + strings.Repeat(" ", max(width-ansi.StringWidth(s), 0))
}

// spread puts left and right at the two ends of a line.
func spread(left, right string, width int) string {
	room := width - ansi.StringWidth(right)
	return pad(ansi.Truncate(left, max(room-1, 0), "…"), room) + right
}

// stack joins blocks of lines with an empty line between them.
func stack(blocks ...[]string) []string {
	var lines []string
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}

func oneLine(s string) string { return strings.ReplaceAll(text.Safe(s), "\n", " ") }

// columnWidths measures each column by its widest cell, up to a limit.
func columnWidths(rows [][]string, widest int) (widths []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(ansi.StringWidth(oneLine(cell)), widest))
		}
	}
	return widths
}
