package walk

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

var errCancelled = errors.New("you stopped this step before it had finished")

// stoppable runs work that the admin can stop from its screen, which is errCancelled.
func stoppable(ctx context.Context, work func(ctx context.Context, stop func()) error) error {
	working, stop := context.WithCancel(ctx)
	defer stop()
	err := work(working, stop)
	if working.Err() != nil && ctx.Err() == nil {
		return errCancelled
	}
	return err
}

// visit takes the current step as far as it can go without looking at the machine again.
func (w *walk) visit(ctx context.Context) error {
	here := w.current()
	here.status, w.refusedQuery = status{mark: step.Skipped}, nil
	if !here.selected {
		return nil
	}
	w.showRoutine("Looking at this machine", nil)
	look := w.lookFor(here.Step)
	plan, planErr := here.Plan(ctx, look)
	slog.Debug("plan", "step", here.Name, "actions", len(plan.Actions), "questions", len(look.Asked), "pending", plan.Pending,
		"error", planErr)
	if err := cmp.Or(ctx.Err(), w.checkDeclared(look.Asked, plan.Actions)); err != nil {
		return err
	}
	// A plan that failed may still have asked something, and another answer may mend it.
	for _, q := range look.Asked {
		if w.mustAsk(q) {
			return w.ask(ctx, q, plan)
		}
		w.takeDefault(q)
	}
	if w.takeDetour(plan.Requests) {
		return errAgain
	}
	if planErr != nil {
		return planErr
	}
	if w.View.IsImage() && plan.Reboot+plan.TrialKernel != "" {
		return errors.New("this needs a kernel that is tried by booting it, which an image cannot do; install one that has the drivers")
	}
	here.pending, here.pendingRisks = plan.Pending, plan.PendingRisks
	here.summary = plan.Summary
	here.warnings = slices.Concat(plan.Warnings, w.whoMustFollow(plan.Actions))
	if len(plan.Actions) > 0 {
		plan.Actions = w.withSafeguards(w.withRisksOfDisplacing(change.InStep(here.Name, plan.Actions)))
		return w.change(ctx, plan, look.Survey)
	}
	if plan.Reboot != "" {
		w.state.TrialKernel = cmp.Or(plan.TrialKernel, w.state.TrialKernel)
		return w.askReboot(ctx, plan.Reboot)
	}
	return w.conclude(ctx, plan, look.Survey)
}

// conclude ends a step that has nothing to change: with its proof where there can be one, or else with what it found.
// The proof goes by the given survey, which must have been made since the last change.
func (w *walk) conclude(ctx context.Context, plan step.Plan, survey func() *hw.Survey) error {
	here := w.current()
	result := step.Result{Report: plan.Report}
	if plan.Pending != "" {
		result.Summarise(step.Caution, plan.Pending)
		result.Notes = append(result.Notes, plan.Pending)
	} else if here.Prove != nil && w.Errand == SetUp && !w.View.IsImage() && (w.Machine != nil || w.Sample && here.Measures) {
		proven, err := w.prove(ctx, survey)
		if _, isFinding := errors.AsType[*step.Finding](err); isFinding && w.mayTakeBack(proven) {
			return w.offerTakeBack(ctx, proven, err)
		} else if err != nil {
			return err
		}
		if proven.Lead == "" {
			summary := cmp.Or(proven.Summary, plan.Summary)
			proven.Report = plan.Report
			proven.Summary = summary
		}
		result = proven
	}
	here.mark, here.summary, here.closing = step.Good, result.Summary, result.Closing
	if result.Summary != nil {
		here.mark = result.Summary.Mark
	}
	w.warnOfLostRails()
	if w.mayTakeBack(result) {
		return w.offerTakeBack(ctx, result, nil)
	}
	// A question may have shown all of this a moment ago.
	repeated := len(here.answered) > 0 && result.Lead == plan.Lead && plan.Pending == ""
	if result.Lead != "" && !result.Shown && !repeated && w.at >= w.quietUntil {
		// An optional step's result is what the admin has come for.
		hasWarning := slices.ContainsFunc(result.Facts, func(fact step.Fact) bool { return needsAttention(fact.Mark) })
		if err := w.tell(ctx, result.Report, !here.Optional && !here.unfinished() && !hasWarning); err != nil {
			return err
		}
	}
	if len(result.FollowUp) == 0 || !w.mayChange() {
		return nil
	}
	actions, err := w.review(ctx, result.FollowUp)
	if err != nil || len(actions) == 0 {
		return err
	}
	return w.apply(ctx, actions, false)
}

func (w *walk) prove(ctx context.Context, survey func() *hw.Survey) (result step.Result, err error) {
	err = stoppable(ctx, func(ctx context.Context, stop func()) (err error) {
		w.showRoutine("Checking the result", stop)
		proof := w.proof(stop)
		proof.Survey, proof.LostRails = survey, w.lostRails()
		result, err = w.current().Prove(ctx, proof)
		return cmp.Or(w.checkDeclared(nil, result.FollowUp), err)
	})
	if len(result.Rows) > 0 {
		w.outcome.Rows = result.Rows
	}
	return result, err
}

func (w *walk) proof(cancel func()) *step.Proof {
	here := w.current()
	return &step.Proof{
		Look:     w.lookFor(here.Step),
		Machine:  w.Machine,
		Front:    w.Front,
		Screen:   w.screen,
		Cancel:   cancel,
		Baseline: here.baseline,
	}
}
