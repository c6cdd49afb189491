package steps

import (
	"context"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
)

// The answers to the walk's own screens.
const (
	answerApply     = "apply"
	answerSkip      = "skip"
	answerRetry     = "retry"
	answerBack      = "back"
	answerLookAgain = "look-again" // never kept as an answer
	answerOffline   = "offline"
	answerQuit      = "quit"
	answerYes       = "yes"
	answerNo        = "no"
)

// Offer makes a question whose first option is the default.
func Offer(prompt string, options ...Option) Question {
	return Question{Prompt: prompt, Options: options, Default: []string{options[0].Value}}
}

// review shows a plan's actions up to the first that calls for a new plan, and returns those that may be run:
// all of them, or none.
func (w *walk) review(ctx context.Context, actions []change.Action) ([]change.Action, error) {
	now := actions
	if i := slices.IndexFunc(now, func(a change.Action) bool { return a.Replan }); i >= 0 && w.mayChange() {
		now = now[:i+1]
	}
	if w.Repair && w.mayChange() && len(now) == 1 && isRefresh(now[0]) {
		return now, nil // the repair's first screen has announced it
	}
	screen := w.screen(Review, report{lead: "This step makes " + text.Count(len(now), "change") + "."})
	screen.Changes, screen.Explain = change.Previews(ctx, w.View, now), assets.Explanation("review")
	switch {
	case w.Machine == nil:
		screen.Lead = "This step would make " + text.Count(len(now), "change") + "."
		screen.Question = Offer("", Option{Value: answerSkip, Label: "Continue"})
	case !w.mayChange():
		screen.Lead += " That needs root."
		screen.Question = Offer("", Option{Value: string(NextSudo), Label: "Continue with sudo"}, Option{Value: answerSkip, Label: "Just keep looking"})
	default:
		if now[len(now)-1].Replan {
			screen.Lead = "This makes " + text.Count(len(now), "change") + ". If more are needed afterwards, you will see them first."
		}
		screen.Question = Offer("", Option{Value: answerApply, Label: "Apply"}, Option{Value: answerSkip, Label: "Skip this step"})
	}
	answer, err := w.Front.Ask(ctx, screen)
	switch {
	case err != nil:
		return nil, err
	case first(answer) == string(NextSudo):
		return nil, w.escalate(ctx)
	case first(answer) == answerApply:
		if accepted, err := w.acceptRisks(ctx, now); accepted || err != nil {
			return now, err
		}
	}
	return nil, nil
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
