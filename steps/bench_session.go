package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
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
		screen := r.onto(Screen{Frame: FrameOf(setup.Machine.View), Kind: kind})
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

// session is a connection to a peer, and the tests that are run over it.
type session struct {
	Measurement
	setup  Setup
	screen func(Kind, report) Screen
	cancel func()
	finish string // what leaving the result is called

	peer        *host.Peer
	here, there bench.Node
	path        bench.Path
	measured    Measured
}

func (s *session) close() {
	if s.peer != nil {
		_ = s.peer.Close() // only an empty folder in /tmp is at stake
	}
}

func (s *session) working(doing string) Screen {
	screen := s.screen(Progress, report{})
	screen.Work = Work{Doing: doing, Done: -1, Cancel: s.cancel}
	return screen
}

// connect finds the path. A bare peer is set up first, if the admin wants that.
func (s *session) connect(ctx context.Context) (err error) {
	machine := s.setup.Machine
	s.here = bench.Node{Name: machine.Hostname(), View: machine.View, Programs: machine, Device: s.Device, Port: s.Port}
	for offered := false; ; offered = true {
		if s.there, err = s.findPeer(ctx); err != nil {
			return err
		}
		if s.path, err = bench.FindPath(s.here, s.there); err == nil {
			err = bench.CheckVersions(ctx, s.here, s.there)
		}
		if offered || s.peer == nil || !s.setup.Attended || !bench.Bare(err, s.there) {
			return err
		}
		if err := s.setUpPeer(ctx, err); err != nil {
			return err
		}
	}
}

func (s *session) findPeer(ctx context.Context) (node bench.Node, err error) {
	switch {
	case s.Peer == "":
		node = s.here
		node.Device, node.Port = cmp.Or(s.PeerDevice, s.Device), cmp.Or(s.PeerPort, s.Port)
		return node, nil
	case s.Typed:
		node = bench.Node{Name: s.Peer[strings.Index(s.Peer, "@")+1:], Typist: s.haveTyped}
		node.Reached, err = host.LookUp(ctx, node.Name)
	default:
		if s.peer == nil {
			if s.peer, err = host.NewPeer(s.setup.Machine, s.Peer); err != nil {
				return node, err
			}
		}
		s.setup.Front.Show(s.working("Connecting to " + s.Peer + " over ssh"))
		lend := s.setup.Front.Lend
		if !s.setup.Attended {
			lend = nil
		}
		node, err = Reach(ctx, s.peer, bench.Patterns(), lend)
	}
	node.Device, node.Port = s.PeerDevice, s.PeerPort
	return node, err
}

func (s *session) haveTyped(ctx context.Context, command []string) error {
	screen := s.screen(Review, report{lead: "Have somebody type this on " + s.there.Name + ".", commands: []string{host.Quote(command)}})
	screen.Question = Offer("", Option{Value: answerYes, Label: "It is waiting for a client"})
	_, err := s.setup.Front.Ask(ctx, screen)
	return err
}

func (s *session) route() string {
	if s.path.Loopback() {
		return "from " + s.here.Name + " to itself"
	}
	return "from " + s.here.Name + " to " + s.there.Name
}

// measure runs the tests, keeps and judges their results, and words them.
func (s *session) measure(ctx context.Context) (report, error) {
	if err := s.connect(ctx); err != nil {
		return report{}, err
	}
	tests, err := s.tests(s.path.Operation())
	if err != nil {
		return report{}, err
	}
	s.measured = Measured{Loopback: s.path.Loopback()}
	before := s.path.Errors(s.path.Server.View)
	results, output, err := s.runAll(ctx, tests)
	s.measured.Kept = keepOutput(s.setup.Machine, output)
	if err != nil {
		return report{}, err
	}
	s.judge(results, s.risenSince(ctx, before))
	r := describeResults(results, s.path, s.route())
	s.addJudgement(&r, compareWithBaselines(s.setup.Machine, s.path, results))
	return r, nil
}

// runAll passes over a test that the device cannot do, unless it can do none.
func (s *session) runAll(ctx context.Context, tests []bench.Test) (results []bench.Result, output string, err error) {
	for _, test := range tests {
		result, err := s.run(ctx, test, results)
		finding, _ := errors.AsType[*check.Finding](err)
		if output += result.Output + "\n"; bench.Unsupported(err) {
			s.measured.Skipped = append(s.measured.Skipped, finding)
			continue
		} else if err != nil {
			return nil, output, err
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
		s.setup.Front.Show(s.working("Measuring ordinary TCP " + s.route() + ", with qperf"))
		tcp, err := bench.MeasureTCP(ctx, s.path)
		s.noteCommands(bench.TCPCommands(s.path))
		s.measured.TCP = &tcp
		return results, output + tcp.Output, err
	}
	return results, output, nil
}

func (s *session) noteCommands(server, client []string) {
	s.measured.Commands = append(s.measured.Commands, host.Quote(server), host.Quote(client))
}

// run runs one test under a live chart. Beside a test that shows nothing until it ends, the last chart stays.
func (s *session) run(ctx context.Context, test bench.Test, earlier []bench.Result) (bench.Result, error) {
	server, client := test.Commands(s.path)
	show := func(rows []bench.Row) {
		live := liveReport(test, rows, test.Ceiling(s.path))
		if len(live.charts) == 0 && len(earlier) > 0 {
			live.charts = chartsOf(earlier[len(earlier)-1:], s.path)
		}
		live.lead = fmt.Sprintf("Measuring %s %s.", test.Title(), s.route())
		live.notes = []string{s.there.Name + ": " + host.Quote(server), s.here.Name + ": " + host.Quote(client)}
		s.setup.Front.Show(withProgress(s.screen(LiveChart, live), test, rows, s.cancel))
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

// judge keeps the worst verdict on a bandwidth.
func (s *session) judge(results []bench.Result, risen []string) {
	order := []bench.Grade{bench.Unjudged, bench.Healthy, bench.Slow}
	for _, result := range results {
		verdict, sofar := bench.Judge(result, s.path, risen), s.measured.Verdict
		if !result.Latency && (sofar == nil || slices.Index(order, verdict.Grade) > slices.Index(order, sofar.Grade)) {
			s.measured.Verdict = &verdict
		}
	}
}

// explore shows a result, and runs further tests for as long as the admin asks for them.
func (s *session) explore(ctx context.Context, r report) error {
	const sweep, compare, tcp = "sweep", "compare", "tcp"
	asked, measured := s.Measurement, s.measured
	defer func() { s.measured = measured }()
	for {
		screen := s.screen(Review, r)
		screen.Question = Offer("", Option{Value: answerYes, Label: s.finish}, Option{Value: sweep, Label: "Sweep sizes"}, Option{Value: compare, Label: "Compare operations"})
		if s.setup.Machine.HasProgram("qperf") {
			screen.Question.Options = append(screen.Question.Options, Option{Value: tcp, Label: "Against TCP"})
		}
		answer, err := s.setup.Front.Ask(ctx, screen)
		if err != nil || first(answer) == answerYes {
			return err
		}
		s.Measurement = asked
		s.Tests, s.Options, s.Compare, s.TCP = nil, bench.Options{Sweep: first(answer) == sweep}, first(answer) == compare, first(answer) == tcp
		if r, err = s.measure(ctx); leaving(ctx, err) {
			return cmp.Or(ctx.Err(), err)
		} else if err != nil {
			// The first measurement stands, so this does not fail the step.
			r = report{mark: Bad}
			r.lead, r.facts = Describe(err)
		}
	}
}
