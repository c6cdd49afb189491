package steps

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/text"
)

// deadEnd is a reason why no later step can work on this machine.
type deadEnd struct{ error }

func (d deadEnd) Unwrap() error { return d.error }

// Describe words a failure for a screen: what happened, then the likely cause and the next move.
func Describe(err error) (lead string, facts []Fact) {
	lead = text.Sentence(err.Error())
	failure, isAction := errors.AsType[*change.Failure](err)
	if finding, ok := errors.AsType[*check.Finding](err); ok {
		lead, facts = finding.Observed, []Fact{NewFact(Neutral, "Why", finding.Why), NewFact(Neutral, "Fix", finding.Fix)}
	} else if isAction {
		facts = append(facts, NewFact(Neutral, "Error", failure.Cause.Error()))
	}
	if advice := change.Advice(err); advice != "" {
		facts = append(facts, NewFact(Neutral, "Fix", advice))
	}
	if isAction {
		facts = append(facts, NewFact(Neutral, "Log", failure.Log))
	}
	if isAction && failure.RolledBack {
		facts = append(facts, NewFact(Neutral, "State", "Everything that this step had changed has been taken back."))
	}
	return lead, facts
}

// recoverFrom shows a step's failure and offers the next move. Unattended, a run stops and a preview goes on.
func (w *walk) recoverFrom(ctx context.Context, failure error) error {
	here := &w.visits[w.at]
	here.mark, here.failure, here.pending = Bad, failure, text.Sentence(failure.Error())
	here.works = new(NewFact(Bad, here.pending))
	screen := w.screen(Choice, report{})
	screen.Mark = Bad
	screen.Lead, screen.Facts = Describe(failure)
	screen.Question = w.nextMoves(failure)
	if old := w.oldKernel(); w.Repair && !w.Attended && w.name() == "kernel" && old != "" {
		screen.Notes = []string{"To keep " + old + " as the default in the meantime, run \"rdma-setup reinstall --old-kernel --yes\"."}
	}
	answer, err := w.Front.Ask(ctx, screen)
	if err != nil {
		return err
	}
	switch move := first(answer); move {
	case answerOffline:
		return w.put(ctx, question{key: keyOffline, kind: Text, Question: Question{Prompt: "Which folder or mounted ISO has the packages? Leave it empty for the repositories:",
			Default: w.Answers[keyOffline], Check: optional(checkFolder)}}, plan{})
	case answerRetry:
		if len(w.supply.Unreachable) > 0 {
			w.supply = change.Supply{}
		}
		return errAgain
	case answerOldKernel:
		return w.keepOldKernel(ctx)
	case answerSkip:
		return nil
	case answerBack:
		return ErrBack
	case answerQuit:
		return ErrQuit
	default:
		return w.leave(Next(move))
	}
}

func (w *walk) nextMoves(failure error) Question {
	const prompt = "What now?"
	quit := Option{Value: answerQuit, Label: "Quit"}
	skip := Option{Value: answerSkip, Label: "Skip this step", Hint: "later steps may not work"}
	_, dead := errors.AsType[deadEnd](failure)
	switch {
	case dead && w.Attended:
		return withDetours(Question{Prompt: "You can still see RDMA at work:", Options: []Option{quit}})
	case !dead && !w.Attended && w.Machine == nil:
		return Offer(prompt, skip)
	case !w.Attended:
		return Offer(prompt, quit)
	}
	moves := []Option{{Value: answerRetry, Label: "Try again"}, skip}
	if len(w.supply.Unreachable) > 0 || first(w.Answers[keyOffline]) != "" {
		moves = slices.Insert(moves, 1, Option{Value: answerOffline, Label: "Use a folder of packages", Hint: "or a mounted ISO"})
	}
	if w.Repair && w.name() == "kernel" {
		moves = slices.Insert(moves, 1, w.oldKernelOption()...)
	}
	if w.previous() >= 0 || len(w.visits[w.at].answered) > 0 {
		moves = append(moves, Option{Value: answerBack, Label: "Go back", Hint: "and answer differently"})
	}
	if w.mayChange() && change.HasJournal(w.View) {
		moves = append(moves, Option{Value: string(NextUndo), Label: "Undo", Hint: "shows first what it would take back"})
	}
	return Offer(prompt, append(moves, quit)...)
}

// withDetours puts the two ways of trying RDMA without this machine ahead of a question's own options.
func withDetours(q Question) Question {
	q.Options = append([]Option{
		{Value: string(NextTour), Label: "Take the tour", Hint: "a sample machine; changes nothing", Recommended: len(q.Default) == 0},
		{Value: string(NextPractice), Label: "Practise on virtual machines", Hint: "real RDMA on two throwaway nodes"},
	}, q.Options...)
	if len(q.Default) == 0 {
		q.Default = []string{string(NextTour)}
	}
	return q
}
