package benchmark

import (
	"context"
	"errors"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/step"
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
	Rails    []bench.RailResult
	// TogetherGbps is the sum of the rails while all ran at once.
	TogetherGbps float64
	// Failure says which rails carried nothing, where others did.
	Failure *check.Finding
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

// Setting says where a measurement is made, and in front of whom.
type Setting struct {
	Machine  *step.Machine
	Front    step.Front
	Attended bool
	// SurveyOf, which may be nil, reads a machine with the roles that the admin has given its ports.
	SurveyOf func(view *step.View) *hw.Survey
}

// Run measures outside the wizard, and shows the result.
func Run(ctx context.Context, setting Setting, m Measurement) (Measured, error) {
	view := host.Confine(setting.Machine.View, peers.Queries, nil)
	frame := step.NewFrame(view)
	proof := &step.Proof{
		Look:    &step.Look{View: view, Attended: setting.Attended, SurveyOf: setting.SurveyOf},
		Machine: setting.Machine,
		Front:   setting.Front,
		Screen: func(kind step.Kind, report step.Report) step.Screen {
			screen := report.Screen(frame, kind)
			screen.Explain, screen.Last = assets.Explanation("benchmark"), report.Summary != nil
			return screen
		},
	}
	s := &session{Measurement: m, proof: proof, finishLabel: "Finish"}
	defer s.close()
	report, err := s.measure(ctx)
	if err == nil && setting.Attended {
		err = s.explore(ctx, report)
	} else if err == nil {
		_, err = setting.Front.Ask(ctx, proof.Screen(step.Findings, report))
	}
	if errors.Is(err, step.ErrQuit) {
		err = nil
	}
	return s.measured, err
}
