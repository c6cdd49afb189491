package benchmark

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// session is a connection to a peer, and the tests that are run over it.
type session struct {
	Measurement
	proof *step.Proof
	// finishLabel is on the button that leaves the result.
	finishLabel string

	peer        *host.Peer
	here, there bench.Node
	pairing     bench.Pairing
	path        bench.Path // of the rail that is being measured
	measured    Measured
}

func (s *session) close() {
	if s.peer != nil {
		_ = s.peer.Close() // only an empty folder in /tmp is at stake
	}
}

func (s *session) route() string {
	if s.path.Loopback() {
		return "from " + s.here.Name + " to itself"
	}
	return "from " + s.here.Name + " to " + s.there.Name
}

// measure runs the tests, keeps and judges their results, and words them.
func (s *session) measure(ctx context.Context) (step.Report, error) {
	if err := s.connect(ctx); err != nil {
		return step.Report{}, err
	}
	tests, err := s.tests(s.path.Operation())
	if err != nil {
		return step.Report{}, err
	}
	s.measured = Measured{Loopback: s.path.Loopback()}
	if s.measuresEveryRail() {
		return s.measureRails(ctx, tests)
	}
	var output strings.Builder
	outcome := bench.Rail{Path: s.path}.Result()
	results, err := s.measureRail(ctx, tests, &outcome, &output)
	s.measured.Kept = keepOutput(s.proof.Machine, output.String())
	if err != nil {
		return step.Report{}, err
	}
	s.measured.Rails, s.measured.Verdict = []bench.RailResult{outcome}, outcome.Verdict
	r := describeResults(results, s.path, s.route())
	s.addJudgement(&r, results, compareWithBaselines(s.proof.Machine, s.path, results))
	return r, nil
}

// runAll passes over a test that the device cannot do, unless it can do none.
func (s *session) runAll(ctx context.Context, tests []bench.Test) (results []bench.Result, output string, err error) {
	for _, test := range tests {
		result, err := s.run(ctx, test, results)
		output += result.Output + "\n"
		if finding, ok := errors.AsType[*check.Finding](err); ok && bench.Unsupported(err) {
			s.measured.Skipped = append(s.measured.Skipped, finding)
			continue
		}
		if err != nil {
			return nil, output, withEarlierResults(err, results)
		}
		results = append(results, result)
		if test.Sweep {
			s.measured.Rows = append(s.measured.Rows, result.Rows...)
		} else {
			s.measured.Rows = append(s.measured.Rows, result.Headline())
		}
		s.noteCommands(test.Commands(s.path))
	}
	if len(results) == 0 {
		return nil, output, s.measured.Skipped[0]
	}
	if s.TCP {
		s.proof.ShowWork("Measuring ordinary TCP "+s.route()+", with qperf", -1)
		tcp, err := bench.MeasureTCP(ctx, s.path)
		s.noteCommands(bench.TCPCommands(s.path))
		s.measured.TCP = &tcp
		return results, output + tcp.Output, err
	}
	return results, output, nil
}

// withEarlierResults has a test's failure say what was measured before it, which shows that the fabric does carry data.
func withEarlierResults(err error, earlier []bench.Result) error {
	finding, ok := errors.AsType[*check.Finding](err)
	if !ok || len(earlier) == 0 {
		return err
	}
	var figures []string
	for _, result := range earlier {
		figures = append(figures, result.Title()+" was "+text.Measured(result.Headline().Figure()))
	}
	longer := *finding
	longer.Observed = text.Sentence(finding.Observed) + " Before that, " + text.List(figures, "and") + "."
	return &longer
}

func (s *session) noteCommands(server, client []string) {
	s.measured.Commands = append(s.measured.Commands, host.Quote(server), host.Quote(client))
}

// run runs one test under a live chart. Beside a test that shows nothing until it ends, the last chart stays.
func (s *session) run(ctx context.Context, test bench.Test, earlier []bench.Result) (bench.Result, error) {
	server, client := test.Commands(s.path)
	show := func(rows []bench.Row) {
		live := liveReport(test, rows, test.Ceiling(s.path))
		if len(live.Charts) == 0 && len(earlier) > 0 {
			live.Charts = chartsOf(earlier[len(earlier)-1:], s.path)
		}
		live.Lead = fmt.Sprintf("Measuring %s %s.", test.Title(), s.route())
		if len(s.pairing.Rails) > 1 {
			live.Lead = fmt.Sprintf("Measuring %s on %s, %s.", test.Title(), s.path.Client.Port.Name(), s.route())
		}
		live.Notes = []string{s.there.Name + ": " + host.Quote(server), s.here.Name + ": " + host.Quote(client)}
		s.proof.Front.Show(withProgress(s.proof.Screen(step.LiveChart, live), test, rows, s.proof.Cancel))
	}
	show(nil)
	return test.Run(ctx, s.path, show)
}

func (s *session) risenSince(ctx context.Context, before bench.Errors) []string {
	far := s.path.Server.View
	if s.path.Software() {
		return nil // there is no verdict for them to explain
	}
	if s.peer != nil {
		far, _, _ = host.Capture(ctx, s.peer, bench.CounterPatterns()) // what cannot be read has not risen
	}
	return s.path.Errors(far).Since(before)
}

// explore shows a result, and runs further tests for as long as the admin asks for them.
func (s *session) explore(ctx context.Context, r step.Report) error {
	const sweep, compare, tcp = "sweep", "compare", "tcp"
	asked, measured := s.Measurement, s.measured
	defer func() { s.measured = measured }()
	for {
		screen := s.proof.Screen(step.Review, r)
		screen.Question = step.Offer("", step.Option{Value: step.Yes, Label: s.finishLabel},
			step.Option{Value: sweep, Label: "Sweep sizes"}, step.Option{Value: compare, Label: "Compare operations"})
		if s.proof.Machine.HasProgram("qperf") {
			screen.Question.Options = append(screen.Question.Options, step.Option{Value: tcp, Label: "Against TCP"})
		}
		answer, err := s.proof.Front.Ask(ctx, screen)
		choice := step.First(answer)
		if err != nil || choice == step.Yes {
			return err
		}
		s.Measurement = asked
		s.Tests, s.Options = nil, bench.Options{Sweep: choice == sweep}
		s.Compare, s.TCP = choice == compare, choice == tcp
		r, err = s.measure(ctx)
		if ctx.Err() != nil || errors.Is(err, step.ErrQuit) || errors.Is(err, step.ErrBack) {
			return cmp.Or(ctx.Err(), err)
		}
		// The first measurement stands, so a later failure is shown and does not fail the step.
		if err != nil {
			r = step.Describe(err)
		}
	}
}
