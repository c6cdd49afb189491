package bench

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// endless is more readings than a test of all rails ever needs.
const endless = 600

var errAllRead = errors.New("every rail has been read")

// RunTogether measures the bandwidth of all paths at once, and returns each one's median. Only readings that were taken
// while all of them ran count. It hands over the sums so far whenever every path has a new reading.
//
// The paths start one after another. A server stops listening once it has its client, so they can all use the one
// TCP port that the firewall lets through.
func (t Test) RunTogether(parent context.Context, paths []Path, onSums func([]Row)) ([]Row, error) {
	wanted := t.Readings()
	t.Seconds = endless
	ctx, stop := context.WithCancelCause(parent)
	var running sync.WaitGroup
	var lock sync.Mutex
	counted, started := make([][]Row, len(paths)), 0
	for i, path := range paths {
		if t.connectsByCM(path) {
			path.tcpPort += i // the connection manager keeps its port
		}
		firstReading, seen := make(chan struct{}), 0
		onRows := func(rows []Row) {
			lock.Lock()
			defer lock.Unlock()
			seen++
			if seen == 1 {
				started++
				close(firstReading)
				return
			}
			if started < len(paths) || len(rows) == 0 || ctx.Err() != nil {
				return
			}
			before := len(sums(counted))
			counted[i] = append(counted[i], rows[len(rows)-1])
			now := sums(counted)
			if len(now) > before {
				onSums(now)
			}
			if len(now) >= wanted {
				stop(errAllRead)
			}
		}
		running.Go(func() {
			_, err := t.Run(ctx, path, onRows)
			stop(err)
		})
		select {
		case <-firstReading:
		case <-ctx.Done():
		}
	}
	running.Wait()
	stop(nil)
	if cause := context.Cause(ctx); !errors.Is(cause, errAllRead) {
		return nil, cause
	}
	var medians []Row
	for _, rows := range counted {
		medians = append(medians, median(rows))
	}
	return medians, nil
}

// sums adds up the paths' readings, as far as all have one.
func sums(readings [][]Row) []Row {
	total := slices.Clone(slices.MinFunc(readings, func(a, b []Row) int { return len(a) - len(b) }))
	for i := range total {
		gbps := 0.0
		for _, rows := range readings {
			gbps = tidy(gbps + *rows[i].Gbps)
		}
		total[i] = Row{Program: total[i].Program, Bytes: total[i].Bytes, Gbps: &gbps}
	}
	return total
}
