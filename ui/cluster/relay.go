package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"rdma-setup/internal/host"
)

// A relay keeps one clush open to all nodes, and has their agents run programs. So the nodes need no ssh
// between them, and a pair is measured by the same code as two single machines are.

// relay runs orders until the input ends, and leaves nothing running.
func (a *agent) relay(parent context.Context) {
	ctx, stopAll := context.WithCancel(parent)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stopAll()
	self, stops := bootID(a.machine.View), map[int]func(){}
	for next := (order{}); a.receive(&next); next = (order{}) {
		o := next
		switch {
		case o.To != self:
		case o.Args != nil:
			jobCtx, stop := context.WithCancel(ctx)
			stops[o.Job] = stop
			jobs.Go(func() { a.runOrder(jobCtx, o) })
		case stops[o.Job] != nil:
			stops[o.Job]()
			delete(stops, o.Job)
		}
	}
}

// runOrder sends lines in bundles, a moment apart: clush handles each line by itself, and perftest lists thousands.
func (a *agent) runOrder(ctx context.Context, o order) {
	const moment, mostLines = 50 * time.Millisecond, 200
	var bundling sync.Mutex
	bundle := relayed{Job: o.Job}
	flush := func() {
		a.send(message{Relayed: new(bundle)})
		bundle.Lines = nil
	}
	timer := time.AfterFunc(time.Hour, func() {
		bundling.Lock()
		defer bundling.Unlock()
		if len(bundle.Lines) > 0 {
			flush()
		}
	})
	defer timer.Stop()
	err := a.machine.Run(ctx, host.Command{Args: o.Args, EndsWithCaller: o.EndsWithCaller}, func(line string) {
		bundling.Lock()
		defer bundling.Unlock()
		bundle.Lines = append(bundle.Lines, line)
		if len(bundle.Lines) == mostLines {
			flush()
		}
		timer.Reset(moment)
	})
	bundling.Lock()
	defer bundling.Unlock()
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		bundle.Status = exit.Status
	} else if err != nil {
		bundle.Status = 127
	}
	bundle.Ended = true
	flush()
}
