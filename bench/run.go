package bench

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"rdma-setup/internal/host"
)

const (
	attempts     = 4
	silenceLimit = 60 * time.Second
)

var (
	errEnough = errors.New("enough samples")
	errSilent = errors.New("perftest has printed nothing for a minute")
)

// Result is one finished test.
type Result struct {
	Rows   []Row
	Output string // all that the client printed
}

// Run measures over the path. It hands over the rows so far whenever there is a new one.
// Neither end outlives it, even if this program is killed.
func (t Test) Run(ctx context.Context, path Path, onRows func([]Row)) (Result, error) {
	for attempt := 1; ; attempt++ {
		result, serverOutput, err := t.attempt(ctx, path, onRows)
		if err == nil || ctx.Err() != nil {
			return result, ctx.Err()
		}
		if attempt == attempts || !passing(result.Output+serverOutput) {
			return result, explain(t, path, result.Output, serverOutput, err)
		}
	}
}

// passing reports whether a failure says nothing about the fabric. perftest's clock calibration fails on a busy
// machine, and its server announces itself a moment before it listens.
func passing(output string) bool {
	return slices.ContainsFunc([]string{"Correlation coefficient", "Couldn't connect to", "Unexpected CM event"},
		func(sign string) bool { return strings.Contains(output, sign) })
}

func (t Test) attempt(ctx context.Context, path Path, onRows func([]Row)) (result Result, serverOutput string, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	silence := time.AfterFunc(silenceLimit, func() { stop(errSilent) })
	defer silence.Stop()
	serverArgs, clientArgs := t.Commands(path)

	// The server takes one connection only, so it cannot be probed: its banner is the sign.
	listening, serverEnded := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(listening) })
	var serverErr error
	go func() {
		defer close(serverEnded)
		serverErr = path.Server.Programs.Run(ctx, lineBuffered(serverArgs), func(line string) {
			if serverOutput += line + "\n"; strings.Contains(line, "Waiting for client") {
				announce()
			}
		})
	}()
	select {
	case <-listening:
	case <-serverEnded:
	}
	select {
	case <-listening:
	default:
		return result, serverOutput, errors.Join(serverErr, context.Cause(ctx), errors.New("the server did not start"))
	}

	var reader table
	err = path.Client.Programs.Run(ctx, lineBuffered(clientArgs), func(line string) {
		silence.Reset(silenceLimit)
		result.Output += line + "\n"
		if row, ok := reader.read(line); ok && ctx.Err() == nil {
			result.Rows = append(result.Rows, row)
			if onRows(result.Rows); len(result.Rows) == t.Samples {
				stop(errEnough)
			}
		}
	})
	cause := context.Cause(ctx)
	stop(nil)
	<-serverEnded
	switch {
	case errors.Is(cause, errEnough):
		err = nil
	case cause != nil:
		err = cause
	}
	if err == nil && !slices.ContainsFunc(result.Rows, movedData) {
		err = errors.New("perftest ended without moving any data")
	}
	return result, serverOutput, err
}

func movedData(row Row) bool { return row.Iterations > 0 }

// lineBuffered keeps perftest from holding its output back until it exits, as it does on a pipe.
func lineBuffered(args []string) host.Command {
	return host.Leash(append([]string{"stdbuf", "-oL"}, args...))
}
