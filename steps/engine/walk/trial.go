package walk

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// This file is for steps whose changes are on trial: measured before and after, and taken back if they bring nothing.

// takeBaseline fails only if the admin stops it. Without a baseline, the step's proof says that it could not compare.
func (w *walk) takeBaseline(ctx context.Context) error {
	here := w.current()
	if here.Baseline == nil || w.Errand != SetUp || here.baseline != nil || w.hasChanged(here.Name) {
		return nil
	}
	return stoppable(ctx, func(ctx context.Context, stop func()) error {
		if rows, err := here.Baseline(ctx, w.proof(stop)); err == nil {
			here.baseline = rows
		}
		return ctx.Err()
	})
}

func (w *walk) mayTakeBack(result step.Result) bool {
	return result.TakeBack != nil && w.Attended && w.hasChanged(w.current().Name)
}

// offerTakeBack asks what should become of the step's changes. If they stay, so does the proof's failure, which may be nil.
func (w *walk) offerTakeBack(ctx context.Context, result step.Result, failure error) error {
	here := w.current()
	screen := w.screen(step.Choice, result.Report)
	screen.Question, screen.CanGoBack = *result.TakeBack, false
	answer, err := w.Front.Ask(ctx, screen)
	if err != nil || step.First(answer) != step.Yes {
		here.failure = failure // also for an admin who quits here
		return cmp.Or(err, failure)
	}
	if err := w.executor.RollBack(ctx, here.Name, screens.Progress(w.Front, w.working("", nil))); err != nil {
		return fmt.Errorf("taking the step back failed (%w), so run \"rdma-setup undo --run last\"", err)
	}
	// Its answers would have the next run make the same changes.
	copyAnswers(here.Keys, w.settled, w.Answers)
	if !slices.Contains(w.settled[step.OptionalKey], here.Name) {
		w.Answers[step.OptionalKey] = slices.DeleteFunc(slices.Clone(w.Answers[step.OptionalKey]),
			func(name string) bool { return name == here.Name })
	}
	here.missedRails = nil
	here.baseline, here.mark, here.summary = nil, step.Skipped, new(step.NewFact(step.Skipped, "tried, and taken back"))
	return nil
}
