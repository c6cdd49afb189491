package steps

import (
	"context"
	"errors"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// Undo shows what can be taken back, and takes it back if the front agrees. An unattended front agrees.
func Undo(ctx context.Context, machine *host.Machine, front Front, attended bool) (outcome Outcome, err error) {
	base := Screen{Frame: FrameOf(machine.View), Explain: assets.Explanation("undo")}
	closing := base
	closing.Last, closing.Lead = true, "There is nothing to undo: no change by rdma-setup is in place."
	if change.HasJournal(machine.View) {
		executor, openErr := change.Open(machine)
		if openErr != nil {
			return outcome, openErr
		}
		defer func() { err = errors.Join(err, executor.Close()) }()
		if actions, lasting := executor.UndoPlan(); len(actions)+len(lasting) > 0 {
			if agreed, err := reviewUndo(ctx, machine.View, front, base, actions, attended); !agreed {
				return outcome, err
			}
			var notes []string
			base.Kind = Progress
			outcome.Changed, notes, err = executor.Undo(ctx, progressTo(front, base))
			if outcome.Actions = actions[:outcome.Changed]; err != nil && outcome.Changed < len(actions) {
				err = &actionFailure{actions[outcome.Changed], err, executor.LogPath}
			}
			if err != nil {
				return outcome, err
			}
			closing.Mark, closing.Lead = Good, "The changes have been taken back."
			for _, note := range append(notes, lasting...) {
				closing.Facts = append(closing.Facts, NewFact(Caution, note))
			}
			closing.Notes = []string{"The journal and the saved answers stay in " + change.StateDir + ", and the log is " + executor.LogPath + "."}
		}
		if err := machine.Remove(memoryPath); err != nil {
			return outcome, err
		}
	}
	if _, err = front.Ask(ctx, closing); errors.Is(err, ErrQuit) {
		err = nil
	}
	return outcome, err
}

func reviewUndo(ctx context.Context, view *host.View, front Front, screen Screen, actions []change.Action, attended bool) (bool, error) {
	screen.Kind, screen.Lead = Review, "Undo makes "+text.Count(len(actions), "change")+". Programs that use RDMA will lose it."
	screen.Changes = change.Previews(ctx, view, actions)
	screen.Question = Offer("", Option{Value: answerNo, Label: "Keep everything"}, Option{Value: answerYes, Label: "Undo"})
	if !attended {
		screen.Question.Default = []string{answerYes}
	}
	answer, err := front.Ask(ctx, screen)
	if errors.Is(err, ErrQuit) {
		err = nil
	}
	return first(answer) == answerYes, err
}
