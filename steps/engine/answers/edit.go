package answers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/lazy"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// This file keeps the answers true to what is in place.

// ForgetStep drops a step's answers, and takes it off the list of optional steps.
func ForgetStep(answers step.Answers, name string) {
	maps.DeleteFunc(answers, func(key string, _ []string) bool { return catalog.StepOf(key) == name })
	if slices.Contains(answers[step.OptionalKey], name) {
		answers[step.OptionalKey] = slices.DeleteFunc(slices.Clone(answers[step.OptionalKey]), func(other string) bool { return other == name })
	}
}

// Without returns a part's list without the entry that asks for it.
func Without(steps *catalog.Catalog, answers step.Answers, part step.Part) []string {
	key, _ := steps.Key(part.Key) // an unknown key has no answer
	return slices.DeleteFunc(append([]string{}, answers[part.Key]...), func(entry string) bool {
		return key.Index([]string{entry}, part.Value) == 0
	})
}

// KeepEntries adds to the given lists the saved entries that they would otherwise withdraw.
func KeepEntries(steps *catalog.Catalog, given, saved step.Answers) {
	for _, key := range steps.Keys() {
		for _, entry := range saved[key.Name] {
			if key.Names != nil && given[key.Name] != nil && key.Index(given[key.Name], entry) < 0 {
				given[key.Name] = append(slices.Clip(given[key.Name]), entry)
			}
		}
	}
}

// ForgetUndone drops what asked for the changes that an undo has taken back, given those in place before and after it.
// An entry that an earlier change still serves goes back to how it was then.
func ForgetUndone(steps *catalog.Catalog, answers step.Answers, before, after []step.Action) {
	for _, undone := range before {
		at, part := steps.Index(undone.Step), undone.Serves
		left := slices.DeleteFunc(slices.Clone(after), func(a step.Action) bool { return a.Step != undone.Step })
		if len(left) == 0 {
			ForgetStep(answers, undone.Step)
		}
		if len(left) == 0 || at < 0 || part.Key == "" || slices.ContainsFunc(left, func(a step.Action) bool { return a.Serves == part }) {
			continue
		}
		if forget := steps.Steps[at].Parts.Forget; forget != nil {
			forget(&step.Look{Answers: answers}, part)
		}
		key, _ := steps.Key(part.Key) // an unknown key has no answer
		i := key.Index(answers[part.Key], part.Value)
		if i < 0 {
			continue
		}
		answers[part.Key] = Without(steps, answers, part)
		for _, earlier := range slices.Backward(left) {
			if earlier.Serves.Key == part.Key && key.Index([]string{earlier.Serves.Value}, part.Value) == 0 {
				answers[part.Key] = slices.Insert(answers[part.Key], i, earlier.Serves.Value)
				break
			}
		}
	}
}

// word is an address, a network, a name, a path or a URL, as it stands within an answer.
var word = lazy.Regexp(`[^\s@=]+`)

// Renumbered returns those of the answers that name an address or a network which has moved, as they should now read.
func Renumbered(answers step.Answers, moves map[string]string) step.Answers {
	move := func(found string) string {
		if scheme, rest, isURL := strings.Cut(found, "://"); isURL {
			address, folder, hasFolder := strings.Cut(rest, "/")
			return scheme + "://" + cmp.Or(moves[address], address) + map[bool]string{true: "/"}[hasFolder] + folder
		}
		return cmp.Or(moves[found], found)
	}
	changed := step.Answers{}
	for key, values := range answers {
		moved := slices.Clone(values)
		for i, value := range values {
			moved[i] = word().ReplaceAllStringFunc(value, move)
		}
		if !slices.Equal(moved, values) {
			changed[key] = moved
		}
	}
	return changed
}

// WithoutNodes returns those of the answers that rely on nodes which leave, as they should now read.
// The nodes are given by all their names and addresses.
func WithoutNodes(steps *catalog.Catalog, answers step.Answers, names []string) step.Answers {
	namesOne := func(value string) bool {
		// Only a path may follow the node in an answer, and a folder can be called like one.
		if _, rest, isURL := strings.Cut(value, "://"); isURL {
			value, _, _ = strings.Cut(rest, "/")
		}
		return slices.ContainsFunc(word().FindAllString(value, -1), func(found string) bool { return slices.Contains(names, found) })
	}
	changed := step.Answers{}
	for _, key := range steps.Keys() {
		if !key.NamesNodes || !slices.ContainsFunc(answers[key.Name], namesOne) {
			continue
		}
		changed[key.Name] = slices.DeleteFunc(slices.Clone(answers[key.Name]), namesOne)
		if key.Type() != step.ListValue {
			changed[key.Name] = []string{""}
		}
	}
	return changed
}
