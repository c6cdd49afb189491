package change

import (
	"errors"
	"slices"
	"time"

	"rdma-setup/internal/host"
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
	for _, record := range e.journal.inPlace() {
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
		if record.completedNow && record.inPlace() {
			made = append(made, record.Action)
		}
	}
	return made
}

// Past is a change that is still in place.
type Past struct {
	Time    time.Time     `json:"time"`
	Step    string        `json:"step"`
	Summary string        `json:"summary"`
	Path    string        `json:"path,omitempty"`
	Command *host.Command `json:"-"`
}

// History lists a machine's changes that are in place, oldest first.
func History(view *host.View) ([]Past, error) {
	if data, err := view.Read(journalPath); err == nil && len(data) == 0 && !view.RunsPrograms() {
		return nil, errors.New("a snapshot leaves the journal out")
	}
	j, err := loadJournal(view)
	if err != nil {
		return nil, err
	}
	var history []Past
	for _, record := range slices.Backward(j.inPlace()) {
		history = append(history, Past{record.Time, record.Action.Step, record.Action.Summary, record.Action.Path, record.Action.Command})
	}
	return history, nil
}

// PackagesAdded counts what this executor's installs have really added, dependencies included.
func (e *Executor) PackagesAdded() (count int) {
	for _, record := range e.journal.Entries {
		for _, inverse := range record.Inverse {
			if record.completedNow && record.inPlace() && inverse.Kind == RemovePackages {
				count += len(inverse.Packages)
			}
		}
	}
	return count
}
