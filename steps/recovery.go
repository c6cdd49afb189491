package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/text"
)

// begin says where things stand, before the first step: after a run that was cut off, or a change of kernel.
func (w *walk) begin(ctx context.Context) error {
	var cutOff *change.Interruption
	if w.mayChange() && change.HasJournal(w.View) {
		if err := w.open(); err != nil {
			return err
		}
		cutOff = w.executor.Interrupted()
	}
	upgraded := w.Attended && w.Machine != nil && w.ResumeAt == "" && w.kernelHasChanged()
	if cutOff != nil || !w.Repair && !upgraded {
		if err := w.offerToResume(ctx, cutOff); err != nil {
			return err
		}
	}
	if cutOff != nil {
		if err := recoverMachine(ctx, w.Setup, w.executor, cutOff); err != nil {
			return err
		}
	}
	if w.Repair || upgraded {
		return w.beginRepair(ctx)
	}
	return nil
}

// offerToResume offers to pick up a run that stopped halfway.
func (w *walk) offerToResume(ctx context.Context, cutOff *change.Interruption) error {
	at := slices.Index(Names(), w.memory.Unfinished)
	if at < 0 && cutOff == nil || !w.Attended || w.Machine == nil || w.ResumeAt != "" {
		return nil
	}
	screen := Screen{Frame: w.frame, Kind: Choice, Lead: "The last run stopped before the end.", Explain: assets.Explanation("recovery")}
	if at >= 0 {
		screen.Facts = append(screen.Facts, NewFact(Neutral, "Reached", "the "+ordered[at].describe().title+" step"))
	}
	if cutOff != nil {
		screen.Facts = append(screen.Facts, NewFact(Neutral, "Cut off at", cutOff.Doing))
	}
	moves := []Option{
		{Value: answerYes, Label: "Continue from there", Hint: "with the answers that you gave", Recommended: true},
		{Value: answerNo, Label: "Go through every step again"},
	}
	if w.executor != nil {
		if runs := w.executor.Runs(); len(runs) > 0 {
			screen.Facts = append(screen.Facts, NewFact(Neutral, "In place", text.Count(runs[0].Changes, "change")+" from "+runs[0].Time.Format(timeOfDay)), NewFact(Neutral, "Log", runs[0].Log))
		}
		moves = append(moves, Option{Value: string(NextUndo), Label: "Undo", Hint: "shows first what it would take back"})
	}
	screen.Question = Offer("What now?", moves...)
	answer, err := w.Front.Ask(ctx, screen)
	switch first(answer) {
	case answerYes:
		w.quietUntil = at
	case string(NextUndo):
		return w.leave(NextUndo)
	}
	return err
}

// recoverMachine shows and runs what must come before any new plan, and before undo.
func recoverMachine(ctx context.Context, setup Setup, executor *change.Executor, cutOff *change.Interruption) error {
	screen := Screen{Frame: frameOf(setup.Machine.View), Kind: Review, Explain: assets.Explanation("recovery"),
		Lead: "First, this tidies up the change that was cut off: " + cutOff.Doing + ".", Changes: change.Previews(ctx, setup.Machine.View, cutOff.Actions),
		Question: Offer("", Option{Value: answerApply, Label: "Apply"}, Option{Value: answerQuit, Label: "Quit"})}
	if len(cutOff.Actions) > 0 {
		if answer, err := setup.Front.Ask(ctx, screen); err != nil || first(answer) != answerApply {
			return cmp.Or(err, ErrQuit)
		}
	}
	if err := executor.Recover(ctx, cutOff, progressTo(setup.Front, Screen{Frame: screen.Frame, Kind: Progress})); err != nil {
		return fmt.Errorf("cannot tidy up after the run that was cut off (see %s): %w", executor.LogPath, err)
	}
	return nil
}
