package change

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
)

// Interruption is work that a kill, a lost connection, a full disk or a power cut left half done.
type Interruption struct {
	Doing string
	// Actions bring the machine to a state from which planning again is sound. Undo needs none of them.
	Actions []Action

	packages *entry   // whose package manager was cut off
	loose    []*entry // to take back, newest first
}

// Interrupted looks at the journal's end, and returns nil if the last run left nothing half done.
//
// The journal cannot replay a plan, and a new plan may take a half-made change for a whole one: a file that is
// written, say, for a service that has read it. So the unfinished batch is taken back, as far as its last
// install or build. Those are costly, and every plan checks for them by themselves.
func (e *Executor) Interrupted() *Interruption {
	inPlace := e.journal.inPlace()
	if len(inPlace) == 0 {
		return nil
	}
	last := inPlace[0]
	found := &Interruption{Doing: last.Action.Summary}
	if i := slices.IndexFunc(inPlace, func(record *entry) bool { return record.State == undoing }); i >= 0 {
		last = inPlace[i]
		found.loose, found.Doing = []*entry{last}, "Take back: "+last.Action.Summary
	} else if unconfirmed := e.journal.unconfirmed(); unconfirmed != nil {
		found.loose, found.Doing = unconfirmed, "Confirm the change to the network"
	} else if last.State == started || last.State == done && last.Left > 0 {
		found.loose = sinceMilestone(inPlace)
	}
	manager, err := pkgmgr.From(e.machine.View, last.Action.Offline)
	if err == nil && last.changesPackages() && (last.State == started || last.State != done && manager.CutOff(e.machine.View)) {
		found.packages = last
		found.Actions = []Action{finishing(manager, e.machine.View, last)}
	}
	for _, record := range found.loose {
		found.Actions = append(found.Actions, record.Inverse...)
	}
	if found.packages == nil && found.loose == nil {
		return nil
	}
	return found
}

// sinceMilestone lists the newest entries, as far back as their batch's last install or build.
func sinceMilestone(inPlace []*entry) []*entry {
	var entries []*entry
	for _, record := range inPlace {
		if record.Batch != inPlace[0].Batch || record.isMilestone() {
			break
		}
		entries = append(entries, record)
	}
	return entries
}

func (record *entry) beingUndone() bool { return record.State == undoing || record.State == undoFailed }

func (record *entry) changesPackages() bool {
	return record.Action.Kind == InstallPackages || record.Action.Kind == RunInstaller
}

func (record *entry) isMilestone() bool {
	kind := record.Action.Kind
	costly := kind == Compile || kind == InstallTree || kind == RefreshPackages
	return record.changesPackages() || record.Action.Resumable || record.State == done && costly
}

// finishing completes a package manager's work. An install that was being undone is not completed.
func finishing(manager pkgmgr.Manager, view *host.View, record *entry) Action {
	var names []string
	if !record.beingUndone() {
		names = record.Action.Packages
	}
	action := Run("Have the package manager finish what it was doing", "true")
	if commands := manager.Finish(view, names); len(commands) > 0 {
		action.Command, action.Then = &commands[0], commands[1:]
	}
	return action
}

// Recover runs an interruption's actions.
func (e *Executor) Recover(ctx context.Context, found *Interruption, report func(Update)) error {
	if found.packages != nil {
		if err := e.finishPackages(ctx, found.packages, e.newJob(found.Actions[0], 0, len(found.Actions), report)); err != nil {
			return err
		}
	}
	if found.packages != nil {
		e.journal.closeBatch(found.packages.Batch)
	}
	pass := undoPass{executor: e, report: report}
	result, err := pass.run(ctx, found.loose)
	return errors.Join(result.Err(), err)
}

func (e *Executor) finishPackages(ctx context.Context, record *entry, job *job) (err error) {
	manager, err := pkgmgr.For(e.machine.View)
	if err != nil {
		return err
	}
	// After a kill, the package manager that we started may well be running still.
	if err := job.awaitRivals(ctx, manager); err != nil {
		return err
	}
	removal := &record.Inverse[0]
	// The earlier commands only clear the way, and may fail on what the last one mends.
	for _, command := range job.Commands() {
		err = job.command(ctx, command, manager.Progress(len(removal.Packages)))
	}
	if err == nil && !record.beingUndone() {
		record.State = done
		recordSettings(e.machine.View, manager.Installed(ctx, e.machine.View), removal)
	}
	return err
}
