package change

import (
	"context"
	"slices"

	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/pkgmgr"
)

// Interruption is work that a kill, a lost connection, a full disk or a power cut left half done.
type Interruption struct {
	Step  string
	Doing string
	// Actions bring the machine to a state from which planning again, or undo, is sound.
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
	standing := e.journal.standing()
	if len(standing) == 0 {
		return nil
	}
	last, found := standing[0], &Interruption{Step: standing[0].Action.Step, Doing: standing[0].Action.Summary}
	manager, err := pkgmgr.From(e.machine.View, last.Action.Offline)
	if i := slices.IndexFunc(standing, func(record *entry) bool { return record.State == undoing }); i >= 0 {
		found.loose, found.Doing = standing[i:i+1], "Take back: "+standing[i].Action.Summary
		last = standing[i]
	} else if last.State == started || last.State == done && last.Left > 0 {
		for _, record := range standing {
			if record.Batch != last.Batch || record.isMilestone() {
				break
			}
			found.loose = append(found.loose, record)
		}
	}
	if err == nil && last.changesPackages() && (last.State == started || last.State != done && manager.CutOff(e.machine.View)) {
		found.packages = last
		found.Actions = []Action{finishing(manager, last)}
	}
	for _, record := range found.loose {
		found.Actions = append(found.Actions, record.Inverse...)
	}
	if found.packages == nil && found.loose == nil {
		return nil
	}
	return found
}

func (record *entry) changesPackages() bool {
	return record.Action.Kind == InstallPackages || record.Action.Kind == RunInstaller
}

func (record *entry) isMilestone() bool {
	kind := record.Action.Kind
	return record.changesPackages() || record.Action.Resumable || record.State == done && (kind == Compile || kind == InstallTree || kind == RefreshPackages)
}

// finishing completes a package manager's work. Even to undo an install it must first be whole.
func finishing(manager pkgmgr.Manager, record *entry) Action {
	var names []string
	if record.State != undoing {
		names = record.Action.Packages
	}
	action := Action{Kind: RunCommand, Summary: "Have the package manager finish what it was doing", Command: &host.Command{Args: []string{"true"}}}
	if commands := manager.Finish(names); len(commands) > 0 {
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
	_, _, err := e.undo(ctx, found.loose, report)
	if standing := e.journal.standing(); err == nil && len(standing) > 0 {
		standing[0].Left = 0
		err = e.journal.save(e.machine)
	}
	return err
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
	if err == nil && record.State != undoing {
		record.State = done
		recordSettings(e.machine.View, manager.Installed(ctx, e.machine.View), removal)
	}
	return err
}
