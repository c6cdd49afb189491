package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

var riskNames = []string{change.RiskRemovePackages, fabric.RiskStartManager}

// The answers to the walk's own screens.
const (
	answerApply = "apply"
	answerSkip  = "skip"
	answerRetry = "retry"
	answerBack  = "back"
	answerQuit  = "quit"
	answerYes   = "yes"
	answerNo    = "no"
)

// Offer makes a question whose first option is the default.
func Offer(prompt string, options ...Option) Question {
	return Question{Prompt: prompt, Options: options, Default: []string{options[0].Value}}
}

// change shows a step's actions, and runs them if the front agrees.
func (w *walk) change(ctx context.Context, p plan) error {
	here := &w.visits[w.at]
	if len(here.answered) == 0 && !w.quiet() && !w.isRepeat() {
		if _, err := w.Front.Ask(ctx, w.screen(Findings, p.report)); err != nil {
			return err
		}
	}
	now, later := p.actions, []change.Action(nil)
	if i := slices.IndexFunc(now, func(a change.Action) bool { return a.Replan }); i >= 0 && w.mayChange() {
		now, later = now[:i+1], now[i+1:]
	}
	screen := w.screen(Review, report{lead: "This step makes " + text.Count(len(now), "change") + "."})
	if len(later) > 0 {
		screen.Lead = "This comes first. You will see the rest of the step before any of it is done."
	}
	screen.Changes, screen.Explain = change.Previews(ctx, w.View, now), assets.Explanation("review")
	switch {
	case w.Machine == nil:
		screen.Lead = "This step would make " + text.Count(len(p.actions), "change") + "."
		screen.Question = Offer("", Option{Value: answerSkip, Label: "Continue"})
	case !w.mayChange():
		screen.Lead += " That needs root."
		screen.Question = Offer("", Option{Value: string(NextSudo), Label: "Continue with sudo"}, Option{Value: answerSkip, Label: "Just keep looking"})
	default:
		screen.Question = Offer("", Option{Value: answerApply, Label: "Apply"}, Option{Value: answerSkip, Label: "Skip this step"})
	}
	answer, err := w.Front.Ask(ctx, screen)
	switch {
	case err != nil:
		return err
	case first(answer) == string(NextSudo):
		return w.escalate(ctx)
	case first(answer) == answerApply:
		if accepted, err := w.acceptRisks(ctx, now); err != nil {
			return err
		} else if accepted {
			return w.apply(ctx, now)
		}
	}
	here.unapplied, here.mark = p.actions, Caution
	here.works = new(NewFact(Caution, text.Count(len(p.actions), "change")+" not made"))
	if w.Machine == nil {
		here.mark, here.works = Waiting, new(NewFact(Waiting, "would make "+text.Count(len(p.actions), "change")))
	}
	return nil
}

// isRepeat reports whether the step has already changed something, and so has introduced itself.
func (w *walk) isRepeat() bool {
	return slices.ContainsFunc(w.outcome.Actions, func(a change.Action) bool { return a.Step == w.name() })
}

// escalate has sudo check the password while the wizard can still come back from a wrong one.
func (w *walk) escalate(ctx context.Context) error {
	if err := w.Front.Lend(ctx, host.OnTerminal(host.Sudo("true"))); err != nil {
		return &check.Finding{
			Code: "setup.needs-root", Severity: check.Fail, Subject: "sudo",
			Observed: "Could not become root: " + err.Error() + ".",
			Why:      "Only root can load drivers and install packages.",
			Fix:      "Try again, or log in as root and run rdma-setup there.",
		}
	}
	return w.leave(NextSudo)
}

func (w *walk) acceptRisks(ctx context.Context, actions []change.Action) (bool, error) {
	for _, action := range actions {
		risk := action.Risk
		if risk == nil || slices.Contains(w.Accepted, risk.Name) {
			continue
		}
		if !w.Attended {
			return false, &check.Finding{
				Code: "setup.risk-not-accepted", Severity: check.Fail, Subject: risk.Name,
				Observed: "This step has a risk that --yes does not accept, so none of its changes was made.",
				Why:      risk.Warning,
				Fix:      "To accept it, run again with --accept " + risk.Name + ". To leave the step out, add --skip " + w.name() + ".",
			}
		}
		screen := w.screen(Choice, report{lead: "This has a risk, called " + risk.Name + ".", notes: []string{risk.Warning}})
		screen.Mark = Caution
		screen.Question = Offer("Do you accept it?",
			Option{Value: answerNo, Label: "No, skip this step", Hint: "changes nothing", Recommended: true},
			Option{Value: answerYes, Label: "Yes, go ahead"})
		if answer, err := w.Front.Ask(ctx, screen); first(answer) != answerYes {
			return false, err
		}
	}
	return true, nil
}

// apply runs the actions, and then has the step planned again or proven.
func (w *walk) apply(ctx context.Context, actions []change.Action) error {
	if err := w.remember(w.name()); err != nil {
		return err
	}
	applying, cancel := context.WithCancel(ctx)
	defer cancel()
	ran, err := w.executor.Apply(applying, actions, progressTo(w.Front, w.working("", cancel)))
	w.outcome.Changed += ran
	w.outcome.Actions = append(w.outcome.Actions, actions[:ran]...)
	w.refreshed = w.refreshed || slices.ContainsFunc(actions[:ran], func(a change.Action) bool { return a.Kind == change.RefreshPackages })
	switch {
	case errors.Is(err, context.Canceled) && ctx.Err() == nil:
		return errCancelled
	case err != nil && ran < len(actions):
		return &actionFailure{action: actions[ran], cause: err, log: w.executor.LogPath}
	case err != nil:
		return err
	case actions[ran-1].Replan:
		return errAgain
	}
	w.quietUntil = min(w.quietUntil, w.at)
	return w.conclude(ctx, plan{})
}

func progressTo(front Front, screen Screen) func(change.Update) {
	return func(update change.Update) {
		screen.Work.Doing, screen.Work.Done, screen.Work.Line = update.Doing, update.Done, update.Line
		front.Show(screen)
	}
}

// remember takes the machine's lock if this run has not yet, and stores the answers and the step that is under way.
func (w *walk) remember(unfinished string) (err error) {
	if w.executor == nil {
		if w.executor, err = change.Open(w.Machine); err != nil {
			return err
		}
	}
	w.memory.Unfinished = unfinished
	if err := w.memory.store(w.Machine); err != nil {
		return fmt.Errorf("save the answers: %w", err)
	}
	return nil
}
