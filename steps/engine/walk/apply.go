package walk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// change takes a step with actions through review, execution and whatever must follow. The survey is the one that its plan went by.
func (w *walk) change(ctx context.Context, plan step.Plan, survey func() *hw.Survey) error {
	here := w.current()
	introduced := len(here.answered) > 0 || w.hasChanged(here.Name)
	if !introduced && plan.Lead != "" && (!w.quiet() || plan.Reboot != "") {
		if err := w.tell(ctx, plan.Report, plan.Reboot == ""); err != nil {
			return err
		}
	}
	actions, err := w.review(ctx, plan.Actions)
	if err != nil {
		return err
	}
	if len(actions) == 0 {
		w.leaveUnapplied(plan.Actions)
		return nil
	}
	if w.Pretend != nil {
		return w.pretend(ctx, actions)
	}
	last := actions[len(actions)-1]
	if w.hadNoEffect(last) {
		w.replannedAfter = nil
		return fmt.Errorf("%q reported success, but what it should have brought about is still missing", last.Summary)
	}
	if err := w.takeBaseline(ctx); err != nil {
		return err
	}
	if plan.TrialKernel != "" {
		w.state.TrialKernel = plan.TrialKernel
	}
	rails := railsAtStake(actions, survey)
	if needsConfirming(actions) {
		err = w.applyAndConfirm(ctx, actions)
	} else {
		err = w.apply(ctx, actions, plan.AllOrNothing)
	}
	if err != nil {
		return err
	}
	if err := w.awaitRails(ctx, rails); err != nil {
		return err
	}
	here.pending = ""
	if last.Replan {
		w.replannedAfter = &last
		return errAgain
	}
	if plan.Reboot != "" {
		return w.askReboot(ctx, plan.Reboot)
	}
	if !w.Repair {
		w.quietUntil = min(w.quietUntil, w.at)
	}
	// This stands where the step has no proof, so it claims no more than is known.
	done := step.Report{Lead: "The changes have been made."}
	done.Summarise(step.Good, map[bool]string{true: "fitted to the fabric", false: "changes made"}[w.Errand == Follow])
	return w.conclude(ctx, step.Plan{Report: done}, w.lookFor(here.Step).Survey)
}

// pretend stands in for both the changes and the proof, on the tour.
func (w *walk) pretend(ctx context.Context, actions []change.Action) error {
	here := w.current()
	after, news := w.Pretend(here.Name, actions, w.Answers)
	w.View, here.pending, here.mark = after, "", step.Good
	here.summary = new(step.NewFact(step.Good, "simulated: "+text.Count(len(actions), "change")))
	for i, event := range news {
		report := step.Report{Mark: step.Good, Lead: "In the simulation, " + event + "."}
		if i == len(news)-1 {
			w.frame.Machine = step.NewFrame(after).Machine
			here.summary = new(step.NewFact(step.Good, "simulated: "+event))
			report.Notes = []string{"On a real machine, the step would now prove that."}
		}
		if _, err := w.Front.Ask(ctx, w.screen(step.Findings, report)); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) leaveUnapplied(actions []change.Action) {
	here, changes := w.current(), text.Count(len(actions), "change")
	line := step.NewFact(step.Caution, changes+" not made")
	if w.Machine == nil {
		line = step.NewFact(step.Waiting, "would make "+changes)
	}
	here.unapplied, here.mark, here.summary = actions, line.Mark, &line
}

// hadNoEffect reports whether an action that called for a new plan has come up again in that plan.
func (w *walk) hadNoEffect(action change.Action) bool {
	before := w.replannedAfter
	return before != nil && action.Replan && !isRefresh(action) &&
		action.Path == before.Path && action.Content == before.Content && reflect.DeepEqual(action.Commands(), before.Commands())
}

func (w *walk) apply(ctx context.Context, actions []change.Action, allOrNothing bool) error {
	name := w.current().Name
	if err := w.remember(name); err != nil {
		return err
	}
	applying, cancel := context.WithCancel(ctx)
	defer cancel()
	err := w.executor.Apply(applying, change.InStep(name, actions), screens.Progress(w.Front, w.working("", cancel)))
	if err == nil && slices.ContainsFunc(actions, isRefresh) {
		w.supply = change.Supply{Offline: w.packageFolder(), Refresh: w.executor.Refresh}
	}
	failure, failed := errors.AsType[*change.Failure](err)
	switch {
	case err != nil && ctx.Err() == nil && applying.Err() != nil:
		return errCancelled // what was done stays, so that the next try continues from it
	case !failed || !allOrNothing:
		return err
	}
	w.replannedAfter, w.supply = nil, change.Supply{}
	if err := w.executor.RollBack(ctx, name, screens.Progress(w.Front, w.working("", nil))); err != nil {
		return fmt.Errorf("%w; taking the step back failed too (%s), so run \"rdma-setup undo\"", failure, err.Error())
	}
	failure.RolledBack = true
	return failure
}

// open takes the machine's lock, if this run has not yet.
func (w *walk) open() error {
	if w.executor != nil {
		return nil
	}
	executor, err := w.Steps.Open(w.Machine, w.Run)
	if err != nil {
		return err
	}
	executor.Lend = w.Front.Lend
	w.executor = executor
	return nil
}

// remember stores the answers and the step that is under way.
func (w *walk) remember(unfinished string) error {
	if err := w.open(); err != nil {
		return err
	}
	w.state.Answers = w.withoutLeadersPart(w.Answers)
	w.state.Unfinished = unfinished
	w.state.SetUpByOthers = w.setUpByOthers && w.Repair
	if err := w.state.Store(w.Machine); err != nil {
		return fmt.Errorf("save the answers: %w", err)
	}
	return nil
}

// withoutLeadersPart drops what a leader has sent for this walk alone. A later run must not trust whatever files lie there by then.
func (w *walk) withoutLeadersPart(answers step.Answers) step.Answers {
	answers = maps.Clone(answers)
	if w.Led {
		for _, key := range slices.Concat(w.Steps.KeysWith(step.BuiltFiles), w.Steps.KeysWith(step.PortsToLookFrom)) {
			delete(answers, key.Name)
		}
	}
	return answers
}
