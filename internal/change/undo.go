package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrKernelInUse means that undo has reached the kernel that is running, which is never removed.
var ErrKernelInUse = errors.New("the kernel that is to be removed is the one that is running")

// Selection picks some of the changes that are in place. Its zero value is all of them.
type Selection struct {
	// Runs are the IDs of the only runs to pick from.
	Runs []string
	// Keep names the steps whose changes stay.
	Keep []string
	// Only, which may be nil, narrows that to the changes for which it is true.
	Only func(Action) bool
}

func (s Selection) of(j *journal) []*entry {
	return slices.DeleteFunc(j.inPlace(), func(record *entry) bool {
		return len(s.Runs) > 0 && !slices.Contains(s.Runs, record.Run) || slices.Contains(s.Keep, record.Action.Step) ||
			s.Only != nil && !s.Only(record.Action)
	})
}

// UndoOptions says what Undo takes back.
type UndoOptions struct {
	Selection
	// GiveUp drops a change whose inverse fails from the list of things to undo, in place of trying it again later.
	GiveUp bool
	// StopAt names the steps that build on all the others. While one of their changes is stuck, undo goes no further.
	StopAt []string
}

// UndoResult is how far an undo got.
type UndoResult struct {
	// Ran holds the inverses that succeeded.
	Ran []Action
	// Failed holds the inverses that did not. Their changes are still in place.
	Failed []*Failure
	// Waiting holds the changes that were not tried, because a failed inverse must succeed before theirs.
	Waiting []Action
	// GivenUp counts the changes that are still in place, and are no longer tracked.
	GivenUp int
	// Notes say what was left on purpose, such as a file that the admin has edited.
	Notes []string
}

// Err reports the inverses that failed as one error, or returns nil.
func (r UndoResult) Err() error {
	var all []error
	for _, failure := range r.Failed {
		all = append(all, fmt.Errorf("%q failed: %w", failure.Action.Summary, failure.Cause))
	}
	return errors.Join(all...)
}

// UndoPlan lists what undoing some changes would do, and says what it cannot take back.
func (e *Executor) UndoPlan(ctx context.Context, selection Selection) (actions []Action, irreversible []string) {
	entries := selection.of(e.journal)
	for _, record := range entries {
		for _, stored := range InStep(record.Action.Step, record.Inverse) {
			fitted, refusal := e.fit(ctx, record, stored, entries)
			if refusal != nil {
				stored.Details = append(slices.Clip(stored.Details), "Undo will stop here: "+strings.TrimSuffix(refusal.Error(), ".")+".")
				fitted = []Action{stored}
			}
			actions = append(actions, fitted...)
		}
		if record.Action.Irreversible != "" && !slices.Contains(irreversible, record.Action.Irreversible) {
			irreversible = append(irreversible, record.Action.Irreversible)
		}
	}
	return append(actions, systemdReload(e.machine.View, actions)...), irreversible
}

// Undo takes changes back, newest first, and carries on past an inverse that fails. That change stays in the journal,
// so the next undo tries it again. The error is for an undo that could not go on at all.
func (e *Executor) Undo(ctx context.Context, options UndoOptions, report func(Update)) (UndoResult, error) {
	pass := undoPass{executor: e, report: report, giveUp: options.GiveUp, stopAt: options.StopAt}
	return pass.run(ctx, options.of(e.journal))
}

// RollBack takes back what one step has done in this run. It fails if any of that is still in place.
func (e *Executor) RollBack(ctx context.Context, step string, report func(Update)) error {
	entries := slices.DeleteFunc(e.journal.inPlaceOf(e.run), func(record *entry) bool { return record.Action.Step != step })
	pass := undoPass{executor: e, report: report}
	result, err := pass.run(ctx, entries)
	return errors.Join(result.Err(), err)
}

// Mark is the journal's present end, for RollBackTo.
func (e *Executor) Mark() int { return len(e.journal.Entries) }

// RollBackTo takes back what has been done since a mark, for an admin who may be locked out.
// It fails if any of that is still in place.
func (e *Executor) RollBackTo(ctx context.Context, mark int, report func(Update)) error {
	return e.takeBackUrgently(ctx, newestInPlace(e.journal.Entries[mark:]), report)
}

// undoPass is one attempt to take some entries back.
type undoPass struct {
	executor *Executor
	report   func(Update)
	giveUp   bool
	stopAt   []string
	// urgent restores files even after a command has failed, so that a reboot brings the old settings back.
	urgent bool

	result UndoResult
	stuck  []*entry
	count  int // of all the inverses, for the progress bar
}

