package ui

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// ErrNoInput means that the line-by-line front ran out of input while it had a question.
var ErrNoInput = errors.New("the input ended before the questions did; to run with no questions, use \"rdma-setup apply --yes\"")

// emptyAnswer stands for no text, since an empty line takes the default.
const emptyAnswer = "-"

// refreshAnswer prints a live table again, as it is now.
const refreshAnswer = "."

// Plain is a front that asks line by line, for screen readers, serial consoles and logs.
func Plain(in io.Reader, out io.Writer) step.Front {
	p := &plain{newPrinter(out), bufio.NewScanner(oneByte{in})}
	p.theme.inFull = false
	return p
}

type plain struct {
	*printer
	input *bufio.Scanner
}

// oneByte stops the scanner from reading ahead: what follows may be meant for a program that we hand over to.
type oneByte struct{ io.Reader }

func (r oneByte) Read(buffer []byte) (int, error) { return r.Reader.Read(buffer[:1]) }

func (p *plain) Ask(ctx context.Context, screen step.Screen) ([]string, error) {
	p.enter(screen.Frame)
	p.page(screen)
	if screen.Kind == step.Findings {
		return nil, nil
	}
	p.question(screen)
	for {
		_, _ = fmt.Fprint(p.out, prompt(screen))
		line, err := p.readLine(ctx)
		p.lines("")
		switch {
		case err != nil:
			return nil, err
		case line == "q":
			return nil, step.ErrQuit
		case line == "b" && screen.CanGoBack:
			return nil, step.ErrBack
		case line == "?":
			p.explain(screen)
			continue
		case line == "p" && hasDetails(screen):
			p.lines(append(p.theme.changes(screen.Changes, p.width), "")...)
			continue
		case line == refreshAnswer && screen.Refresh != nil:
			return p.Ask(ctx, screen.Refresh())
		}
		answer, err := parseAnswer(screen, line)
		if err == nil {
			return answer, nil
		}
		p.lines(wrap(text.Sentence(err.Error()), p.width)...)
	}
}

func (p *plain) question(screen step.Screen) {
	q := screen.Question
	if q.Prompt != "" {
		p.lines(wrap(q.Prompt, p.width)...)
	}
	if onlyContinues(screen) {
		return
	}
	if screen.Kind == step.LiveTable {
		p.lines(p.theme.numberedTable(screen.Table, p.width)...)
		for _, shortcut := range screen.Table.Shortcuts {
			p.lines(wrap("Add "+shortcut.Key+" after the number: "+shortcut.Help, p.width)...)
		}
	}
	for i, option := range q.Options {
		label := choiceLabel(option)
		if screen.Kind == step.Checklist {
			label = tickLabel(option, slices.Contains(q.Default, option.Value))
		}
		if option.Hint != "" {
			label += ": " + option.Hint
		}
		p.lines(hang(fmt.Sprintf("  %d) ", i+1), label, p.width, p.theme.renderer.NewStyle())...)
	}
}

// explain also has the options' details, which would push a long question off a small screen.
func (p *plain) explain(screen step.Screen) {
	var details []string
	for i, option := range screen.Question.Options {
		if option.Detail != "" {
			details = append(details, hang(fmt.Sprintf("  %d) ", i+1), option.Label+". "+option.Detail, p.width, p.theme.faint)...)
		}
	}
	for i, row := range screen.Table.Rows {
		if row.Detail != "" {
			details = append(details, hang(fmt.Sprintf("  %d) ", i+1), row.Detail, p.width, p.theme.faint)...)
		}
	}
	p.lines(append(stack(wrap(screen.Explain, p.width), details), "")...)
}

func hasDetails(screen step.Screen) bool {
	return screen.Kind == step.Review && len(screen.Changes) > 0
}

func onlyContinues(screen step.Screen) bool {
	return screen.Kind == step.Review && len(screen.Question.Options) == 1
}

func prompt(screen step.Screen) string {
	keys := "? explain, q quit"
	if screen.CanGoBack {
		keys = "? explain, b back, q quit"
	}
	if hasDetails(screen) {
		keys = "p details, " + keys
	}
	if onlyContinues(screen) {
		return fmt.Sprintf("Press Enter (%s) [%s]: ", keys, screen.Question.Options[0].Label)
	}
	switch screen.Kind {
	case step.Text:
		offered := strings.Join(screen.Question.Default, "")
		if offered != "" && screen.Question.Check("") == nil {
			keys = emptyAnswer + " for empty, " + keys
		}
		return fmt.Sprintf("(%s) [%s]: ", keys, text.Safe(offered))
	case step.Checklist:
		return fmt.Sprintf("Every number that you want, or 0 for none\n(%s) [as ticked]: ", keys)
	case step.LiveTable:
		if screen.Refresh != nil {
			keys = refreshAnswer + " look again, " + keys
		}
		return fmt.Sprintf("Number (%s) [%d]: ", keys, newLiveTable(screen).cursor+1)
	default:
		return fmt.Sprintf("Number (%s) [%d]: ", keys, newChoice(screen.Question).cursor+1)
	}
}

func parseAnswer(screen step.Screen, line string) ([]string, error) {
	q := screen.Question
	switch {
	case screen.Kind == step.LiveTable:
		return parseSelection(screen, line)
	case screen.Kind == step.Text:
		switch line {
		case "":
			line = strings.Join(q.Default, "")
		case emptyAnswer:
			line = ""
		}
		return []string{line}, q.Check(line)
	case screen.Kind == step.Checklist && line == "":
		return append([]string{}, q.Default...), nil
	case screen.Kind == step.Checklist && line == "0":
		return []string{}, nil
	case line == "":
		return []string{q.Options[newChoice(q).cursor].Value}, nil
	}
	var answer []string
	for word := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(q.Options) {
			return nil, fmt.Errorf("%q is not a number from 1 to %d", word, len(q.Options))
		}
		answer = append(answer, q.Options[n-1].Value)
	}
	if screen.Kind != step.Checklist && len(answer) != 1 {
		return nil, errors.New("give one number")
	}
	return answer, nil
}

// parseSelection reads a row's number, a shortcut, or the one and then the other.
func parseSelection(screen step.Screen, line string) ([]string, error) {
	rows := newLiveTable(screen)
	var shortcut []string
	for word := range strings.FieldsSeq(line) {
		n, err := strconv.Atoi(word)
		switch {
		case slices.ContainsFunc(rows.Shortcuts, func(s step.Shortcut) bool { return s.Key == word }):
			shortcut = []string{word}
		case err == nil && n >= 1 && n <= len(rows.Rows):
			rows.cursor = n - 1
		default:
			return nil, fmt.Errorf("%q is not a number from 1 to %d", word, len(rows.Rows))
		}
	}
	if len(rows.Rows) == 0 && shortcut == nil {
		return nil, errors.New("there is nothing to choose yet")
	}
	return append([]string{rows.selected()}, shortcut...), nil
}

func (p *plain) readLine(ctx context.Context) (string, error) {
	scanned := make(chan bool, 1)
	go func() { scanned <- p.input.Scan() }()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case ok := <-scanned:
		if !ok {
			return "", ErrNoInput
		}
		return strings.TrimSpace(p.input.Text()), nil
	}
}

func (*plain) Lend(_ context.Context, program *host.Interactive) error { return program.Run() }
