package ui

import (
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/steps/step"
)

// checklist picks any number of options.
type checklist struct {
	choice
	ticked map[string]bool
}

func newChecklist(q step.Question) *checklist {
	c := &checklist{choice{Question: q}, map[string]bool{}}
	for _, value := range q.Default {
		c.ticked[value] = true
	}
	return c
}

func (c *checklist) press(pressed tea.KeyMsg) reaction {
	switch pressed.String() {
	case "enter":
		answer := []string{}
		for _, option := range c.Options {
			if c.ticked[option.Value] {
				answer = append(answer, option.Value)
			}
		}
		return reaction{answered: true, answer: answer}
	case " ", "x":
		if len(c.Options) > 0 {
			value := c.Options[c.cursor].Value
			c.ticked[value] = !c.ticked[value]
		}
		return reaction{used: true}
	}
	return c.choice.press(pressed)
}

func (c *checklist) view(t theme, width, height int) []string {
	return c.list(t, width, height, func(option step.Option) string { return tickLabel(option, c.ticked[option.Value]) })
}

func tickLabel(option step.Option, ticked bool) string {
	if ticked {
		return "[x] " + option.Label
	}
	return "[ ] " + option.Label
}

func (*checklist) hints() []key.Binding {
	return []key.Binding{hintContinue, hint("space", "tick"), hintUpDown}
}
