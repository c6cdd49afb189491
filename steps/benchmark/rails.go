package benchmark

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// railSeconds is how long each of several rails is measured, unless the admin says.
const railSeconds = 5

// measuresEveryRail leaves the tests whose result fills a screen to the first rail.
func (s *session) measuresEveryRail() bool {
	return len(s.pairing.Rails) > 1 && !s.Sweep && !s.Compare && !s.TCP
}

// measureRails runs the tests on one rail at a time, and then on all at once. A rail that fails does not stop the others.
func (s *session) measureRails(ctx context.Context, tests []bench.Test) (step.Report, error) {
	for i, test := range tests {
		if test.Readings() > 0 && test.Seconds == 0 {
			tests[i].Seconds = railSeconds
		}
	}
	var output strings.Builder
	var worked []bench.Path
	var worse []step.Fact
	for _, rail := range s.pairing.Rails {
		outcome := rail.Result()
		if rail.Fault == nil {
			s.path = rail.Path
			results, err := s.measureRail(ctx, tests, &outcome, &output)
			outcome.Failure, _ = errors.AsType[*check.Finding](err)
			if err != nil && outcome.Failure == nil {
				return step.Report{}, err
			}
			if err == nil {
				worked = append(worked, rail.Path)
				worse = append(worse, worseThanLastTime(outcome.Name(), compareWithBaselines(s.proof.Machine, s.path, results))...)
			}
		}
		s.measured.Rails = append(s.measured.Rails, outcome)
	}
	s.measured.Failure, s.measured.Kept = railFailure(s.measured.Rails), keepOutput(s.proof.Machine, output.String())
	if len(worked) == 0 {
		return step.Report{}, s.measured.Failure
	}
	if err := s.measureTogether(ctx, tests, worked); err != nil {
		return step.Report{}, err
	}
	s.measured.Verdict = bench.JudgeRails(s.measured.Rails)
	return s.describeRails(worse), nil
}

func (s *session) measureRail(
	ctx context.Context, tests []bench.Test, outcome *bench.RailResult, output *strings.Builder,
) ([]bench.Result, error) {
	before := s.path.Errors(s.path.Server.View)
	results, printed, err := s.runAll(ctx, tests)
	output.WriteString(printed)
	if err != nil {
		return nil, err
	}
	risen := s.risenSince(ctx, before)
	for _, result := range results {
		outcome.Note(result, risen)
	}
	return results, nil
}

// measureTogether repeats the first bandwidth test that gives a reading each second.
func (s *session) measureTogether(ctx context.Context, tests []bench.Test, paths []bench.Path) error {
	i := slices.IndexFunc(tests, func(t bench.Test) bool {
		return t.Readings() > 0 && !slices.ContainsFunc(s.measured.Skipped, func(f *check.Finding) bool { return f.Subject == t.Program() })
	})
	if i < 0 || len(paths) < 2 {
		return nil
	}
	test, ceiling := tests[i], 0.0
	for _, path := range paths {
		ceiling += test.Ceiling(path)
	}
	show := func(sums []bench.Row) {
		live := liveReport(test, sums, ceiling)
		live.Lead = fmt.Sprintf("Measuring %s on %d rails at once, %s.", test.Title(), len(paths), s.route())
		s.proof.Front.Show(withProgress(s.proof.Screen(step.LiveChart, live), test, sums, s.proof.Cancel))
	}
	show(nil)
	rows, err := test.RunTogether(ctx, paths, show)
	if finding, ok := errors.AsType[*check.Finding](err); ok && s.measured.Failure == nil {
		finding.Observed = "Each rail works alone, but not all at once. " + finding.Observed
		s.measured.Failure = finding
	} else if err != nil && !ok {
		return err
	}
	for i := range s.measured.Rails {
		if rail := &s.measured.Rails[i]; rail.Failure == nil && len(rows) > 0 {
			rail.TogetherGbps, rows = *rows[0].Gbps, rows[1:]
		}
	}
	s.measured.TogetherGbps = bench.TogetherGbps(s.measured.Rails)
	return nil
}

// railFailure is the first failed rail's finding, which names every one that failed. It is nil if none did.
func railFailure(rails []bench.RailResult) *check.Finding {
	failed := slices.DeleteFunc(slices.Clone(rails), func(r bench.RailResult) bool { return r.Failure == nil })
	if len(failed) == 0 {
		return nil
	}
	var names []string
	for _, rail := range failed {
		names = append(names, rail.Name())
	}
	finding := *failed[0].Failure
	finding.Observed = fmt.Sprintf("No data moved on %s, of %s. %s", text.List(names, "and"), text.Count(len(rails), "rail"), finding.Observed)
	return &finding
}

func worseThanLastTime(rail string, facts []step.Fact) []step.Fact {
	facts = slices.DeleteFunc(facts, func(f step.Fact) bool { return f.Mark != step.Caution })
	for i := range facts {
		facts[i].Cells[0] += ", " + rail
	}
	return facts
}

func (s *session) describeRails(worse []step.Fact) step.Report {
	rails, verdict := s.measured.Rails, s.measured.Verdict
	all := text.Count(len(rails), "rail")
	r := step.Report{Mark: step.Good, Lead: "Data moved over RDMA on " + all + ", " + s.route() + "."}
	summary := all + " " + s.route()
	for _, rail := range rails {
		r.Facts = append(r.Facts, railFact(rail))
	}
	if together := s.measured.TogetherGbps; together > 0 {
		r.Add(step.Good, "All at once", text.Measured(together, "Gb/s"))
		summary = text.Measured(together, "Gb/s") + " on " + summary
	}
	r.Facts = append(r.Facts, worse...)
	r.Summarise(step.Good, summary)
	switch failure := s.measured.Failure; {
	case failure != nil:
		r.Mark, r.Lead, r.Notes = step.Bad, failure.Observed, []string{failure.Fix}
		r.Summarise(step.Bad, failure.Observed)
	case verdict == nil:
	case verdict.Grade == bench.Unjudged:
		r.Notes = []string{text.Sentence(verdict.Summary)}
	case verdict.Grade == bench.Slow:
		r.Mark, r.Lead, r.Notes = step.Caution, fmt.Sprintf("RDMA %s is slow: %s.", s.route(), verdict.Summary), []string{verdict.Fix}
		r.Summarise(step.Caution, summary+", which is slow")
	default:
		r.Lead = fmt.Sprintf("RDMA %s is healthy: %s.", s.route(), verdict.Summary)
	}
	if s.path.Loopback() {
		r.Notes = append(r.Notes, "This tested the devices, not the cables.")
	}
	s.addCommands(&r)
	return r
}

func railFact(rail bench.RailResult) step.Fact {
	name := rail.Name() + " to " + rail.PeerDevice
	if rail.Failure != nil {
		return step.NewFact(step.Bad, name, "nothing", rail.Failure.Observed)
	}
	mark, cells := step.Good, []string{name}
	if rail.Verdict != nil && rail.Verdict.Grade == bench.Slow {
		mark = step.Caution
	}
	var details []string
	if rail.Gbps > 0 {
		cells = append(cells, text.Measured(rail.Gbps, "Gb/s"))
	}
	if rail.TypicalUS > 0 {
		details = append(details, text.Measured(rail.TypicalUS, "µs"))
	}
	if rail.TogetherGbps > 0 {
		details = append(details, text.Measured(rail.TogetherGbps, "Gb/s")+" beside the others")
	}
	if rail.Stalls != "" {
		mark, details = step.Caution, append(details, rail.Stalls)
	}
	return step.NewFact(mark, append(cells, strings.Join(details, "; "))...)
}
