package walk

import (
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
)

// This file is for changes that take away what later steps go by, as a new address does with the old one.

func displaces(action change.Action) bool { return action.Displaces }

// withRisksOfDisplacing puts the risks on the plan's first action, so that they are asked about before any of it is done.
func (w *walk) withRisksOfDisplacing(actions []change.Action) []change.Action {
	if slices.ContainsFunc(actions, displaces) {
		actions[0].Risks = slices.Concat(actions[0].Risks, w.Steps.RisksOfUndoing(w.View, actions))
	}
	return actions
}

// whoMustFollow warns of the optional steps that build on the current one, and are not part of this run. A leader sees to those itself.
func (w *walk) whoMustFollow(planned []change.Action) []string {
	name := w.current().Name
	isOwn := func(a change.Action) bool { return a.Displaces && a.Step == name }
	if w.Led || !slices.ContainsFunc(planned, displaces) && !slices.ContainsFunc(w.made(), isOwn) {
		return nil
	}
	behind := slices.DeleteFunc(w.Steps.BuiltOn(name), func(later string) bool {
		return !w.isChosen(later) || w.visits[w.Steps.Index(later)].selected
	})
	if len(behind) == 0 {
		return nil
	}
	return []string{"The settings of " + text.List(w.Steps.Titles(behind), "and") + " may still go by what this replaces. " +
		"They follow in a run without --only or --skip."}
}
