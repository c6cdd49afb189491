package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
	"rdma-setup/steps"
	"rdma-setup/ui"
)

type undoFlags struct {
	yes    bool
	accept []string
	run    string
}

func (a *app) undoCommand() *cobra.Command {
	var flags undoFlags
	var listing bool
	command := &cobra.Command{
		Use:   "undo",
		Short: "Take back the changes that rdma-setup made",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if listing {
				return a.listRuns()
			}
			err := a.undo(command.Context(), flags)
			if errors.Is(err, steps.ErrNoSuchRun) {
				return usageError{err}
			}
			return err
		},
	}
	command.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	command.Flags().BoolVar(&listing, "list", false, "list the runs that can be undone")
	command.Flags().StringVar(&flags.run, "run", "", "undo only the run with this `ID`, or \"last\"")
	command.Flags().StringSliceVar(&flags.accept, "accept", nil, "accept this `RISK`: "+steps.RiskCutStorage)
	a.plainFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) listRuns() error {
	machine := host.Local()
	if change.HasJournal(machine.View) && !machine.Privileged() {
		return errors.New("only root can read the journal; run the same command with sudo")
	}
	runs, err := steps.Runs(machine)
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.stdout, fields{"runs": list(runs)})
	}
	screen := steps.Screen{Lead: "Changes from " + text.Count(len(runs), "run") + " are in place."}
	for _, run := range runs {
		screen.Facts = append(screen.Facts, steps.NewFact(steps.Neutral, run.ID, text.Count(run.Changes, "change"), strings.Join(run.Steps, ", ")))
	}
	ui.Print(a.stdout, screen)
	return nil
}

func (a *app) undo(ctx context.Context, flags undoFlags) error {
	yes, accept := flags.yes, flags.accept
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
		return a.againWithSudo("undo", "--run="+flags.run)
	}
	if yes || !hasWork {
		outcome, err := steps.Undo(ctx, steps.Setup{Machine: machine, Front: a.unattended(), Accepted: accept}, flags.run)
		if err != nil {
			return err
		}
		return a.report(outcome, fields{"changed": outcome.Changed})
	}
	var outcome steps.Outcome
	err := a.attend(ctx, "--yes", func(ctx context.Context, front steps.Front) (err error) {
		outcome, err = steps.Undo(ctx, steps.Setup{Machine: machine, Front: front, Accepted: accept, Attended: true}, flags.run)
		return err
	})
	return cmp.Or(err, statusOf(outcome))
}
