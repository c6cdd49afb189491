package walk

import (
	"cmp"
	"slices"
	"sync"

	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

// This file compares the journal with the answers.

// unwanted is something in place that the answers no longer ask for: a part of a step or, with no part, all of an optional one.
type unwanted struct {
	step string
	part step.Part
}

func (u unwanted) isWhole() bool { return u.part == step.Part{} }

func (u unwanted) covers(action change.Action) bool {
	return action.Step == u.step && (u.isWhole() || action.Serves == u.part)
}

func selectionOf(all ...unwanted) change.Selection {
	return change.Selection{Only: func(action change.Action) bool {
		return slices.ContainsFunc(all, func(u unwanted) bool { return u.covers(action) })
	}}
}

func (w *walk) titleOf(u unwanted) string {
	return cmp.Or(u.part.Title, "the "+w.visits[w.Steps.Index(u.step)].Title+" step")
}

// findUnwanted lists it all, in the order of the steps.
func (w *walk) findUnwanted(journal *change.Executor) (all []unwanted) {
	inPlace := journal.InPlace()
	for _, v := range w.visits {
		look := sync.OnceValue(func() *step.Look { return w.lookFor(v.Step) })
		isDropped := v.Optional && w.Answers[step.OptionalKey] != nil && !w.isChosen(v.Name)
		seen := map[unwanted]bool{}
		for _, action := range inPlace {
			u := unwanted{step: v.Name}
			if !isDropped {
				u.part = action.Serves
			}
			if action.Step == v.Name && !seen[u] && (isDropped || !u.isWhole() && !w.wants(v.Step, look, u.part)) {
				all = append(all, u)
			}
			seen[u] = seen[u] || action.Step == v.Name
		}
	}
	return all
}

// wants takes a key that was left out to mean "as before", and a list that was given for the whole list.
func (w *walk) wants(s step.Step, look func() *step.Look, part step.Part) bool {
	if s.Parts.Wanted != nil {
		return s.Parts.Wanted(look(), part)
	}
	key, err := w.Steps.Key(part.Key)
	return err != nil || w.Answers[part.Key] == nil || key.Index(w.Answers[part.Key], part.Value) >= 0
}

// keepAnswersInPlace puts back the answers for whatever was not taken back, so that the saved ones say what the node has.
func (w *walk) keepAnswersInPlace() {
	for _, u := range slices.Backward(w.findUnwanted(w.executor)) {
		if u.isWhole() {
			w.Answers[step.OptionalKey] = append(slices.Clip(w.Answers[step.OptionalKey]), u.step)
			continue
		}
		if s := w.visits[w.Steps.Index(u.step)].Step; s.Parts.Keep != nil {
			s.Parts.Keep(w.lookFor(s), u.part)
		}
		key, err := w.Steps.Key(u.part.Key)
		if err != nil || w.Answers[key.Name] == nil || key.Index(w.Answers[key.Name], u.part.Value) >= 0 {
			continue
		}
		entry := u.part.Value
		if i := key.Index(w.settled[key.Name], entry); i >= 0 {
			entry = w.settled[key.Name][i]
		}
		w.Answers[key.Name] = append(slices.Clip(w.Answers[key.Name]), entry)
	}
}

// dropped names what a step's saved answers ask for, and this run's do not.
func (w *walk) dropped(s step.Step) (parts []step.Part) {
	if slices.Contains(w.settled[step.OptionalKey], s.Name) && !w.isChosen(s.Name) {
		return []step.Part{{Title: w.titleOf(unwanted{step: s.Name})}}
	}
	for _, declared := range s.Keys {
		key := declared.Info()
		for _, entry := range w.settled[key.Name] {
			if key.Names != nil && key.Index(w.Answers[key.Name], entry) < 0 {
				parts = append(parts, step.ListKey(key).Part(entry))
			}
		}
	}
	return parts
}

// unattributed names the entries that have been dropped, and whose changes an earlier release may have made without saying so.
func (w *walk) unattributed(journal *change.Executor, s step.Step) []step.Part {
	if !journal.PredatesParts(s.Name) || s.Parts.Recognise != nil {
		return nil
	}
	return slices.DeleteFunc(w.dropped(s), func(part step.Part) bool {
		return part.Key == "" || slices.ContainsFunc(journal.InPlace(), func(a change.Action) bool { return a.Serves.Title == part.Title })
	})
}
