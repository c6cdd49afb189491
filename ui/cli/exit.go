package cli

import (
	"context"
	"errors"
	"fmt"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitReboot      = 3
	exitInterrupted = 130
)

// usageError is a bad command line or unreadable input.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitWith ends the program with a status, when all that there is to say has been said.
type exitWith int

func (e exitWith) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func (a *app) exitStatus(err error) int {
	if err == nil {
		return 0
	}
	if status, said := errors.AsType[exitWith](err); said {
		return int(status)
	}
	message, status := err.Error(), exitFailed
	_, usage := errors.AsType[usageError](err)
	switch {
	case errors.Is(err, context.Canceled):
		message, status = "interrupted", exitInterrupted
	case !a.started:
		message, status = message+"\nSee \"rdma-setup --help\".", exitUsage
	case usage, errors.Is(err, ui.ErrNoInput):
		status = exitUsage
	}
	if report := step.Describe(err); len(report.Facts) > 0 && status == exitFailed {
		ui.Print(a.stderr, report.Screen(step.Frame{}, step.Findings))
	} else {
		_, _ = fmt.Fprintln(a.stderr, "rdma-setup: "+text.Safe(message))
	}
	return status
}
