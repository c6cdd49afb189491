package walk

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rdma-setup/steps/step"
)

// repairLeader is the index of the step that leads a repair, or -1.
func (w *walk) repairLeader() int {
	return slices.IndexFunc(w.visits, func(v visit) bool { return v.Repair != nil })
}

// RepairIsDue reports whether a wizard with these options would open with a repair.
func RepairIsDue(options Options) (bool, error) {
	w, err := newWalk(options)
	if err != nil {
		return false, err
	}
	return w.repairIsDue()
}

// repairIsDue reports whether a fresh wizard should open with a repair.
func (w *walk) repairIsDue() (bool, error) {
	i := w.repairLeader()
	if i < 0 || !w.visits[i].selected || !w.Attended || w.Machine == nil || w.ResumeAt != "" || w.Led {
		return false, nil
	}
	return w.visits[i].Repair.Due(w.lookFor(w.visits[i].Step))
}

// beginRepair opens with what has changed, and narrows the walk to what needs redoing.
func (w *walk) beginRepair(ctx context.Context) (err error) {
	i := w.repairLeader()
	if i < 0 {
		return errors.New("none of the steps can lead a repair")
	}
	look := w.lookFor(w.visits[i].Step)
	if w.damage, err = w.visits[i].Repair.Assess(ctx, look); err != nil {
		return err
	}
	move, err := w.askRepair(ctx)
	switch {
	case err != nil:
		return err
	case move == answerFallBack:
		return w.fallBack(ctx)
	case move == step.No:
		w.Repair = false
		return nil
	}
	w.Repair, w.quietUntil = true, len(w.visits)
	for _, key := range w.damage.Stale {
		look.Forget(key)
	}
	// On a machine that others set up, only what is broken is mended, and then measured.
	if w.setUpByOthers {
		for j := range w.visits {
			v := &w.visits[j]
			v.selected = v.selected && (v.Measures || j == i && w.damage.Broken)
		}
	}
	return nil
}

func (w *walk) askRepair(ctx context.Context) (move string, err error) {
	if w.FallBack {
		return answerFallBack, nil
	}
	if w.ResumeAt != "" {
		return step.Yes, nil // it was asked before sudo
	}
	options := []step.Option{{Value: step.Yes, Label: "Check and measure", Recommended: true}}
	if w.damage.Broken {
		options[0].Label, options[0].Hint = "Repair it", "refreshes the package lists, then shows each change first"
	}
	if w.damage.Fallback.Available {
		options = append(options, w.fallBackOption())
	}
	screen := w.damage.Screen(w.frame, step.Choice)
	screen.Question = step.Offer("What now?", append(options, step.Option{Value: step.No, Label: "Go through every step"})...)
	answer, err := w.Front.Ask(ctx, screen)
	return step.First(answer), err
}

func (w *walk) fallBackOption() step.Option {
	return step.Option{Value: answerFallBack, Label: w.damage.Fallback.Label, Hint: w.damage.Fallback.Hint}
}

// fallBack ends the walk by going back to what worked.
func (w *walk) fallBack(ctx context.Context) error {
	fallback := w.damage.Fallback
	w.Repair, w.FallBack = true, true
	if fallback.Available && !w.mayChange() {
		return w.escalate(ctx)
	}
	actions, err := fallback.Plan()
	if err != nil {
		return err
	}
	w.at = w.repairLeader()
	w.current().failure, w.current().pending = nil, ""
	actions, err = w.review(ctx, actions)
	if err != nil || len(actions) == 0 {
		return cmp.Or(err, step.ErrQuit)
	}
	if err := w.apply(ctx, actions, true); err != nil {
		return err
	}
	if fallback.Reboot != "" {
		return w.askReboot(ctx, fallback.Done)
	}
	if err := w.remember(""); err != nil {
		return err
	}
	_, err = w.Front.Ask(ctx, step.Screen{Frame: w.frame, Mark: step.Good, Lead: fallback.Done, Last: true})
	return cmp.Or(err, step.ErrQuit)
}
