package steps

import (
	"context"
	"errors"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
)

// Measurement says what to measure, and between which ends. The zero value is the quick test of this node against itself.
type Measurement struct {
	Peer string
	// Typed means that somebody starts the peer's server by hand, in place of ssh.
	Typed              bool
	Device, PeerDevice string
	Port, PeerPort     int
	Tests              []string
	bench.Options
	// Compare measures send, write and read, and TCP adds ordinary networking.
	Compare, TCP bool
}

// Measured is what came of a measurement.
type Measured struct {
	Rows     []bench.Row
	Verdict  *bench.Verdict
	TCP      *bench.TCP
	Skipped  []*check.Finding // the tests that the device cannot do
	Commands []string
	Loopback bool
	Kept     string // the file with perftest's own output
}

// tests lists what to run. The operation is the one to use when none is named.
func (m Measurement) tests(operation string) ([]bench.Test, error) {
	tests, err := bench.Named(m.Tests)
	switch {
	case err != nil:
		return nil, err
	case m.Compare && len(tests) > 0:
		return nil, errors.New("--compare chooses its own tests, so it cannot go with --test")
	case m.Compare:
		tests = bench.Pair(bench.Write, bench.Read, bench.Send)
	case len(tests) > 0:
	case m.Multicast || m.RxDepth > 0:
		tests = bench.Pair(bench.Send)
	case m.Sweep:
		tests = bench.Pair(operation)[:1]
	default:
		tests = bench.Pair(operation)
	}
	return bench.With(tests, m.Options)
}

// Check refuses a measurement that perftest would.
func (m Measurement) Check() error {
	_, err := m.tests(bench.Write)
	switch {
	case m.Typed && m.Peer == "":
		return errors.New("--no-ssh needs the peer's name or address")
	case err == nil && m.Peer != "":
		return host.CheckPeerName(m.Peer)
	}
	return err
}

// Bench measures, and shows the result. Of the setup it uses the machine, the front and whether somebody attends it.
func Bench(ctx context.Context, setup Setup, m Measurement) (Measured, error) {
	remembered, _ := recall(setup.Machine.View) // without it, a bare peer gets the recommended answers
	setup.Answers = remembered.Answers
	s := &session{Measurement: m, setup: setup, finish: "Finish", screen: func(kind Kind, r report) Screen {
		screen := r.onto(Screen{Frame: frameOf(setup.Machine.View), Kind: kind})
		screen.Explain, screen.Last = assets.Explanation("benchmark"), r.works != nil
		return screen
	}}
	defer s.close()
	r, err := s.measure(ctx)
	if err == nil && setup.Attended {
		err = s.explore(ctx, r)
	} else if err == nil {
		_, err = setup.Front.Ask(ctx, s.screen(Findings, r))
	}
	if errors.Is(err, ErrQuit) {
		err = nil
	}
	return s.measured, err
}
