package change

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// PastRun is a run of which some change is still in place.
type PastRun struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Changes int       `json:"changes"`
	Steps   []string  `json:"steps"`
	Log     string    `json:"log"`
	// Did says in words what is in place of it, with one line for each of its steps.
	Did []string `json:"did"`
}

// Runs lists the runs that can be undone, newest first.
func (e *Executor) Runs() []PastRun {
	var runs []PastRun
	actions := map[[2]string][]Action{} // by run and step
	for _, record := range e.journal.inPlace() {
		if len(runs) == 0 || runs[len(runs)-1].ID != record.Run {
			runs = append(runs, PastRun{ID: record.Run, Log: logOf(record.Run)})
		}
		run, key := &runs[len(runs)-1], [2]string{record.Run, record.Action.Step}
		run.Time = record.Time
		run.Changes++
		if !slices.Contains(run.Steps, record.Action.Step) {
			run.Steps = slices.Insert(run.Steps, 0, record.Action.Step)
		}
		actions[key] = slices.Insert(actions[key], 0, record.Action)
	}
	for i, run := range runs {
		for _, step := range run.Steps {
			runs[i].Did = append(runs[i].Did, inWords(actions[[2]string{run.ID, step}]))
		}
	}
	return runs
}

// inWords names the parts that some changes serve or, where they serve none, gives the first of their own summaries.
func inWords(actions []Action) string {
	const mostSummaries = 2
	var parts, summaries []string
	for _, action := range actions {
		if part := action.Serves; part.Title != "" && !part.Follows && !slices.Contains(parts, part.Title) {
			parts = append(parts, part.Title)
		}
		if action.Kind != RefreshPackages || len(actions) == 1 {
			summaries = append(summaries, action.Summary)
		}
	}
	switch {
	case len(parts) > 0:
		return "Set up " + text.List(parts, "and")
	case len(summaries) > mostSummaries:
		summaries = append(summaries[:mostSummaries], fmt.Sprintf("and %d more", len(summaries)-mostSummaries))
	}
	return strings.Join(summaries, "; ")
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
