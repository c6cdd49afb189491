package cli

import (
	"context"

	"github.com/spf13/cobra"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps"
)

func (a *app) undoCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "undo",
		Short: "Take back the changes that rdma-setup made",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.undo(command.Context(), yes) },
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	a.plainFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) undo(ctx context.Context, yes bool) error {
	machine := host.Local()
	hasWork := change.HasJournal(machine.View)
	switch {
	case hasWork && a.json && !yes:
		return usagef("--json asks no questions, so it needs --yes")
	case !hasWork || machine.Privileged():
	case yes || !a.canAsk():
		return errNeedsRoot
	default:
		return a.againWithSudo("undo")
	}
	if yes || !hasWork {
		outcome, err := steps.Undo(ctx, machine, a.unattended(), false)
		if err != nil {
			return err
		}
		return a.report(outcome, fields{"changed": outcome.Changed})
	}
	return a.attend(ctx, "--yes", func(ctx context.Context, front steps.Front) error {
		_, err := steps.Undo(ctx, machine, front, true)
		return err
	})
}
