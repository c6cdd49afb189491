package benchmark

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const whyWriteWins = "A write goes straight into the other node's memory, and its processor does nothing. For a send, the receiver must " +
	"have a buffer ready and be told of each message. A read or an atomic waits for an answer, so its latency is a whole round trip."

// describeResults words finished tests. A recording has no path.
func describeResults(results []bench.Result, path bench.Path, route string) step.Report {
	r := step.Report{Mark: step.Good, Lead: "Data moved over RDMA " + route + ".", Charts: chartsOf(results, path)}
	operations, stalled := map[string]bool{}, ""
	for _, result := range results {
		row := result.Headline()
		operations[result.Operation] = true
		mark, detail := step.Good, resultDetail(result, row)
		if stalls := result.Stalls(); stalls != "" {
			r.Mark, mark, detail = step.Caution, step.Caution, "median; "+stalls
			stalled = ", but " + stalls
		}
		r.Add(mark, text.Capitalise(result.Title()), text.Measured(row.Figure()), detail)
	}
	if len(operations) > 1 {
		r.Facts, r.Notes = comparison(results), []string{whyWriteWins}
	}
	r.Summarise(r.Mark, headlines(results)+" "+route+stalled)
	return r
}

func headlines(results []bench.Result) string {
	var figures []string
	for _, result := range results {
		figures = append(figures, text.Measured(result.Headline().Figure()))
	}
	return text.List(figures, "and")
}

func resultDetail(result bench.Result, row bench.Row) string {
	size := text.Size(int64(row.Bytes))
	switch {
	case result.Sweep:
		return "at best, with messages of " + size
	case slowest(row) != "":
		return "median" + slowest(row)
	case result.Latency && result.Seconds > 0:
		return "average, messages of " + size
	case result.Latency:
		return "median, messages of " + size
	case result.Bidirectional:
		return "both ways together, messages of " + size
	case result.Readings() > 0:
		return fmt.Sprintf("median of %d s, messages of %s", len(result.Rows), size)
	}
	return "messages of " + size
}

// slowest words a row's percentiles as a clause, or returns "" if it has none.
func slowest(row bench.Row) string {
	if row.P99US == nil {
		return ""
	}
	return "; 99% took under " + text.Measured(*row.P99US, "µs")
}

// comparison puts bandwidths before latencies, each with a bar against the largest of its kind.
func comparison(results []bench.Result) []step.Fact {
	const longestBar = 30
	var facts []step.Fact
	for _, latency := range []bool{false, true} {
		alike := slices.DeleteFunc(slices.Clone(results), func(r bench.Result) bool { return r.Latency != latency })
		block := "█"
		if latency {
			block = "▒"
		}
		largest := math.SmallestNonzeroFloat64
		for _, result := range alike {
			value, _ := result.Headline().Figure()
			largest = max(largest, value)
		}
		for _, result := range alike {
			value, unit := result.Headline().Figure()
			bar := strings.Repeat(block, int(math.Ceil(value/largest*longestBar)))
			facts = append(facts, step.NewFact(step.Good, text.Capitalise(result.Title()), text.Measured(value, unit), bar))
		}
	}
	return facts
}

// addJudgement completes a report with all that was learnt beside the figures.
func (s *session) addJudgement(r *step.Report, results []bench.Result, sinceLastTime []step.Fact) {
	if tcp := s.measured.TCP; tcp != nil {
		r.Add(step.Neutral, "TCP", text.Rate(tcp.Gbps), "and "+text.Measured(tcp.AverageUS, "µs")+" on average, without RDMA")
	}
	for _, skipped := range s.measured.Skipped {
		r.Add(step.Skipped, skipped.Subject, "cannot", skipped.Why)
	}
	r.Facts = append(r.Facts, sinceLastTime...)
	note := ""
	if verdict := s.measured.Verdict; verdict != nil && verdict.Grade == bench.Unjudged {
		note = text.Sentence(verdict.Summary)
	} else if verdict != nil {
		r.Lead, note = fmt.Sprintf("RDMA %s is %s: %s.", s.route(), verdict.Grade, verdict.Summary), verdict.Fix
		if verdict.Grade == bench.Slow {
			r.Mark = step.Caution
			r.Summarise(step.Caution, headlines(results)+" "+s.route()+", which is slow")
		}
	}
	if s.path.Loopback() {
		note = strings.TrimSpace(note + " This tested the device, not the cable.")
	}
	if note != "" {
		r.Notes = append(r.Notes, note)
	}
	if len(s.pairing.Rails) > 1 {
		r.Notes = append(r.Notes, "This was measured on "+s.path.Client.Port.Name()+" alone; \"rdma-setup bench --device\" picks another rail.")
	}
	s.addCommands(r)
}

// addCommands adds what was left out, and how to repeat the measurement.
func (s *session) addCommands(r *step.Report) {
	r.Notes = append(r.Notes, unpairedNotes(s.pairing)...)
	r.Repeat = []string{"# To repeat it by hand, start each server on " + s.there.Name + ", and then its client here:"}
	r.Repeat = append(r.Repeat, s.measured.Commands...)
	if s.measured.Kept != "" {
		r.Repeat = append(r.Repeat, "# perftest's own output is in "+s.measured.Kept)
	}
}

// RowFacts words measurements for a screen.
func RowFacts(rows []bench.Row) []step.Fact {
	var facts []step.Fact
	for _, row := range rows {
		detail := "messages of " + text.Size(int64(row.Bytes)) + slowest(row)
		facts = append(facts, step.NewFact(step.Neutral, rowTitle(row), text.Exact(row.Figure()), detail))
	}
	return facts
}

func rowTitle(row bench.Row) string {
	if row.Gbps != nil {
		return "Bandwidth"
	}
	return "Latency"
}
