package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

type undoFlags struct {
	yes, giveUp, peers bool
	accept, only       []string
	run                string
}

type undoOptions struct {
	flags   undoFlags
	listing bool
}

func (a *app) undoCommand() *cobra.Command {
	var options undoOptions
	command := &cobra.Command{
		Use:   "undo",
		Short: "Take back the changes that rdma-setup made",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runUndo(command.Context(), options) },
	}
	command.Flags().BoolVarP(&options.flags.yes, "yes", "y", false, "do not ask")
	command.Flags().BoolVar(&options.listing, "list", false, "list the runs that can be undone")
	command.Flags().StringVar(&options.flags.run, "run", "", "undo only the run with this `ID`, or \"last\"")
	command.Flags().StringSliceVar(&options.flags.only, "only", nil, "undo only this `STEP`, on this node")
	command.Flags().BoolVar(&options.flags.giveUp, "give-up", false, "leave a change that cannot be taken back, and do not try it again")
	command.Flags().BoolVar(&options.flags.peers, "peers", false, "only take back what the wizard has set up on other nodes")
	risks := strings.Join(catalog.RiskNames(a.steps.UndoRisks()), ", ")
	command.Flags().StringSliceVar(&options.flags.accept, "accept", nil, "accept this `RISK`: "+risks)
	a.plainFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runUndo(ctx context.Context, given undoOptions) error {
	if given.listing {
		return a.listRuns()
	}
	err := a.undo(ctx, given.flags)
	if errors.Is(err, undo.ErrNoSuchRun) {
		return usageError{err}
	}
	return err
}

func (a *app) listRuns() error {
	machine := host.Local()
	if change.HasJournal(machine.View) && !machine.Privileged() {
		return errors.New("only root can read the journal; run the same command with sudo")
	}
	runs, err := undo.Runs(a.steps, machine)
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.stdout, fields{"runs": list(runs)})
	}
	screen := step.Screen{Lead: "Changes from " + text.Count(len(runs), "run") + " are in place."}
	ui.Print(a.stdout, screen)
	for _, run := range runs {
		screen = step.Screen{Lead: run.ID + ": " + text.Count(run.Changes, "change") + ", " + text.TimeOfDay(run.Time)}
		for i, name := range run.Steps {
			screen.Facts = append(screen.Facts, step.NewFact(step.Neutral, name, run.Did[i]))
		}
		ui.Print(a.stdout, screen)
	}
	return nil
}

func (a *app) undo(ctx context.Context, flags undoFlags) error {
	err := cmp.Or(checkNames("risk", flags.accept, catalog.RiskNames(a.steps.UndoRisks())), checkNames("step", flags.only, a.steps.Names()))
	if err != nil {
		return err
	}
	machine := host.Local()
	if flags.peers {
		return a.undoOnlyPeers(ctx, flags)
	}
	hasWork := change.HasJournal(machine.View)
	switch {
	case hasWork && a.json && !flags.yes:
		return usagef("--json asks no questions, so it needs --yes")
	case !hasWork || machine.Privileged():
	case flags.yes || !a.canAsk():
		return errNeedsRoot
	default:
		return a.againWithSudo("undo", "--run="+flags.run, "--only="+strings.Join(flags.only, ","),
			"--give-up="+strconv.FormatBool(flags.giveUp))
	}
	options := undo.Options{
		Steps: a.steps, Machine: machine, Attended: hasWork && !flags.yes,
		Accepted: flags.accept, Run: flags.run, Only: flags.only, GiveUp: flags.giveUp,
	}
	var outcome undo.Outcome
	var notes []string
	err = a.withFront(ctx, options.Attended, "--yes", func(ctx context.Context, front step.Front) (err error) {
		options.Front = front
		if len(flags.only) == 0 {
			options.First = a.peersFirst(options, &notes)
		}
		outcome, err = undo.Run(ctx, options)
		return err
	})
	if err != nil {
		return err
	}
	outcome.Notes = append(outcome.Notes, notes...)
	if len(notes) > 0 && !a.json {
		ui.Print(a.stdout, step.Screen{Mark: step.Caution, Lead: notes[0]})
	}
	return a.reportUndo(outcome)
}

func (a *app) reportUndo(outcome undo.Outcome) error {
	failed := []fields{}
	for _, failure := range outcome.Failed {
		failed = append(failed, fields{"step": failure.Action.Step, "summary": failure.Action.Summary, "error": failure.Cause.Error()})
	}
	result := fields{"changed": len(outcome.Ran), "failed": failed, "notes": list(outcome.Notes)}
	// A reboot would not mend an inverse that has failed, so the failure decides the exit status.
	reboot := outcome.Reboot && outcome.Failure == nil
	return a.report(walk.Outcome{Actions: outcome.Ran, Failure: outcome.Failure, Reboot: reboot}, result)
}
