package cli

import (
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
	"rdma-setup/ui/cluster"
)

type undoFlags struct {
	yes, giveUp, peers bool
	accept             []string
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
	runs, err := undo.Runs(machine)
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.stdout, fields{"runs": list(runs)})
	}
	screen := step.Screen{Lead: "Changes from " + text.Count(len(runs), "run") + " are in place."}
	for _, run := range runs {
		screen.Facts = append(screen.Facts, step.NewFact(step.Neutral, run.ID, text.Count(run.Changes, "change"), strings.Join(run.Steps, ", ")))
	}
	ui.Print(a.stdout, screen)
	return nil
}

func (a *app) undo(ctx context.Context, flags undoFlags) error {
	if err := checkNames("risk", flags.accept, catalog.RiskNames(a.steps.UndoRisks())); err != nil {
		return err
	}
	machine := host.Local()
	memory, _ := cluster.Recall(machine) // a damaged one must not stand in the way of this node's own undo
	if flags.peers {
		return a.undoOnlyPeers(ctx, memory, flags)
	}
	hasWork := change.HasJournal(machine.View)
	switch {
	case hasWork && a.json && !flags.yes:
		return usagef("--json asks no questions, so it needs --yes")
	case !hasWork || machine.Privileged():
	case flags.yes || !a.canAsk():
		return errNeedsRoot
	default:
		return a.againWithSudo("undo", "--run="+flags.run, "--give-up="+strconv.FormatBool(flags.giveUp))
	}
	options := undo.Options{
		Steps: a.steps, Machine: machine, Attended: hasWork && !flags.yes,
		Accepted: flags.accept, Run: flags.run, GiveUp: flags.giveUp,
	}
	var outcome undo.Outcome
	before, _ := undo.Runs(machine) // if the journal cannot be read, the undo itself says so
	err := a.withFront(ctx, options.Attended, "--yes", func(ctx context.Context, front step.Front) (err error) {
		options.Front = front
		outcome, err = undo.Run(ctx, options)
		return err
	})
	if err != nil {
		return err
	}
	after, _ := undo.Runs(machine)
	peers := peersOf(memory.Peers, before, after)
	switch {
	case len(peers) == 0 || len(outcome.Ran) == 0:
	case options.Attended:
		return errors.Join(a.reportUndo(outcome), a.restorePeers(ctx, peers, true))
	default:
		outcome.Notes = append(outcome.Notes, peerNote(peers))
		if !a.json {
			ui.Print(a.stdout, step.Screen{Mark: step.Caution, Lead: peerNote(peers)})
		}
	}
	return a.reportUndo(outcome)
}

func (a *app) undoOnlyPeers(ctx context.Context, memory cluster.Memory, flags undoFlags) error {
	switch {
	case a.json || flags.run != "":
		return usagef("--peers takes neither --json nor --run")
	case len(memory.Peers) == 0:
		ui.Print(a.stdout, step.Screen{Lead: "No other node is on record as set up from here. If that was done with sudo, use sudo now too."})
		return nil
	}
	return a.restorePeers(ctx, peersOf(memory.Peers, nil, nil), !flags.yes)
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
