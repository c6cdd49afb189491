package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps"
)

func (a *app) undoCommand() *cobra.Command {
	var yes bool
	var accept []string
	command := &cobra.Command{
		Use:   "undo",
		Short: "Take back the changes that rdma-setup made",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.undo(command.Context(), yes, accept) },
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command.Flags().StringSliceVar(&accept, "accept", nil, "accept this `RISK`: "+steps.RiskCutStorage)
	a.plainFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) undo(ctx context.Context, yes bool, accept []string) error {
	if err := checkNames("risk", accept, []string{steps.RiskCutStorage}); err != nil {
		return err
	}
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
		outcome, err := steps.Undo(ctx, steps.Setup{Machine: machine, Front: a.unattended(), Accepted: accept})
		if err != nil {
			return err
		}
		return a.report(outcome, fields{"changed": outcome.Changed})
	}
	var outcome steps.Outcome
	err := a.attend(ctx, "--yes", func(ctx context.Context, front steps.Front) (err error) {
		outcome, err = steps.Undo(ctx, steps.Setup{Machine: machine, Front: front, Accepted: accept, Attended: true})
		return err
	})
	return cmp.Or(err, statusOf(outcome))
}
