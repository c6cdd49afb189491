package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// standing lists the entries that have not been taken back, newest first.
func (j *journal) standing() []*entry {
	entries := slices.DeleteFunc(slices.Clone(j.Entries), func(e *entry) bool { return e.State == undone })
	slices.Reverse(entries)
	return entries
}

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
		if run.Time, run.Changes = record.Time, run.Changes+1; !slices.Contains(run.Steps, record.Action.Step) {
			run.Steps = slices.Insert(run.Steps, 0, record.Action.Step)
		}
	}
	return runs
}

// of lists one run's standing entries, or for "" those of every run.
func (j *journal) of(run string) []*entry {
	return slices.DeleteFunc(j.standing(), func(record *entry) bool { return run != "" && record.Run != run })
}

// UndoPlan lists what Undo would run, and says what it cannot take back.
func (e *Executor) UndoPlan(run string) (actions []Action, lasting []string) {
	for _, record := range e.journal.of(run) {
		for _, action := range record.Inverse {
			action.Step = record.Action.Step
			actions = append(actions, action)
		}
		if record.Action.Lasting != "" && !slices.Contains(lasting, record.Action.Lasting) {
			lasting = append(lasting, record.Action.Lasting)
		}
	}
	return actions, lasting
}

// ErrKernelInUse means that undo has reached the kernel that is running, which is never removed.
var ErrKernelInUse = errors.New("the kernel that is to be removed is the one that is running")

// Undo takes back one run's changes, or for "" every change, newest first. It returns how many actions it ran,
// and notes on what it left. After a failure it can be run again, and continues.
func (e *Executor) Undo(ctx context.Context, run string, report func(Update)) (ran int, notes []string, err error) {
	return e.undo(ctx, e.journal.of(run), report)
}

// RollBack takes back what one step has done in this run.
func (e *Executor) RollBack(ctx context.Context, step string, report func(Update)) error {
	entries := slices.DeleteFunc(e.journal.standing(), func(record *entry) bool { return record.Run != e.run || record.Action.Step != step })
	_, _, err := e.undo(ctx, entries, report)
	return err
}

// Mark is the journal's present end, for RollBackTo.
func (e *Executor) Mark() int { return len(e.journal.Entries) }

// RollBackTo takes back what has been done since a mark.
func (e *Executor) RollBackTo(ctx context.Context, mark int, report func(Update)) error {
	_, _, err := e.undo(ctx, (&journal{Entries: e.journal.Entries[mark:]}).standing(), report)
	return err
}

func (e *Executor) undo(ctx context.Context, entries []*entry, report func(Update)) (ran int, notes []string, err error) {
	count := 0
	for _, record := range entries {
		count += len(record.Inverse)
	}
	// Undo may be what frees a full disk, and is safe to repeat. So only the last save has to succeed.
	defer func() { err = cmp.Or(err, e.journal.save(e.machine)) }()
	for _, record := range entries {
		if slices.ContainsFunc(record.Inverse, func(a Action) bool { return a.NotWhileRunning != "" && a.NotWhileRunning == e.machine.KernelRelease() }) {
			return ran, notes, ErrKernelInUse
		}
		record.State = undoing
		_ = e.journal.save(e.machine)
		for _, action := range record.Inverse {
			job := e.newJob(action, ran, count, report)
			err := handlerOf(action).run(ctx, job)
			// What a command reverses may never have happened, or be gone already. That must not block the rest.
			if err != nil && action.Command != nil && ctx.Err() == nil {
				job.note(fmt.Sprintf("%q did not succeed: %v", action.Summary, err))
				err = nil
			}
			if notes = append(notes, job.notes...); err != nil {
				return ran, notes, err
			}
			e.journal.bequeath(record, action)
			ran++
		}
		record.State, record.Left = undone, 0
	}
	if standing := e.journal.standing(); len(standing) > 0 && len(entries) > 0 && standing[0].Batch == entries[0].Batch {
		standing[0].Left = 0 // the rest of its batch was taken back on purpose
	}
	return ran, notes, nil
}

// bequeath passes a file's original on to the next run that wrote it, when an earlier one is undone alone.
func (j *journal) bequeath(from *entry, restore Action) {
	for _, later := range j.Entries[slices.Index(j.Entries, from)+1:] {
		if restore.Kind == RestoreFile && later.State != undone && later.Action.Kind == WriteFile && later.Action.Path == restore.Path && len(later.Inverse) > 0 {
			if heir := &later.Inverse[0]; string(heir.Before.Content) == restore.Content {
				heir.Before, heir.Summary = restore.Before, restore.Summary
			}
			return
		}
	}
}
