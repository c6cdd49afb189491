package steps

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
)

// RiskCutStorage is the name of the risk of taking RDMA away from under storage that uses it.
const RiskCutStorage = "cut-storage"

// Undo shows what can be taken back, and takes it back if the front agrees. An unattended front agrees.
// Of the setup it uses the machine, the front and the accepted risks.
func Undo(ctx context.Context, setup Setup) (outcome Outcome, err error) {
	closing := undoScreen(setup, Findings, "There is nothing to undo: no change by rdma-setup is in place.")
	if change.HasJournal(setup.Machine.View) {
		outcome, err = undoJournal(ctx, setup, &closing)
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
	return Screen{Frame: FrameOf(setup.Machine.View), Kind: kind, Lead: lead, Explain: assets.Explanation("undo")}
}

func undoJournal(ctx context.Context, setup Setup, closing *Screen) (outcome Outcome, err error) {
	executor, err := change.Open(setup.Machine)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	actions, lasting := executor.UndoPlan()
	if len(actions)+len(lasting) == 0 {
		return outcome, setup.Machine.Remove(memoryPath)
	}
	if err := reviewUndo(ctx, setup, actions); err != nil {
		return outcome, err
	}
	var notes []string
	outcome.Changed, notes, err = executor.Undo(ctx, progressTo(setup.Front, undoScreen(setup, Progress, "")))
	outcome.Actions = actions[:outcome.Changed]
	closing.Mark, closing.Lead = Good, "The changes have been taken back."
	closing.Notes = []string{"The journal and the saved answers stay in " + change.StateDir + ", and the log is " + executor.LogPath + "."}
	switch {
	case errors.Is(err, change.ErrKernelInUse):
		outcome.Reboot, closing.Mark, closing.Lead = true, Caution, "Undo has got as far as the running kernel, which it will not remove."
		closing.Notes = []string{"The earlier kernel is the default again. Reboot into it, and run \"rdma-setup undo\" once more."}
	case err != nil && outcome.Changed < len(actions):
		return outcome, &actionFailure{action: actions[outcome.Changed], cause: err, log: executor.LogPath}
	case err != nil:
		return outcome, err
	}
	for _, note := range append(notes, lasting...) {
		closing.Facts = append(closing.Facts, NewFact(Caution, note))
	}
	return outcome, setup.Machine.Remove(memoryPath)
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
