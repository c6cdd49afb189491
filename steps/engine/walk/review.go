package walk

import (
	"context"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// The answers to the walk's own screens.
const (
	answerApply    = "apply"
	answerSkip     = "skip"
	answerRetry    = "retry"
	answerBack     = "back"
	answerOffline  = "offline"
	answerFallBack = "old-kernel"
	answerQuit     = "quit"
)

// review shows a plan's actions up to the first that calls for a new plan, and returns those that may be run:
// all of them, or none.
func (w *walk) review(ctx context.Context, actions []change.Action) ([]change.Action, error) {
	if w.mayChange() {
		actions = change.UpToReplan(actions)
		if w.Repair && len(actions) == 1 && isRefresh(actions[0]) {
			return actions, nil // the repair's first screen has announced it
		}
	}
	answer, err := w.Front.Ask(ctx, w.reviewScreen(ctx, actions))
	if err != nil {
		return nil, err
	}
	if step.First(answer) == string(NextSudo) {
		return nil, w.escalate(ctx)
	}
	if step.First(answer) != answerApply {
		return nil, nil
	}
	accepted, err := w.acceptRisks(ctx, actions)
	if !accepted {
		return nil, err
	}
	return actions, nil
}

func (w *walk) reviewScreen(ctx context.Context, actions []change.Action) step.Screen {
	changes := text.Count(len(actions), "change")
	screen := w.screen(step.Review, step.Report{Lead: "This step makes " + changes + "."})
	screen.Changes, screen.Explain = change.Previews(ctx, w.View, change.GuardLast(actions)), assets.Explanation("review")
	switch {
	case w.Pretend != nil:
		screen.Lead = "This step would make " + changes + ". The sample machine only pretends to."
		screen.Question = step.Offer("",
			step.Option{Value: answerApply, Label: "Pretend"},
			step.Option{Value: answerSkip, Label: "Skip this step"})
	case w.Machine == nil:
		screen.Lead = "This step would make " + changes + "."
		if pending := w.current().pending; pending != "" {
			screen.Notes = []string{pending}
		}
		screen.Question = step.Offer("", step.Option{Value: answerSkip, Label: "Continue"})
	case !w.mayChange():
		screen.Lead += " That needs root."
		screen.Question = step.Offer("",
			step.Option{Value: string(NextSudo), Label: "Continue with sudo"},
			step.Option{Value: answerSkip, Label: "Just keep looking"})
	default:
		if actions[len(actions)-1].Replan {
			screen.Lead = "This makes " + changes + ". If more are needed afterwards, you will see them first."
		}
		screen.Question = step.Offer("",
			step.Option{Value: answerApply, Label: "Apply"},
			step.Option{Value: answerSkip, Label: "Skip this step"})
	}
	return screen
}

// escalate has sudo check the password while the wizard can still come back from a wrong one.
func (w *walk) escalate(ctx context.Context) error {
	if err := w.Front.Lend(ctx, host.OnTerminal(host.Sudo("true"))); err != nil {
		return catalog.NeedsRoot.Finding("sudo", "Could not become root: "+err.Error()+".",
			"Try again, or log in as root and run rdma-setup there.")
	}
	return w.leave(NextSudo)
}
