package walk

import (
	"maps"
	"slices"

	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// takeDetour goes back to an earlier step for something that the current one needs of it, and reports whether it did.
// What is in the answers already has been tried, so the walk cannot go round for ever.
func (w *walk) takeDetour(requests step.Answers) bool {
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		at := w.Steps.Index(catalog.StepOf(key))
		added := slices.DeleteFunc(slices.Clone(requests[key]), func(value string) bool { return slices.Contains(w.Answers[key], value) })
		if len(added) == 0 || at < 0 || at >= w.at || slices.Contains(w.Skip, w.visits[at].Name) {
			continue
		}
		w.Answers[key] = slices.Concat(w.Answers[key], added)
		w.visits[at].selected, w.visits[at].answered = true, []string{key}
		w.returnTo, w.at = w.at, at
		return true
	}
	return false
}

// advance moves to the next step, or back to the one that a detour began at.
func (w *walk) advance() {
	w.at, w.returnTo = max(w.at+1, w.returnTo), 0
}
