package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"

	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/steps/step"
)

// findings is a screen that is only read.
type findings struct{ last bool }

func (findings) press(pressed tea.KeyMsg) reaction {
	return reaction{answered: pressed.Type == tea.KeyEnter}
}

func (findings) view(theme, int, int) []string { return nil }

func (f findings) hints() []key.Binding {
	if f.last {
		return []key.Binding{hint("enter", "finish")}
	}
	return []key.Binding{hintContinue}
}

// page renders what any kind of screen says above its controls. The chart takes chartHeight lines.
func (t theme) page(screen step.Screen, width, chartHeight int) []string {
	blocks := [][]string{t.lead(screen, width)}
	if len(screen.Charts) > 0 && chartHeight > 0 {
		blocks = append(blocks, t.charts(screen.Charts, width, chartHeight))
	}
	if screen.Kind == step.Review && t.inFull {
		blocks = append(blocks, t.changes(screen.Changes, width))
	} else if screen.Kind == step.Review {
		blocks = append(blocks, t.outline(screen.Changes, width))
	}
	blocks = append(blocks, t.facts(screen.Facts, width))
	var notes []string
	for _, note := range screen.Notes {
		if len(screen.Charts) > 0 {
			notes = append(notes, hang("", note, width, t.faint)...)
		} else {
			notes = stack(notes, wrap(note, width))
		}
	}
	blocks = append(blocks, notes, t.commands(screen.Commands, width))
	return stack(blocks...)
}

func (t theme) commands(lines []string, width int) []string {
	var commands []string
	for _, command := range lines {
		if strings.HasPrefix(command, "# ") {
			commands = append(commands, hang("  ", command, width, t.faint)...)
			continue
		}
		// A long command is continued as a shell would have it, so that it can still be copied.
		lines := wrap(command, width-6)
		for i, line := range lines {
			if i < len(lines)-1 && strings.Contains(command, line+" ") {
				line += " \\"
			}
			commands = append(commands, strings.Repeat("  ", min(i, 1)+1)+t.accent.Render(line))
		}
	}
	return commands
}

func (t theme) lead(screen step.Screen, width int) []string {
	switch {
	case screen.Lead == "":
		return nil
	case screen.Mark == step.Neutral:
		return hang("", screen.Lead, width, t.strong)
	}
	return hang(t.symbol(screen.Mark)+" ", screen.Lead, width, t.strong)
}

// facts lines its rows up in columns, and wraps each row's last cell.
func (t theme) facts(facts []step.Fact, width int) []string {
	var leading [][]string
	for _, fact := range facts {
		leading = append(leading, fact.Cells[:max(len(fact.Cells)-1, 0)])
	}
	columns := columnWidths(leading, max(width/3, 1))
	marked := slices.ContainsFunc(facts, func(f step.Fact) bool { return f.Mark != step.Neutral })
	var lines []string
	for _, fact := range facts {
		prefix, style := "  ", t.renderer.NewStyle()
		if marked {
			prefix += t.symbol(fact.Mark) + " "
		}
		for i, cell := range fact.Cells {
			if i == len(fact.Cells)-1 {
				lines = append(lines, hang(prefix, cell, width, style)...)
				break
			}
			column := pad(clip(cell, width/3), columns[i]+2)
			if i == 1 {
				column = t.accent.Render(column)
			}
			prefix += column
		}
	}
	return lines
}
