package steps

import (
	"context"
	"slices"

	"rdma-setup/internal/system/host"
)

// RiskReboot is the name of the risk of restarting the machine.
const RiskReboot = "reboot"

// askReboot ends the walk at a step that cannot go on until the machine has restarted. That is always the admin's choice.
func (w *walk) askReboot(ctx context.Context, reason string) error {
	here := &w.visits[w.at]
	here.mark, here.pending, here.works = Caution, reason, new(NewFact(Caution, "needs a reboot"))
	screen := w.screen(Findings, report{lead: "This machine needs a reboot before set-up can go on.", notes: []string{reason}})
	screen.Mark = Caution
	if !w.mayChange() {
		_, err := w.Front.Ask(ctx, screen)
		return err
	}
	unfinished := w.name()
	if w.OldKernel {
		unfinished, screen.Lead = "", "This machine needs a reboot, to go back to the old kernel."
	} else {
		screen.Notes = append(screen.Notes, "Afterwards, run rdma-setup again: it continues from here.")
	}
	if err := w.remember(unfinished); err != nil {
		return err
	}
	w.outcome.Reboot, screen.Last = true, true
	now := slices.Contains(w.Accepted, RiskReboot)
	if !now && w.Attended {
		screen.Kind, screen.Question = Choice, Offer("A reboot stops everything that runs on this machine.",
			Option{Value: answerNo, Label: "I will reboot it myself", Recommended: true}, Option{Value: answerYes, Label: "Reboot now"})
	}
	answer, err := w.Front.Ask(ctx, screen)
	if err == nil && (now || first(answer) == answerYes) {
		_, err = host.Output(ctx, w.Machine, host.Command{Args: []string{"reboot"}})
	}
	if err != nil {
		return err
	}
	return ErrQuit
}
