package ui

import (
	"context"
	"errors"
	"io"

	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// Unattended is a front that nobody answers: it prints each screen and takes its default.
// The closing screen goes to result, and all else to progress.
func Unattended(progress, result io.Writer) step.Front {
	return &unattended{newPrinter(progress), result}
}

type unattended struct {
	*printer
	result io.Writer
}

func (u *unattended) Ask(_ context.Context, screen step.Screen) ([]string, error) {
	u.enter(screen.Frame)
	if screen.Last {
		u.page(step.Screen{})
		Print(u.result, screen)
	} else {
		u.page(screen)
	}
	if screen.Kind == step.LiveTable {
		u.lines(u.theme.numberedTable(screen.Table, u.width)...)
	}
	return screen.Question.Default, nil
}

func (*unattended) Lend(context.Context, *host.Interactive) error {
	return errors.New("nobody is at the terminal to answer a prompt")
}
