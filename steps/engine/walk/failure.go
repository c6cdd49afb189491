package walk

import (
	"context"
	"errors"

	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// recoverFrom shows a step's failure and offers the next move. Unattended, a run stops and a preview goes on.
func (w *walk) recoverFrom(ctx context.Context, failure error) error {
	here := w.current()
	here.mark, here.failure, here.pending = step.Bad, failure, text.Sentence(failure.Error())
	here.summary, here.reviewed = new(step.NewFact(step.Bad, here.pending)), nil
	screen := w.screen(step.Choice, step.Describe(failure))
	screen.Question = w.nextMoves(failure)
	if w.canFallBack() && !w.Attended {
		screen.Notes = []string{w.damage.Fallback.Advice}
	}
	answer, err := w.Front.Ask(ctx, screen)
	if err != nil {
		return err
	}
	move := step.First(answer)
	switch move {
	case answerOffline:
		return w.askPackageFolder(ctx)
	case answerRetry:
		if len(w.supply.Unreachable) > 0 {
			w.supply = change.Supply{}
		}
		return errAgain
	case answerFallBack:
		return w.fallBack(ctx)
	case answerSkip:
		return nil
	case answerBack:
		return step.ErrBack
	case answerQuit:
		return step.ErrQuit
	default:
		return w.leave(Next(move))
	}
}

// canFallBack reports whether the step that leads a repair has failed in it, and has a way out.
func (w *walk) canFallBack() bool {
	return w.Repair && w.current().Repair != nil && w.damage.Fallback.Available
}

func (w *walk) nextMoves(failure error) step.Question {
	const prompt = "What now?"
	quit := step.Option{Value: answerQuit, Label: "Quit"}
	skip := step.Option{Value: answerSkip, Label: "Skip this step", Hint: "later steps may not work"}
	_, deadEnd := errors.AsType[step.DeadEnd](failure)
	switch {
	case deadEnd && w.Attended && !w.Led:
		return withTour(step.Question{Prompt: "You can still see RDMA at work:", Options: []step.Option{quit}})
	case !deadEnd && !w.Attended && w.Machine == nil:
		return step.Offer(prompt, skip)
	case !w.Attended:
		return step.Offer(prompt, quit)
	}
	moves := []step.Option{{Value: answerRetry, Label: "Try again"}}
	if w.canFallBack() {
		moves = append(moves, w.fallBackOption())
	}
	if len(w.Steps.KeysWith(step.PackageFolder)) > 0 && (len(w.supply.Unreachable) > 0 || w.packageFolder() != "") {
		moves = append(moves, step.Option{Value: answerOffline, Label: "Use a folder of packages", Hint: "or a mounted ISO"})
	}
	moves = append(moves, skip)
	if w.canGoBack() {
		moves = append(moves, step.Option{Value: answerBack, Label: "Go back", Hint: "and answer differently"})
	}
	if w.mayChange() && change.HasJournal(w.View) {
		moves = append(moves, undoOption)
	}
	return step.Offer(prompt, append(moves, quit)...)
}

var undoOption = step.Option{Value: string(NextUndo), Label: "Undo", Hint: "shows first what it would take back"}

func (w *walk) askPackageFolder(ctx context.Context) error {
	look := w.lookFor(w.current().Step)
	key := step.TextKey(w.Steps.KeysWith(step.PackageFolder)[0])
	look.Enter(key, "Which folder or mounted ISO has the packages? Leave it empty for the repositories:", "")
	return w.ask(ctx, look.Asked[0], step.Plan{})
}
