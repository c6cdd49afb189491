package walk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

const confirmTime = time.Minute

// ErrUnconfirmed ends a walk whose admin may have been cut off by a change.
var ErrUnconfirmed = errors.New("the change to the network was not confirmed")

func needsConfirming(actions []change.Action) bool {
	return slices.ContainsFunc(actions, func(a change.Action) bool { return a.NeedsConfirming })
}

// withSafeguards arms the guard before a change that needs confirming. When nobody is there to confirm, it names one more risk instead.
func (w *walk) withSafeguards(actions []change.Action) []change.Action {
	i := slices.IndexFunc(actions, func(a change.Action) bool { return a.NeedsConfirming })
	switch {
	case i < 0:
	case !w.Attended:
		actions[i].Risks = append(slices.Clip(actions[i].Risks), step.Risk{
			Name:    catalog.RiskUnconfirmed,
			Warning: "In an unattended run nobody confirms that the connection has survived, so the change is not taken back in time.",
		})
	case w.Guard && !slices.Contains(w.Accepted, catalog.RiskUnconfirmed):
		return slices.Insert(actions, i, change.PlanGuard(w.View)...)
	}
	return actions
}

// applyAndConfirm makes changes that may cut the admin off, and takes them back unless the admin says in time that
// they have not. Once the connection is in doubt nothing waits on the terminal, which may have stopped.
func (w *walk) applyAndConfirm(ctx context.Context, actions []change.Action) error {
	if slices.Contains(w.Accepted, catalog.RiskUnconfirmed) {
		return w.apply(ctx, actions, true)
	}
	// Until it is confirmed, a next run must not make the same change unasked, and must still know the settings that hold.
	here, wanted := w.current(), maps.Clone(w.Answers)
	copyAnswers(here.Keys, w.settled, w.Answers)
	if err := w.remember(here.Name); err != nil {
		return err
	}
	w.Front.Show(w.working("Changing the network", nil))
	unstoppable, silent := context.WithoutCancel(ctx), func(change.Update) {}
	mark := w.executor.Mark()
	applyErr := w.executor.Apply(unstoppable, actions, silent)
	if applyErr == nil && w.confirmed(ctx) {
		copyAnswers(here.Keys, wanted, w.Answers)
		copyAnswers(here.Keys, wanted, w.settled)
		return errors.Join(w.executor.Disarm(unstoppable), w.remember(here.Name))
	}
	ending := fmt.Errorf("%w, so it has been taken back", ErrUnconfirmed)
	if err := w.executor.RollBackTo(unstoppable, mark, silent); err != nil {
		ending = fmt.Errorf("%w, and part of it is still in place: %s; run \"rdma-setup undo --run last\"", ErrUnconfirmed, err.Error())
	}
	return errors.Join(ending, applyErr)
}

// copyAnswers makes the given keys the same in both sets, also where they have no answer.
func copyAnswers(keys []step.Key, from, to step.Answers) {
	for _, key := range keys {
		name := key.Info().Name
		delete(to, name)
		if values, ok := from[name]; ok {
			to[name] = values
		}
	}
}

func (w *walk) confirmed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, confirmTime)
	defer cancel()
	screen := w.screen(step.Choice, step.Report{Lead: "The network has been changed. If you can read this, your connection has survived."})
	screen.CanGoBack, screen.ProvesConnection = false, true
	screen.Question = step.Offer("Keep the change? Without an answer it is taken back in a minute.",
		step.Option{Value: step.Yes, Label: "Keep it"},
		step.Option{Value: step.No, Label: "Take it back"})
	answers := make(chan string, 1)
	go func() {
		answer, _ := w.Front.Ask(ctx, screen) // any failure counts as no
		answers <- step.First(answer)
	}()
	select {
	case answer := <-answers:
		return answer == step.Yes
	case <-ctx.Done():
		return false
	}
}
