package change

import (
	"context"
	"errors"
	"os"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
)

// The guard is a service that takes back a change to the network unless it is confirmed. It does not depend on the
// wizard, which may be killed along with the connection. The journal alone says whether it is armed.
const (
	guardStep    = "guard"
	guardService = "rdma-setup-guard"
	// A hardened system runs nothing from /var, and "go run" deletes its own program.
	guardProgram = "/usr/local/sbin/" + guardService
	// guardLength is the number of actions that arm it.
	guardLength = 3
)

// PlanGuard arms the guard for the batch that these actions become part of. It plans nothing without a service manager.
func PlanGuard(view *host.View) []Action {
	const arm, disarm = "Arm the guard, which takes the change back even if this program is killed", "Disarm the guard"
	fields := map[string]any{"Program": guardProgram, "Wizard": os.Getpid()}
	describe := Action{Kind: WriteFile, Summary: "Describe the guard to the service manager"}
	start := AtBoot{Name: guardService}.Enable(view, arm, disarm)
	// The guard is never stopped, since it may be the one that is taking this back. It ends by itself.
	switch {
	case view.HasSystemd():
		describe.Path, describe.Content = unitDir+guardService+".service", assets.Render("guard.service", fields)
		start = start.AndThen("systemctl", "restart", guardService)
	case view.HasOpenRC():
		describe.Path, describe.Content, describe.Mode = "/etc/init.d/"+guardService, assets.Render("guard.openrc", fields), 0o755
		start = start.AndThen("rc-service", guardService, "start").UndoneBy(start.Undo[0].AndThen("rc-service", guardService, "zap"))
	default:
		return nil
	}
	copySelf := Run("Copy this program as a guard, until you have confirmed", "install", "-D", "-m", "755", host.SelfPath(), guardProgram).
		UndoneBy(Run("Delete "+guardProgram, "rm", "-f", guardProgram))
	return InStep(guardStep, []Action{copySelf, describe, start})
}

// GuardLast orders actions for a review, in which the change itself should be read before its safeguard.
func GuardLast(actions []Action) []Action {
	isGuard := func(a Action) bool { return a.Step == guardStep }
	i := slices.IndexFunc(actions, isGuard)
	if i < 0 {
		return actions
	}
	guard := slices.Clone(actions[i : i+guardLength])
	guard[0].Details = []string{"This and the next two are done first."}
	return append(slices.DeleteFunc(slices.Clone(actions), isGuard), guard...)
}

// guardEntries lists the changes that armed the guard and have not been taken back, newest first.
func (j *journal) guardEntries() []*entry {
	return slices.DeleteFunc(j.inPlace(), func(record *entry) bool { return record.Action.Step != guardStep })
}

// unconfirmed lists the batch for which the guard is armed, newest first, or returns nil.
func (j *journal) unconfirmed() []*entry {
	guard := j.guardEntries()
	if len(guard) < guardLength || guard[0].State != done && guard[0].State != started || guard[0].Batch != guard[guardLength-1].Batch {
		return nil
	}
	return slices.DeleteFunc(j.inPlace(), func(record *entry) bool { return record.Batch != guard[0].Batch })
}

// GuardIsArmed reads the journal without taking the machine's lock.
func GuardIsArmed(view *host.View) (bool, error) {
	j, err := loadJournal(view)
	return err == nil && j.unconfirmed() != nil, err
}

// Disarm removes the guard, and so keeps the change.
func (e *Executor) Disarm(ctx context.Context) error {
	return e.takeBackUrgently(ctx, e.journal.guardEntries(), func(Update) {})
}

// TakeBackUnconfirmed is the guard's work. It removes the guard as well.
func (e *Executor) TakeBackUnconfirmed(ctx context.Context, report func(Update)) error {
	return e.takeBackUrgently(ctx, e.journal.unconfirmed(), report)
}

func (e *Executor) takeBackUrgently(ctx context.Context, entries []*entry, report func(Update)) error {
	pass := undoPass{executor: e, report: report, urgent: true}
	result, err := pass.run(ctx, entries)
	return errors.Join(result.Err(), err)
}
