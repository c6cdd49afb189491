package walk

import (
	"context"
	"slices"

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
	answerOptions  = "options"
	answerRetry    = "retry"
	answerBack     = "back"
	answerOffline  = "offline"
	answerFallBack = "old-kernel"
	answerQuit     = "quit"
)

// review shows a plan's actions, and returns those that may be run now: all up to the first that calls for a new plan, or none.
// What a new plan only repeats is not shown again, so most steps have one review.
func (w *walk) review(ctx context.Context, actions []change.Action) ([]change.Action, error) {
	here, batch := w.current(), actions
	if w.mayChange() {
		batch = change.UpToReplan(actions)
	}
	if !w.Attended && w.mayChange() {
		actions = batch // a log shows each batch as it is run
	}
	isAnnounced := w.mayChange() && w.Repair && len(batch) == 1 && isRefresh(batch[0]) // by the repair's first screen
	if !isAnnounced && !here.hasReviewed(batch) {
		answer, err := w.Front.Ask(ctx, w.reviewScreen(ctx, actions))
		switch choice := step.First(answer); {
		case err != nil:
			return nil, err
		case choice == string(NextSudo):
			return nil, w.escalate(ctx)
		case choice == answerOptions:
			here.thorough, here.hasRoutine = true, false
			return nil, errAgain
		case choice != answerApply:
			return nil, nil
		}
		here.reviewed = actions
	}
	// Each is agreed to once, so a plan that never settles cannot go round unseen.
	here.reviewed = slices.DeleteFunc(slices.Clone(here.reviewed), func(a change.Action) bool { return slices.ContainsFunc(batch, a.Same) })
	accepted, err := w.acceptRisks(ctx, batch)
	if !accepted {
		return nil, err
	}
	return batch, nil
}

func (v *visit) hasReviewed(actions []change.Action) bool {
	return !slices.ContainsFunc(actions, func(a change.Action) bool { return !slices.ContainsFunc(v.reviewed, a.Same) })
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
		screen.Question = step.Offer("",
			step.Option{Value: answerApply, Label: "Apply"},
			step.Option{Value: answerSkip, Label: "Skip this step"})
	}
	if w.current().hasRoutine && !w.hasChanged(w.current().Name) {
		screen.Question.Options = slices.Insert(screen.Question.Options, 1, step.Option{Value: answerOptions, Label: "Options"})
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
