package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/text"
)

// change takes a step with actions through review, execution and whatever must follow.
func (w *walk) change(ctx context.Context, p plan) error {
	here := &w.visits[w.at]
	if len(here.answered) == 0 && !w.hasChanged() && (!w.quiet() || p.reboot != "") {
		if _, err := w.Front.Ask(ctx, w.screen(Findings, p.report)); err != nil {
			return err
		}
	}
	actions, err := w.review(ctx, p.actions)
	if err != nil {
		return err
	}
	if len(actions) == 0 {
		here.unapplied, here.mark = p.actions, Caution
		here.works = new(NewFact(Caution, text.Count(len(p.actions), "change")+" not made"))
		if w.Machine == nil {
			here.mark, here.works = Waiting, new(NewFact(Waiting, "would make "+text.Count(len(p.actions), "change")))
		}
		return nil
	}
	last := actions[len(actions)-1]
	if last.Replan && !isRefresh(last) && last.Summary == w.replannedAfter {
		w.replannedAfter = ""
		return fmt.Errorf("%q reported success, but what it should have brought about is still missing", last.Summary)
	}
	if p.trial != "" {
		w.memory.Trial = p.trial
	}
	if needsConfirming(actions) {
		err = w.applyAndConfirm(ctx, actions)
	} else {
		err = w.apply(ctx, actions, p.allOrNothing)
	}
	if err != nil {
		return err
	}
	switch here.pending = ""; {
	case last.Replan:
		w.replannedAfter = last.Summary
		return errAgain
	case p.reboot != "":
		return w.askReboot(ctx, p.reboot)
	}
	if !w.Repair {
		w.quietUntil = min(w.quietUntil, w.at)
	}
	return w.conclude(ctx, plan{})
}

// hasChanged reports whether the step has already changed something, and so has introduced itself.
func (w *walk) hasChanged() bool { return slices.ContainsFunc(w.outcome.Actions, w.isOwn) }

func (w *walk) isOwn(action change.Action) bool { return action.Step == w.name() }

func (w *walk) apply(ctx context.Context, actions []change.Action, allOrNothing bool) error {
	if err := w.remember(w.name()); err != nil {
		return err
	}
	for i := range actions {
		actions[i].Step = w.name()
	}
	applying, cancel := context.WithCancel(ctx)
	defer cancel()
	defer w.countChanges()
	err := w.executor.Apply(applying, actions, progressTo(w.Front, w.working("", cancel)))
	if err == nil && slices.ContainsFunc(actions, isRefresh) {
		w.supply = change.Supply{Offline: first(w.Answers[keyOffline]), Refresh: w.executor.Refresh}
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case applying.Err() != nil:
		return errCancelled // what was done stays, so that the next try continues from it
	}
	failure, _ := errors.AsType[*change.Failure](err)
	if allOrNothing {
		w.replannedAfter, w.supply = "", change.Supply{}
		if err := w.executor.RollBack(ctx, w.name(), progressTo(w.Front, w.working("", nil))); err != nil {
			return errors.Join(failure, fmt.Errorf("and taking the step back failed too: %w", err))
		}
		failure.RolledBack = true
	}
	return failure
}

func progressTo(front Front, screen Screen) func(change.Update) {
	return func(update change.Update) {
		screen.Work.Doing, screen.Work.Done, screen.Work.Line = update.Doing, update.Done, update.Line
		front.Show(screen)
	}
}

// open takes the machine's lock, if this run has not yet.
func (w *walk) open() error {
	if w.executor != nil {
		return nil
	}
	executor, err := change.Open(w.Machine)
	if err == nil {
		w.executor, executor.Lend = executor, w.Front.Lend
	}
	return err
}

// remember stores the answers and the step that is under way.
func (w *walk) remember(unfinished string) error {
	if err := w.open(); err != nil {
		return err
	}
	w.memory.Unfinished, w.memory.Foreign = unfinished, w.foreign && w.Repair
	kept := w.memory
	kept.Answers = w.lastingAnswers()
	if err := kept.store(w.Machine); err != nil {
		return fmt.Errorf("save the answers: %w", err)
	}
	return nil
}

func (w *walk) lastingAnswers() Answers {
	answers := maps.Clone(w.Answers)
	maps.DeleteFunc(answers, func(name string, _ []string) bool { return w.Led && slices.Contains(builtFileKeys, name) })
	return answers
}

func isRefresh(action change.Action) bool { return action.Kind == change.RefreshPackages }

func (w *walk) countChanges() {
	w.outcome.Actions = w.executor.Made()
	w.outcome.Changed = len(w.outcome.Actions)
}
