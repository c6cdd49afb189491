package walk

import (
	"context"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

// planned is a step's plan, with the look that it was made from.
type planned struct {
	step.Plan
	look *step.Look
	err  error
}

func (w *walk) plan(ctx context.Context, s step.Step) planned {
	look := w.lookFor(s)
	plan, err := s.Plan(ctx, look)
	return planned{plan, look, err}
}

// planCurrent plans the current step, unless refreshAhead has. The package lists must not be read while they change.
func (w *walk) planCurrent(ctx context.Context) planned {
	here := w.current()
	if ahead := here.ahead; ahead != nil {
		here.ahead = nil
		return *ahead
	}
	return w.plan(ctx, here.Step)
}

// refreshAhead starts the refresh of the package lists with which the next step would begin, so that it runs beside
// the current step's changes. Where somebody answers the front, it waits its turn, since they may yet decline it.
func (w *walk) refreshAhead(ctx context.Context, current step.Plan) error {
	if w.Attended || w.Repair || w.supply.Done || !allowsOverlap(current) || w.at+1 == len(w.visits) {
		return nil
	}
	next := &w.visits[w.at+1]
	if !next.selected || !slices.ContainsFunc(next.Keys, isPackageFolder) {
		return nil
	}
	ahead := w.plan(ctx, next.Step)
	first := change.UpToReplan(ahead.Actions)
	if ahead.err != nil || w.refusedQuery != nil || len(first) != 1 || !isRefresh(first[0]) {
		w.refusedQuery = nil // the step meets its trouble again in its turn
		return nil
	}
	if err := w.open(); err != nil {
		return err
	}
	w.Front.Show(w.working("Meanwhile, for the "+next.Title+" step: "+first[0].Command.String(), nil))
	w.executor.StartEarly(ctx, first[0])
	next.ahead = &ahead
	return nil
}

// allowsOverlap reports whether a plan ends its step, and leaves the package manager and the network alone.
func allowsOverlap(plan step.Plan) bool {
	involved := func(a change.Action) bool { return a.Replan || len(a.Packages) > 0 || a.Kind == change.RunInstaller }
	return plan.Reboot == "" && !needsConfirming(plan.Actions) && !slices.ContainsFunc(plan.Actions, involved)
}

// isPackageFolder marks the step that installs the packages: it is the one that asks where they come from.
func isPackageFolder(key step.Key) bool { return key.Info().Role == step.PackageFolder }
