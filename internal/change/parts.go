package change

import "slices"

// Part is one thing that an answer asks for, such as a share or a rail. The journal notes it with each change that serves it,
// so that it can be taken back alone. A change that has none serves its step as a whole.
type Part struct {
	// Key is the answer, and Value its entry that asks for this.
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
	// Kind tells the parts of one entry apart, for their step.
	Kind string `json:"kind,omitempty"`
	// Title names it within a sentence, such as "the share /srv/data".
	Title string `json:"title"`
	// Follows means that it only follows from other settings, as a firewall's rule does, and goes with them unasked.
	Follows bool `json:"follows,omitempty"`
}

// Serving returns the actions as serving a part.
func Serving(part Part, actions []Action) []Action {
	actions = slices.Clone(actions)
	for i := range actions {
		actions[i].Serves = part
	}
	return actions
}

// InPlace lists the changes that have not been taken back, oldest first.
func (e *Executor) InPlace() (actions []Action) {
	for _, record := range slices.Backward(e.journal.inPlace()) {
		actions = append(actions, record.Action)
	}
	return actions
}

// Attribute has a step say which parts its changes serve, for those that were journalled before parts were.
func (e *Executor) Attribute(step string, recognise func(actions []Action)) {
	var records []*entry
	var actions []Action
	for _, record := range slices.Backward(e.journal.inPlace()) {
		if record.BeforeParts && record.Action.Step == step {
			records, actions = append(records, record), append(actions, record.Action)
		}
	}
	recognise(actions)
	for i, record := range records {
		record.Action.Serves = actions[i].Serves
	}
}

// PredatesParts reports whether a step has changes in place that were journalled before parts were.
func (e *Executor) PredatesParts(step string) bool {
	return slices.ContainsFunc(e.journal.inPlace(), func(record *entry) bool { return record.BeforeParts && record.Action.Step == step })
}

// NoteWithdrawal marks this run as one that takes something back for the answers' sake. It is saved with the next change or undo.
func (e *Executor) NoteWithdrawal() { e.journal.Withdrew = e.run }

// LastOnlyWithdrew reports whether the latest run has taken something back, and made no change of its own.
func (e *Executor) LastOnlyWithdrew() bool {
	madeSince := func(record *entry) bool { return record.Run >= e.journal.Withdrew }
	return e.journal.Withdrew != "" && !slices.ContainsFunc(e.journal.Entries, madeSince)
}
