package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// standing lists the entries that have not been taken back, newest first.
func (j *journal) standing() []*entry {
	entries := slices.DeleteFunc(slices.Clone(j.Entries), func(e *entry) bool { return e.State == undone })
	slices.Reverse(entries)
	return entries
}

// UndoPlan lists what Undo would run, and says what it cannot take back.
func (e *Executor) UndoPlan() (actions []Action, lasting []string) {
	for _, record := range e.journal.standing() {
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

// Undo takes back every change, newest first. It returns how many actions it ran, and notes on what it left.
// After a failure it can be run again, and continues.
func (e *Executor) Undo(ctx context.Context, report func(Update)) (ran int, notes []string, err error) {
	return e.undo(ctx, e.journal.standing(), report)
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
	for _, record := range entries {
		for _, action := range record.Inverse {
			if action.NotWhileRunning != "" && action.NotWhileRunning == e.machine.KernelRelease() {
				return ran, notes, ErrKernelInUse
			}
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
			ran++
		}
		record.State = undone
		if err := e.journal.save(e.machine); err != nil {
			return ran, notes, err
		}
	}
	return ran, notes, nil
}
