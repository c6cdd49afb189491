package steps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
	"rdma-setup/kernel"
)

// RiskCutStorage is the name of the risk of taking RDMA away from under storage that uses it.
const RiskCutStorage = "cut-storage"

// Undo shows what can be taken back, and takes it back if the front agrees. An unattended front agrees.
// Of the setup it uses the machine, the front and the accepted risks. The run is one's ID, "last" or "all";
// when it is empty, somebody who attends is asked, and otherwise all are undone.
func Undo(ctx context.Context, setup Setup, run string) (outcome Outcome, err error) {
	closing := undoScreen(setup, Findings, "There is nothing to undo: no change by rdma-setup is in place.")
	if change.HasJournal(setup.Machine.View) {
		outcome, err = undoJournal(ctx, setup, run, &closing)
	}
	if closing.Last = true; err == nil {
		_, err = setup.Front.Ask(ctx, closing)
	}
	if errors.Is(err, ErrQuit) {
		err = nil
	}
	return outcome, err
}

func undoScreen(setup Setup, kind Kind, lead string) Screen {
	return Screen{Frame: frameOf(setup.Machine.View), Kind: kind, Lead: lead, Explain: assets.Explanation("undo")}
}

func undoJournal(ctx context.Context, setup Setup, run string, closing *Screen) (outcome Outcome, err error) {
	executor, err := change.Open(setup.Machine)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	if run, err = chooseRun(ctx, setup, executor.Runs(), run); err != nil {
		return outcome, err
	}
	actions, lasting := executor.UndoPlan(run)
	if len(executor.Runs()) == 0 {
		return outcome, setup.Machine.Remove(memoryPath)
	}
	if err := reviewUndo(ctx, setup, actions); err != nil {
		return outcome, err
	}
	result, err := executor.Undo(ctx, change.UndoOptions{Run: run}, progressTo(setup.Front, undoScreen(setup, Progress, "")))
	outcome.Actions, outcome.Changed = result.Ran, len(result.Ran)
	closing.Mark, closing.Lead = Good, "The changes have been taken back."
	closing.Notes = []string{"The journal and the saved answers stay in " + change.StateDir + ", and the log is " + executor.LogPath + "."}
	switch {
	case errors.Is(err, change.ErrKernelInUse):
		outcome.Reboot, closing.Mark, closing.Lead = true, Caution, "Undo has got as far as the running kernel, which it will not remove."
		closing.Notes = []string{"The earlier kernel is the default again. Reboot into it, and run \"rdma-setup undo\" once more."}
	case len(result.Failed) > 0:
		return outcome, result.Failed[0]
	case err != nil:
		return outcome, err
	}
	for _, note := range append(result.Notes, lasting...) {
		closing.Facts = append(closing.Facts, NewFact(Caution, note))
	}
	if run != "" && len(executor.Runs()) > 0 {
		return outcome, nil
	}
	return outcome, setup.Machine.Remove(memoryPath)
}

// Runs lists the runs whose changes are in place, newest first.
func Runs(machine *host.Machine) (runs []change.PastRun, err error) {
	if !change.HasJournal(machine.View) {
		return nil, nil
	}
	executor, err := change.Open(machine)
	if err != nil {
		return nil, err
	}
	return executor.Runs(), executor.Close()
}

// ErrNoSuchRun means that undo was asked for a run of which nothing is in place.
var ErrNoSuchRun = errors.New("no run with changes in place has that ID; \"rdma-setup undo --list\" lists them")

// chooseRun returns a run's ID, or "" for all.
func chooseRun(ctx context.Context, setup Setup, runs []change.PastRun, asked string) (string, error) {
	const all = "all"
	if asked == "" && setup.Attended && len(runs) > 1 {
		options := []Option{{Value: all, Label: "Everything"}}
		for _, run := range runs {
			options = append(options, Option{Value: run.ID, Label: "The run of " + run.Time.Format(timeOfDay), Hint: text.Count(run.Changes, "change") + ": " + strings.Join(run.Steps, ", ")})
		}
		screen := undoScreen(setup, Choice, "Changes from "+text.Count(len(runs), "run")+" are in place. You will see the details before anything is taken back.")
		screen.Question = Offer("What do you want to undo?", options...)
		answer, err := setup.Front.Ask(ctx, screen)
		if asked = first(answer); err != nil {
			return "", err
		}
	}
	switch {
	case asked == "" || asked == all || asked == "last" && len(runs) == 0:
		return "", nil
	case asked == "last":
		return runs[0].ID, nil
	case !slices.ContainsFunc(runs, func(run change.PastRun) bool { return run.ID == asked }):
		return "", ErrNoSuchRun
	}
	return asked, nil
}

// reviewUndo fails with ErrQuit when the answer is no.
func reviewUndo(ctx context.Context, setup Setup, actions []change.Action) error {
	screen := undoScreen(setup, Review, "Undo makes "+text.Count(len(actions), "change")+". Programs that use RDMA will lose it.")
	screen.Changes = change.Previews(ctx, setup.Machine.View, actions)
	screen.Question = Offer("", Option{Value: answerNo, Label: "Keep everything"}, Option{Value: answerYes, Label: "Undo"})
	if users := kernel.StorageOverRDMA(setup.Machine.View); len(users) > 0 && !slices.Contains(setup.Accepted, RiskCutStorage) {
		warning := "Storage is attached over RDMA (" + text.List(users, "and") + "), and may be cut off."
		if !setup.Attended {
			return &check.Finding{Code: "setup.risk-not-accepted", Severity: check.Fail, Subject: RiskCutStorage,
				Observed: "Undo has a risk that --yes does not accept, so nothing was changed.", Why: warning, Fix: "Detach it first, or add --accept " + RiskCutStorage + "."}
		}
		screen.Mark, screen.Lead = Caution, "Risk "+RiskCutStorage+": "+warning
		screen.Question.Options[1].Label = "Accept that, and undo"
	}
	if !setup.Attended {
		screen.Question.Default = []string{answerYes}
	}
	answer, err := setup.Front.Ask(ctx, screen)
	if err == nil && first(answer) != answerYes {
		return ErrQuit
	}
	return err
}
