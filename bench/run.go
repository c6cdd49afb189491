package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// connectionTries is how often a test is started whose connection stalls.
const connectionTries = 3

// Result is one finished test.
type Result struct {
	Test
	Table
	Output string // the commands, and all that the client printed
}

// Headline is the row that stands for the test: the median reading, or the best size of a sweep.
func (r Result) Headline() Row {
	switch {
	case !r.Sweep:
		return median(r.Rows)
	case r.Latency:
		return r.Rows[0]
	}
	return slices.MaxFunc(r.Rows, func(a, b Row) int { return cmp.Compare(*a.Gbps, *b.Gbps) })
}

// Stalls words how often a test that gives a reading each second moved nothing, or returns "" if it never stood still.
func (r Result) Stalls() string {
	zeros := 0
	for _, row := range r.Rows {
		if r.Readings() > 0 && row.Gbps != nil && *row.Gbps == 0 {
			zeros++
		}
	}
	if zeros == 0 {
		return ""
	}
	return fmt.Sprintf("nothing moved in %d of %d readings", zeros, len(r.Rows))
}

// Run measures over the path. It hands over the rows so far whenever there is a new one.
// Neither end outlives it, even if this program is killed.
func (t Test) Run(ctx context.Context, path Path, onRows func([]Row)) (Result, error) {
	if err := t.checkAble(ctx, path); err != nil {
		return Result{Test: t}, err
	}
	result, err := t.persist(ctx, path, onRows)
	// One failed calibration should not cost a whole sweep.
	for _, size := range result.Untimed {
		if !t.Sweep || err != nil {
			break
		}
		single := t
		single.Sweep, single.Size, single.Iterations = false, size, result.Rows[0].Iterations
		var again Result
		again, err = single.persist(ctx, path, func([]Row) {})
		result.Rows, result.Output = append(result.Rows, again.Rows...), result.Output+again.Output
		slices.SortStableFunc(result.Rows, func(a, b Row) int { return a.Bytes - b.Bytes })
		onRows(result.Rows)
	}
	return result, err
}

// persist tries again after a failure that says nothing about the fabric.
func (t Test) persist(ctx context.Context, path Path, onRows func([]Row)) (Result, error) {
	var kept strings.Builder
	for tries := 1; ; tries++ {
		a := &attempt{Test: t, path: path, onRows: onRows, table: Table{program: t.Program(), cycles: t.Cycles}}
		err := a.run(ctx)
		server, client := t.Commands(path)
		kept.WriteString(path.Server.Name + "$ " + host.Quote(server) + "\n" + path.Client.Name + "$ " + host.Quote(client) + "\n" +
			a.clientOutput.String())
		if err != nil || t.Operation == Raw {
			kept.WriteString("\nThe server printed:\n" + a.serverOutput.String())
		}
		result := Result{Test: t, Table: a.table, Output: kept.String()}
		for i := range result.Rows {
			result.Rows[i].Program = t.Program()
		}
		if err == nil || ctx.Err() != nil {
			return result, ctx.Err()
		}
		if a.missedFirstMessage(err) && tries < connectionTries {
			continue
		}
		if a.canTunnel(err) {
			if stop, err := path.Server.Tunnel(ctx, path.tcpPort); err == nil {
				defer stop()
				path.handshake = loopback
				continue
			}
		}
		failure := a.diagnose(err)
		if known, _ := match(failure.Observed); tries >= known.Tries {
			return result, failure
		}
	}
}
