package change

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"rdma-setup/internal/host"
)

// job is one action on its way.
type job struct {
	Action
	inverse  []Action
	executor *Executor
	machine  *host.Machine
	notes    []string

	telling      sync.Mutex // a watcher reports beside the command's own output
	reached      float64
	index, count int
	report       func(Update)
}

func (e *Executor) newJob(action Action, index, count int, report func(Update)) *job {
	j := &job{Action: action, executor: e, machine: e.machine, index: index, count: count, report: report}
	e.Log("\n" + time.Now().Format(time.DateTime) + " " + action.Summary)
	j.tell(0, "")
	return j
}

// tell passes on how far the job is, and a line for the log. A watched job is long, and has the bar to itself.
func (j *job) tell(done float64, line string) {
	j.telling.Lock()
	defer j.telling.Unlock()
	if line != "" {
		j.executor.Log(line)
	}
	j.reached = max(j.reached, done)
	update := Update{Doing: j.Summary, Done: j.reached, Line: line}
	if j.Watch == nil {
		update.Done = (float64(j.index) + j.reached) / float64(j.count)
	}
	j.report(update)
}

func (j *job) note(notes ...string) {
	for _, note := range notes {
		j.notes = append(j.notes, note)
		j.tell(0, note)
	}
}

// command runs a program. Where progress is given, it reads from each line how far the program is.
func (j *job) command(ctx context.Context, command host.Command, progress func(string) float64) error {
	j.tell(0, "$ "+command.String())
	if j.Terminal {
		return j.executor.Lend(ctx, host.OnTerminal(command))
	}
	if j.Watch != nil {
		defer j.watch()()
	}
	err := j.machine.Run(ctx, command, func(line string) {
		done := 0.0
		if progress != nil {
			// A package manager has scripts and triggers to run after the last line that counts.
			done = 0.9 * progress(line)
		}
		j.tell(done, line)
	})
	if exit, ok := errors.AsType[*host.ExitError](err); ok && slices.Contains(command.Harmless, exit.Status) {
		return nil
	}
	return err
}

func (j *job) watch() (stop func()) {
	var watcher sync.WaitGroup
	stopped := make(chan struct{})
	watcher.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(2 * time.Second):
				j.tell(j.Watch(j.machine.View), "")
			}
		}
	})
	return func() {
		close(stopped)
		watcher.Wait()
	}
}

// withOwnLog copies a failed command's own log into ours, since taking the action back may delete it,
// and lets the first error there speak for the failure.
func (j *job) withOwnLog(err error) error {
	if exit, ok := errors.AsType[*host.ExitError](err); ok && j.OwnLog != "" {
		log := j.machine.Text(j.OwnLog)
		j.executor.Log(log)
		exit.Output = log + "\n" + exit.Output
	}
	return err
}
