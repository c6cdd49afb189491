// Package ui holds the fronts that a walk can be shown through: the full-screen wizard, a line-by-line one,
// and one that nobody answers. It knows kinds of screen, and never a particular step.
package ui

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"rdma-setup/internal/host"
	"rdma-setup/internal/termquiet"
	"rdma-setup/steps/step"
)

const refreshInterval = time.Second

func init() { termquiet.Restore() }

// RunWizard takes over the terminal for as long as walk runs. Afterwards it prints the closing screen,
// so that the result stays in the scrollback.
func RunWizard(ctx context.Context, walk func(context.Context, step.Front) error) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	front := newWizard(os.Stdin, os.Stdout, interrupt)
	walked := make(chan error, 1)
	go func() {
		walked <- walk(ctx, front)
		front.program.Quit()
	}()
	_, err := front.program.Run()
	interrupt()
	err = errors.Join(<-walked, err)
	if front.closing != nil {
		newPrinter(os.Stdout).page(*front.closing)
	}
	return err
}

// wizard carries screens from the walk's goroutine to the model, and answers back.
type wizard struct {
	program *tea.Program
	closing *step.Screen
}

func newWizard(in io.Reader, out io.Writer, interrupt func()) *wizard {
	// Signals cancel the walk's context, so that it can tidy up before the screen goes.
	return &wizard{program: tea.NewProgram(newModel(newTheme(out, Unicode()), interrupt),
		tea.WithInput(in), tea.WithOutput(out), tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithFPS(30))}
}

func (w *wizard) Ask(ctx context.Context, screen step.Screen) ([]string, error) {
	if screen.Passing {
		w.program.Send(passMsg(screen))
		return nil, nil
	}
	w.closing = nil
	if screen.Last || screen.Mark == step.Bad && screen.Kind != step.Dashboard {
		w.closing = &screen
	}
	replies := make(chan reply, 1)
	w.program.Send(askMsg{screen, replies})
	var refresh <-chan time.Time
	if screen.Refresh != nil {
		refresh = time.Tick(refreshInterval)
	}
	for {
		select {
		case r := <-replies:
			return r.answer, r.err
		case <-refresh:
			w.program.Send(refreshMsg(screen.Refresh()))
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (w *wizard) Show(screen step.Screen) { w.program.Send(showMsg{screen, time.Now()}) }

func (w *wizard) Lend(ctx context.Context, program *host.Interactive) error {
	ended := make(chan error, 1)
	w.program.Send(lendMsg{program, ended})
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
