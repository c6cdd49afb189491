package cluster

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"rdma-setup/internal/host"
)

// hub is the leader's side of a relay.
type hub struct {
	orders *io.PipeWriter
	closed chan error

	mutex   sync.Mutex
	heard   map[string]time.Time
	jobs    map[int]*relayJob
	lastJob int
}

type relayJob struct {
	onLine func(string)
	ended  chan int
}

// openRelay must be followed by close. Until then, the fleet's record of troubles belongs to the relay.
func (f *Fleet) openRelay(ctx context.Context, nodes []string) *hub {
	reader, writer := io.Pipe()
	h := &hub{orders: writer, closed: make(chan error, 1), heard: map[string]time.Time{}, jobs: map[int]*relayJob{}}
	for _, node := range nodes {
		h.heard[node] = time.Now()
	}
	go func() {
		_, err := f.attempt(ctx, call{request: request{Task: taskRelay}, nodes: nodes, orders: reader, onMessage: h.take}, map[string]reply{})
		_ = reader.Close()
		h.mutex.Lock()
		clear(h.heard) // so that every wait ends
		h.mutex.Unlock()
		h.closed <- err
	}()
	return h
}

func (h *hub) close() error {
	_ = h.orders.Close()
	return <-h.closed
}

func (h *hub) take(node string, m message) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	// A node that was given up stays so, since its pairs have been left out.
	if time.Since(h.heard[node]) <= silenceLimit {
		h.heard[node] = time.Now()
	}
	if m.Relayed == nil || h.jobs[m.Relayed.Job] == nil {
		return
	}
	job := h.jobs[m.Relayed.Job]
	for _, line := range m.Relayed.Lines {
		job.onLine(line)
	}
	if m.Relayed.Ended {
		job.ended <- m.Relayed.Status
		delete(h.jobs, m.Relayed.Job)
	}
}

func (h *hub) lost(node string) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return time.Since(h.heard[node]) > silenceLimit
}

// relayedNode runs programs on one node of a relay.
type relayedNode struct {
	*hub
	name, id string
}

// errLost reads as ssh's own failure would.
var errLost = &host.ExitError{Program: "ssh", Status: 255, Output: "the node has stopped answering"}

func (n relayedNode) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	job := &relayJob{onLine: onLine, ended: make(chan int, 1)}
	n.mutex.Lock()
	n.lastJob++
	number := n.lastJob
	n.jobs[number] = job
	n.mutex.Unlock()
	defer func() {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		delete(n.jobs, number)
	}()
	if _, err := io.WriteString(n.orders, encode(order{n.id, number, command.Args, command.EndsWithCaller})); err != nil {
		return cmp.Or[error](ctx.Err(), errLost)
	}
	// After a cancel it still waits for the end, so that the next test finds the port free.
	for cancelled := ctx.Done(); !n.lost(n.name); {
		select {
		case <-cancelled:
			if _, err := io.WriteString(n.orders, encode(order{To: n.id, Job: number})); err != nil {
				return ctx.Err()
			}
			cancelled = nil
		case status := <-job.ended:
			if ctx.Err() != nil || status == 0 {
				return ctx.Err()
			}
			return &host.ExitError{Program: command.Args[0], Status: status}
		case <-time.After(time.Second):
		}
	}
	return errLost
}
