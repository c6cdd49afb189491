package walk

import (
	"cmp"
	"context"
	"slices"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// askReboot ends the walk at a step that cannot go on until the machine has restarted. That is always the admin's choice.
func (w *walk) askReboot(ctx context.Context, reason string) error {
	here := w.current()
	here.mark, here.pending = step.Caution, reason
	here.summary = new(step.NewFact(step.Caution, "needs a reboot"))
	report := step.Report{Mark: step.Caution, Lead: "This machine needs a reboot before set-up can go on.", Notes: []string{reason}}
	screen := w.screen(step.Findings, report)
	if !w.mayChange() {
		_, err := w.Front.Ask(ctx, screen)
		return err
	}
	unfinished := here.Name
	if w.FallBack {
		unfinished, screen.Lead = "", w.damage.Fallback.Reboot
	} else {
		screen.Notes = append(screen.Notes, "Afterwards, run rdma-setup again: it continues from here.")
	}
	if err := w.remember(unfinished); err != nil {
		return err
	}
	w.outcome.Reboot, screen.Last = true, true
	if w.Led {
		return step.ErrQuit
	}
	accepted := slices.Contains(w.Accepted, catalog.RiskReboot)
	if !accepted && w.Attended {
		screen.Kind = step.Choice
		screen.Question = step.Offer("A reboot stops everything that runs on this machine.",
			step.Option{Value: step.No, Label: "I will reboot it myself", Recommended: true},
			step.Option{Value: step.Yes, Label: "Reboot now"})
	}
	answer, err := w.Front.Ask(ctx, screen)
	if err == nil && (accepted || step.First(answer) == step.Yes) {
		_, err = host.Output(ctx, w.Machine, host.Command{Args: []string{"reboot"}})
	}
	return cmp.Or(err, step.ErrQuit)
}
