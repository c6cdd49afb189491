package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"rdma-setup/internal/host"
)

// LockPath is the machine's lock. It names its holder.
const LockPath = StateDir + "/lock"

// Update is news from a running action.
type Update struct {
	Doing string
	Done  float64 // of all the actions, from 0 to 1
	Line  string  // for the log; may be empty
}

// Executor runs actions on a machine. Only one is open on a machine at a time.
type Executor struct {
	// LogPath is where this run's commands and their output are kept.
	LogPath string
	// Lend gives the terminal to an action that needs it.
	Lend func(context.Context, *host.Interactive) error
	// Vet has the steps look at each inverse first. It may be nil.
	Vet Vet
	// Refresh is how the last test of the repositories went.
	Refresh Refresh
	// Compiling is how long the Compile actions have taken so far.
	Compiling time.Duration

	machine *host.Machine
	journal *journal
	run     string
	lock    io.Closer
	log     io.WriteCloser
}

// NewRun makes the ID of a run that starts now.
func NewRun() string { return time.Now().Format(RunFormat) }

// Open takes the machine's lock and reads its journal.
func Open(machine *host.Machine) (*Executor, error) { return OpenRun(machine, NewRun()) }

// OpenRun is Open for a run that has its ID already, because it spans several nodes or several walks.
func OpenRun(machine *host.Machine, run string) (*Executor, error) {
	if err := cmp.Or(machine.CheckTrusted(StateDir), machine.CheckTrusted(LockPath), machine.CheckTrusted(LogDir)); err != nil {
		return nil, err
	}
	lock, err := machine.Lock(LockPath)
	if err != nil {
		return nil, err
	}
	e := &Executor{LogPath: logOf(run), machine: machine, run: run, lock: lock}
	if e.journal, err = loadJournal(machine.View); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	e.log, err = machine.Append(e.LogPath)
	if errors.Is(err, syscall.ENOSPC) {
		// Undo must be able to start on a full disk, since it may be what frees it.
		e.log, err = discardedLog{}, nil
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	e.Log(time.Now().Format(time.DateTime) + " " + host.Quote(os.Args) + "\non " + machine.Hostname() + ", kernel " + machine.KernelRelease())
	return e, nil
}

type discardedLog struct{}

func (discardedLog) Write(data []byte) (int, error) { return len(data), nil }
func (discardedLog) Close() error                   { return nil }

func logOf(run string) string { return LogDir + "/" + run + ".log" }

// Inspect reads a machine's journal without its lock, for a preview. The executor must run nothing, and need not be closed.
func Inspect(view *host.View) (*Executor, error) {
	j, err := loadJournal(view)
	return &Executor{machine: &host.Machine{View: view}, journal: j}, err
}

// OpenScratch makes an executor for actions that write only under dir. It needs no root, and keeps no journal.
func OpenScratch(machine *host.Machine, dir string) (*Executor, error) {
	lock, err := machine.Lock(dir + "/lock")
	if err != nil {
		return nil, err
	}
	e := &Executor{LogPath: dir + "/build.log", machine: machine, lock: lock, journal: &journal{inMemory: true}}
	if e.log, err = machine.Append(e.LogPath); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return e, nil
}

// Close releases the machine.
func (e *Executor) Close() error {
	return errors.Join(e.log.Close(), e.lock.Close())
}

// Log adds a line to the run's log. A full disk must not stop a change halfway, so failures are dropped.
func (e *Executor) Log(line string) { _, _ = fmt.Fprintln(e.log, line) }

// Apply runs the actions in order. It stops at the first that fails, and returns a *Failure for it.
func (e *Executor) Apply(ctx context.Context, actions []Action, report func(Update)) error {
	batch := e.Mark()
	for i, action := range actions {
		if err := ctx.Err(); err != nil {
			return err
		}
		if i > 0 {
			action.simulated = nil
		}
		err := e.apply(ctx, batch, e.newJob(action, i, len(actions), report))
		if err != nil && ctx.Err() == nil {
			return &Failure{Action: action, Cause: err, Log: e.LogPath}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Executor) apply(ctx context.Context, batch int, job *job) (err error) {
	if job.Check != nil {
		if err := job.Check(e.machine.View); err != nil {
			return err
		}
	}
	handler := handlerOf(job.Action)
	if job.inverse, err = handler.inverse(ctx, e.machine.View, job.Action); err != nil {
		return err
	}
	record := &entry{
		Run: e.run, Time: time.Now(), State: started,
		Batch: batch, Left: job.count - job.index - 1,
		Action: job.Action, Inverse: job.inverse,
	}
	record.Action.Undo = nil
	if err := record.validate(); err != nil {
		return err
	}
	e.journal.Entries = append(e.journal.Entries, record)
	if err := e.journal.save(e.machine); err != nil {
		e.journal.Entries = e.journal.Entries[:e.Mark()-1]
		return err
	}
	job.tell(0, "")
	record.State = done
	if err = handler.run(ctx, job); err == nil && job.Verify != nil {
		err = job.Verify(e.machine.View)
	}
	if err != nil {
		record.State = failed
		e.Log("failed: " + err.Error())
	} else {
		record.completedNow = true
		job.tell(1, "")
	}
	if job.Kind == Compile {
		e.Compiling += time.Since(record.Time)
	}
	return errors.Join(err, e.journal.save(e.machine))
}
