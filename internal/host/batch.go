package host

import (
	"context"
	"sync"
)

// batch holds the queries that one piece of work has asked, with the answers so far.
type batch struct {
	answers map[string]answer
	// wanted are the queries without an answer, and sweep is the first such that loads the whole fabric.
	wanted, sweep map[string]query
}

type answer struct {
	output string
	err    error
}

type query func() (string, error)

// SideBySide runs some work so that its queries take about as long as the slowest, and not as long as all in turn.
// The work must only read, and from one goroutine, since it is repeated. A query that has not run yet is unknown to it;
// those are then run together, and the work starts again, until it has asked nothing new.
func SideBySide(ctx context.Context, view *View, work func(*View)) {
	batched := *view
	batched.batch = &batch{answers: map[string]answer{}}
	for b := batched.batch; ; {
		b.wanted, b.sweep = map[string]query{}, map[string]query{}
		work(&batched)
		// A sweep waits until all other answers have shown that it is needed.
		if len(b.wanted) == 0 {
			b.wanted = b.sweep
		}
		if len(b.wanted) == 0 || ctx.Err() != nil {
			return
		}
		b.askWanted()
	}
}

func (b *batch) askWanted() {
	const atOnce = 32
	var running sync.WaitGroup
	var noting sync.Mutex
	places := make(chan struct{}, atOnce)
	for line, ask := range b.wanted {
		places <- struct{}{}
		running.Go(func() {
			output, err := ask()
			<-places
			noting.Lock()
			defer noting.Unlock()
			b.answers[line] = answer{output, err}
		})
	}
	running.Wait()
}

func (b *batch) lookUp(line string, ask query, isSweep bool) (string, error) {
	if known, has := b.answers[line]; has {
		return known.output, known.err
	}
	if !isSweep {
		b.wanted[line] = ask
	} else if len(b.sweep) == 0 {
		b.sweep[line] = ask
	}
	return "", ErrUnknown
}
