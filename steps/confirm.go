package steps

import (
	"context"
	"errors"
	"slices"
	"time"

	"rdma-setup/internal/system/change"
)

// riskUnconfirmed lets an unattended run keep a change that nobody is there to confirm.
const riskUnconfirmed = "unconfirmed-change"

var (
	confirmTime    = time.Minute
	errUnconfirmed = errors.New("the change to the network was not confirmed, so it has been taken back")
)

func needsConfirming(actions []change.Action) bool {
	return slices.ContainsFunc(actions, func(a change.Action) bool { return a.NeedsConfirming })
}

// applyAndConfirm makes changes that may cut the admin off, and takes them back unless the admin says in time that
// they have not. Once the connection is in doubt nothing waits on the terminal, which may have stopped.
func (w *walk) applyAndConfirm(ctx context.Context, actions []change.Action) error {
	if slices.Contains(w.Accepted, riskUnconfirmed) {
		return w.apply(ctx, actions, true)
	}
	if !w.Attended {
		_, err := w.askRisk(ctx, change.Risk{Name: riskUnconfirmed, Warning: "Nobody is here to confirm that the connection has survived, so the change could not be taken back in time."})
		return err
	}
	if err := w.remember(w.name()); err != nil {
		return err
	}
	w.Front.Show(w.working("Changing the network", nil))
	for i := range actions {
		actions[i].Step = w.name()
	}
	unstoppable, silent, mark := context.WithoutCancel(ctx), func(change.Update) {}, w.executor.Mark()
	defer w.countChanges()
	err := w.executor.Apply(unstoppable, actions, silent)
	if err == nil && w.confirmed(ctx) {
		return nil
	}
	// The next run must not make the same change unasked.
	for _, k := range settingsKeys() {
		delete(w.Answers, k.name)
	}
	return errors.Join(errUnconfirmed, err, w.executor.RollBackTo(unstoppable, mark, silent), w.remember(w.name()))
}

func (w *walk) confirmed(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, confirmTime)
	defer cancel()
	screen := w.screen(Choice, report{lead: "The network has been changed. If you can read this, your connection has survived."})
	screen.CanGoBack = false
	screen.Question = Offer("Keep the change? Without an answer it is taken back in a minute.", Option{Value: answerYes, Label: "Keep it"}, Option{Value: answerNo, Label: "Take it back"})
	answers := make(chan string, 1)
	go func() {
		answer, _ := w.Front.Ask(ctx, screen) // any failure counts as no
		answers <- first(answer)
	}()
	select {
	case answer := <-answers:
		return answer == answerYes
	case <-ctx.Done():
		return false
	}
}
