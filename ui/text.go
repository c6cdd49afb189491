package ui

import (
	"strings"

	"github.com/charmbracelet/bubbles/key"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// textField takes one line of text.
type textField struct {
	step.Question
	input   textinput.Model
	problem error
}

func newTextField(q step.Question) *textField {
	input := textinput.New()
	input.Prompt, input.CharLimit = "", 1000
	input.KeyMap.Paste.SetEnabled(false) // it would start a clipboard program; the terminal's own paste works
	input.Cursor.SetMode(cursor.CursorStatic)
	input.SetValue(strings.Join(q.Default, ""))
	if q.Secret {
		input.EchoMode = textinput.EchoPassword
	}
	input.Focus()
	return &textField{Question: q, input: input}
}

func (f *textField) press(pressed tea.KeyMsg) reaction {
	switch pressed.String() {
	case "enter":
		value := f.input.Value()
		if !f.Secret {
			value = strings.TrimSpace(value)
		}
		f.problem = f.Check(value)
		return reaction{used: true, answered: f.problem == nil, answer: []string{value}}
	case "esc", "pgup", "pgdown":
		return reaction{}
	case "?":
		// Only a password has a question mark in it. Anywhere else, the key asks for the explanation.
		if !f.Secret {
			return reaction{}
		}
	}
	f.input, _ = f.input.Update(pressed)
	f.problem = nil
	return reaction{used: true}
}

func (f *textField) view(t theme, width, _ int) []string {
	f.input.Width = max(width-4, 1)
	var problem []string
	if f.problem != nil {
		problem = hang(t.symbol(step.Bad)+" ", text.Sentence(f.problem.Error()), width, t.bad)
	}
	return stack(wrap(f.Prompt, width), []string{t.accent.Bold(true).Render("▸ ") + f.input.View()}, problem)
}

func (*textField) hints() []key.Binding { return []key.Binding{hintContinue} }
