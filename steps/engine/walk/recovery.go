package walk

import (
	"context"
	"fmt"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// begin says where things stand, before the first step: after a run that was cut off, or when a repair is due.
func (w *walk) begin(ctx context.Context) error {
	var cutOff *change.Interruption
	if w.mayChange() && change.HasJournal(w.View) {
		if err := w.open(); err != nil {
			return err
		}
		cutOff = w.executor.Interrupted()
	}
	due, err := w.repairIsDue()
	if err != nil {
		return err
	}
	repair := w.Repair || due
	if cutOff != nil || !repair {
		if err := w.offerToResume(ctx, cutOff); err != nil {
			return err
		}
	}
	if cutOff != nil {
		if err := w.tidyUp(ctx, cutOff); err != nil {
			return err
		}
	}
	if repair {
		return w.beginRepair(ctx)
	}
	return nil
}

// offerToResume offers to pick up a run that stopped halfway.
func (w *walk) offerToResume(ctx context.Context, cutOff *change.Interruption) error {
	at := w.Steps.Index(w.state.Unfinished)
	if at >= 0 && !w.visits[at].selected {
		at = -1
	}
	if at < 0 && cutOff == nil || !w.Attended || w.Machine == nil || w.ResumeAt != "" || w.Led {
		return nil
	}
	report := step.Report{Lead: "The last run stopped before the end.", Explain: assets.Explanation("recovery")}
	if at >= 0 {
		report.Add(step.Neutral, "Reached", "the "+w.visits[at].Title+" step")
	}
	if cutOff != nil {
		report.Add(step.Neutral, "Cut off at", cutOff.Doing)
	}
	moves := []step.Option{
		{Value: step.Yes, Label: "Continue from there", Hint: "with the answers that you gave", Recommended: true},
		{Value: step.No, Label: "Go through every step again"},
	}
	if w.executor != nil {
		if runs := w.executor.Runs(); len(runs) > 0 {
			report.Add(step.Neutral, "In place", text.Count(runs[0].Changes, "change")+" from "+text.TimeOfDay(runs[0].Time))
			report.Add(step.Neutral, "Log", runs[0].Log)
		}
		moves = append(moves, undoOption)
	}
	screen := report.Screen(w.frame, step.Choice)
	screen.Question = step.Offer("What now?", moves...)
	answer, err := w.Front.Ask(ctx, screen)
	switch step.First(answer) {
	case step.Yes:
		w.quietUntil = at
	case string(NextUndo):
		return w.leave(NextUndo)
	}
	return err
}

// tidyUp shows and runs what must come before any new plan.
func (w *walk) tidyUp(ctx context.Context, cutOff *change.Interruption) error {
	if len(cutOff.Actions) > 0 {
		review := step.Screen{
			Frame:   w.frame,
			Lead:    "First, this tidies up the change that was cut off: " + cutOff.Doing + ".",
			Changes: change.Previews(ctx, w.View, cutOff.Actions),
			Explain: assets.Explanation("recovery"),
		}
		if err := screens.ApplyOrQuit(ctx, w.Front, review); err != nil {
			return err
		}
	}
	if err := w.executor.Recover(ctx, cutOff, screens.Progress(w.Front, step.Screen{Frame: w.frame})); err != nil {
		return fmt.Errorf("cannot tidy up after the run that was cut off (see %s): %w", w.executor.LogPath, err)
	}
	return nil
}
