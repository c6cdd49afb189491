package host

import (
	"sync"
	"time"
)

// sweepLife is long enough for a run, and short enough that a wizard which was left open notices a new cable.
const sweepLife = 5 * time.Minute

// sweeps keeps the answers to a machine's fabric-wide queries, by their command line.
type sweeps struct{ answers sync.Map }

type sweep struct {
	output string
	at     time.Time
}

func (s *sweeps) reuse(command string, ask func() (string, error)) (string, error) {
	if s == nil {
		return ask()
	}
	if kept, ok := s.answers.Load(command); ok {
		if last, _ := kept.(sweep); time.Since(last.at) < sweepLife {
			return last.output, nil
		}
	}
	output, err := ask()
	if err == nil {
		s.answers.Store(command, sweep{output, time.Now()})
	}
	return output, err
}

// WithoutSweeps returns a view of the same machine that answers no fabric-wide query, and calls skipped in its place.
func WithoutSweeps(view *View, skipped func()) *View {
	quiet := *view
	quiet.onSweep = skipped
	return &quiet
}