func (p *undoPass) run(ctx context.Context, entries []*entry) (_ UndoResult, err error) {
	journal, machine := p.executor.journal, p.executor.machine
	for _, record := range entries {
		p.count += len(record.Inverse)
	}
	// Undo may be what frees a full disk, and is safe to repeat. So only the last save has to succeed.
	defer func() { err = cmp.Or(err, journal.save(machine)) }()
	var stopped error
	for _, record := range entries {
		if record.removesKernel(machine.KernelRelease()) {
			stopped = ErrKernelInUse
			break
		}
		// The rest of its batch is not to be taken for work that was cut off.
		journal.closeBatch(record.Batch)
		if slices.ContainsFunc(p.stuck, func(newer *entry) bool { return p.mustWait(record, newer) }) {
			p.result.Waiting = append(p.result.Waiting, record.Action)
			continue
		}
		record.State = undoing
		_ = journal.save(machine)
		failure := p.takeBack(ctx, record, entries)
		switch {
		case failure == nil:
			record.State = undone
		case ctx.Err() != nil:
			return p.result, ctx.Err()
		case p.giveUp:
			record.State = abandoned
			p.result.GivenUp++
			p.result.Notes = append(p.result.Notes, fmt.Sprintf("Given up, and left to you: %s (%v).", failure.Action.Summary, failure.Cause))
		default:
			record.State = undoFailed
			p.stuck, p.result.Failed = append(p.stuck, record), append(p.result.Failed, failure)
		}
	}
	for _, reload := range systemdReload(machine.View, p.result.Ran) {
		if _, err := p.runOne(ctx, reload); err != nil {
			return p.result, err
		}
	}
	return p.result, stopped
}

// mustWait reports whether an entry has to stay until a newer one, whose inverse has failed, is taken back.
func (p *undoPass) mustWait(record, stuck *entry) bool {
	failed := stuck.Inverse[0]
	switch {
	case len(record.Inverse) == 0:
		return false
	case slices.Contains(p.stopAt, stuck.Action.Step):
		return true
	case failed.Kind == RestoreFile:
		// The file's older versions come later, and so do the commands that make a service read it again.
		reloads := slices.ContainsFunc(record.Inverse, func(a Action) bool { return a.Command != nil })
		return record.Action.Path == failed.Path || record.Batch == stuck.Batch && reloads
	case failed.Command != nil:
		// The next try may need what its step put there before, such as a unit file or the package with the program.
		return record.Action.Step == stuck.Action.Step && !p.urgent
	}
	return false
}

// takeBack runs an entry's inverses. If one fails, the entry keeps only those that are still to do.
func (p *undoPass) takeBack(ctx context.Context, record *entry, all []*entry) *Failure {
	for i, stored := range InStep(record.Action.Step, record.Inverse) {
		rest := stored
		fitted, err := p.executor.fit(ctx, record, stored, all)
		for ; err == nil && len(fitted) > 0; fitted = fitted[1:] {
			var left Action
			if left, err = p.runOne(ctx, fitted[0]); err != nil && fitted[0].Command == stored.Command {
				rest = left
			}
		}
		if err != nil {
			p.executor.Log("failed: " + err.Error())
			// A file's restore is safe to repeat, and stays first in its entry.
			if record.Inverse[0].Kind != RestoreFile {
				record.Inverse = append([]Action{rest}, record.Inverse[i+1:]...)
			}
			return &Failure{Action: stored, Cause: err, Log: p.executor.LogPath}
		}
		p.executor.journal.passOnOriginal(record, stored)
		if heir := p.executor.journal.heirOfCopy(stored, all); heir != nil {
			heir.Inverse = append(heir.Inverse, stored)
		}
	}
	return nil
}

// runOne runs an inverse. On failure it returns the part that is still to do.
func (p *undoPass) runOne(ctx context.Context, action Action) (rest Action, err error) {
	job := p.executor.newJob(action, min(len(p.result.Ran), p.count-1), p.count, p.report)
	rest, err = job.runAsInverse(ctx)
	p.result.Notes = append(p.result.Notes, job.notes...)
	if err == nil {
		p.result.Ran = append(p.result.Ran, action)
	}
	return rest, err
}

// runAsInverse runs the job as part of an undo. On failure it returns the part of the action that is still to do.
func (j *job) runAsInverse(ctx context.Context) (rest Action, err error) {
	rest = j.Action
	if j.Kind != RunCommand || j.Moot != "" {
		return rest, handlerOf(j.Action).run(ctx, j)
	}
	commands := j.Commands()
	for i, command := range commands {
		err := j.command(ctx, command, nil)
		switch {
		case err == nil:
		case alreadyGone(err):
			j.tell(0, "That was gone already.")
		case j.BestEffort && moduleInUse(err):
			j.tell(0, "A module that is in use stays until the next boot.")
		case j.BestEffort && ctx.Err() == nil:
			j.note(fmt.Sprintf("%q did not succeed: %v", j.Summary, err))
		default:
			rest.Command, rest.Then = &commands[i], commands[i+1:]
			return rest, err
		}
	}
	return Action{}, nil
}

func (record *entry) removesKernel(release string) bool {
	return release != "" && slices.ContainsFunc(record.Inverse, func(a Action) bool { return a.NotWhileRunning == release })
}
