package change

import (
	"context"
	"strings"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
)

// headStart is a refresh of the package lists that was started before its turn.
type headStart struct {
	command host.Command
	cancel  func()
	ended   chan struct{}

	// These may be read once it has ended.
	output   []string
	answered bool // by every repository
}

// StartEarly runs a refresh beside the actions that come before it. The refresh must still be applied in its turn,
// and is journalled then. That order is safe, because a refresh has nothing to undo.
func (e *Executor) StartEarly(ctx context.Context, refresh Action) {
	e.dropHeadStart()
	manager, err := pkgmgr.For(e.machine.View)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	early := &headStart{command: *refresh.Command, cancel: cancel, ended: make(chan struct{})}
	e.early = early
	e.Log("\n" + time.Now().Format(time.DateTime) + " Started early: " + early.command.String())
	go func() {
		defer close(early.ended)
		if len(e.machine.Processes(manager.Rivals()...)) > 0 {
			return
		}
		err := e.machine.Run(ctx, early.command, func(line string) { early.output = append(early.output, line) })
		unreachable, _ := manager.Unreachable(strings.Join(early.output, "\n"), err != nil)
		early.answered = err == nil && len(unreachable) == 0
	}()
}

// doneEarly waits for a head start, and reports whether it has done the job's work. One that failed does not count,
// since a driver that was being loaded meanwhile may have taken a link down.
func (j *job) doneEarly(ctx context.Context) bool {
	early := j.executor.early
	defer j.executor.dropHeadStart()
	if early == nil || early.command.String() != j.Command.String() {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-early.ended:
	}
	if early.answered {
		j.tell(0, "$ "+early.command.String())
		for _, line := range early.output {
			j.tell(0, line)
		}
	}
	return early.answered
}

func (e *Executor) dropHeadStart() {
	if e.early != nil {
		e.early.cancel()
		<-e.early.ended
		e.early = nil
	}
}
