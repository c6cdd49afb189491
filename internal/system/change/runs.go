package change

import (
	"slices"
	"time"
)

// PastRun is a run of which some change is still in place.
type PastRun struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Changes int       `json:"changes"`
	Steps   []string  `json:"steps"`
	Log     string    `json:"log"`
}

// Runs lists the runs that can be undone, newest first.
func (e *Executor) Runs() []PastRun {
	var runs []PastRun
	for _, record := range e.journal.standing() {
		if len(runs) == 0 || runs[len(runs)-1].ID != record.Run {
			runs = append(runs, PastRun{ID: record.Run, Log: logOf(record.Run)})
		}
		run := &runs[len(runs)-1]
		run.Time = record.Time
		run.Changes++
		if !slices.Contains(run.Steps, record.Action.Step) {
			run.Steps = slices.Insert(run.Steps, 0, record.Action.Step)
		}
	}
	return runs
}

// Made lists, in order, the actions that this executor has completed and has not rolled back.
func (e *Executor) Made() []Action {
	var made []Action
	for _, record := range e.journal.Entries {
		if record.completedNow && record.standing() {
			made = append(made, record.Action)
		}
	}
	return made
}
