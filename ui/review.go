package ui

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/key"

	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

// review shows changes above a row of buttons, and leaves the up and down keys to scrolling.
type review struct{ *choice }

func (r review) press(pressed tea.KeyMsg) reaction {
	if pressed.Type == tea.KeyEnter {
		return r.choice.press(pressed)
	}
	return r.move(pressed, []string{"left", "h", "shift+tab"}, []string{"right", "l", "tab"})
}

func (r review) view(t theme, _, _ int) []string {
	var buttons []string
	for i, option := range r.Options {
		if i == r.cursor {
			buttons = append(buttons, t.accent.Bold(true).Render("▸ [ "+option.Label+" ]"))
		} else {
			buttons = append(buttons, "  [ "+option.Label+" ]")
		}
	}
	return []string{strings.Join(buttons, "  ")}
}

func (r review) hints() []key.Binding {
	if len(r.Options) == 1 {
		return []key.Binding{hintContinue}
	}
	return []key.Binding{hintChoose, hintSideways}
}

// outline lists changes in plain lines, with what the admin must not miss. Their files and commands are one key away.
func (t theme) outline(previews []change.Preview, width int) (lines []string) {
	indent := strings.Repeat(" ", len(fmt.Sprint(len(previews), ". ")))
	for i, preview := range previews {
		lines = append(lines, hang(pad(fmt.Sprint(i+1, "."), len(indent)), preview.Summary, width, t.renderer.NewStyle())...)
		lines = append(lines, t.warnings(indent, preview, width)...)
	}
	return lines
}

func (t theme) warnings(indent string, preview change.Preview, width int) (lines []string) {
	prefix, plain := indent+t.symbol(step.Caution)+" ", t.renderer.NewStyle()
	if preview.Lasting != "" {
		lines = hang(prefix, preview.Lasting, width, plain)
	}
	for _, risk := range preview.Risks {
		lines = append(lines, hang(prefix, "Risk "+risk.Name+": "+risk.Warning, width, plain)...)
	}
	return lines
}

// changes shows each change in full.
func (t theme) changes(previews []change.Preview, width int) []string {
	indent := strings.Repeat(" ", len(fmt.Sprint(len(previews), ". ")))
	plain := t.renderer.NewStyle()
	var lines []string
	for i, preview := range previews {
		block := hang(pad(fmt.Sprint(i+1, "."), len(indent)), preview.Summary, width, plain)
		for _, command := range preview.Commands {
			block = append(block, hang(indent+t.faint.Render("$ "), command.String(), width, t.accent)...)
		}
		block = append(block, t.diff(indent, preview.Diff, width)...)
		for _, detail := range preview.Details {
			block = append(block, hang(indent, detail, width, t.faint)...)
		}
		lines = stack(lines, append(block, t.warnings(indent, preview, width)...))
	}
	return lines
}

// diff draws a heading line, then a unified diff.
func (t theme) diff(indent, diff string, width int) []string {
	var lines []string
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case len(lines) == 0:
			lines = hang(indent, line, width, t.accent)
		case strings.HasPrefix(line, "+"):
			lines = append(lines, hang(indent+t.good.Render("+ "), line[1:], width, t.good)...)
		case strings.HasPrefix(line, "-"):
			lines = append(lines, hang(indent+t.bad.Render("- "), line[1:], width, t.bad)...)
		default:
			lines = append(lines, hang(indent+"  ", strings.TrimPrefix(line, " "), width, t.faint)...)
		}
	}
	return lines
}
