package steps

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/system/text"
)

const whyWriteWins = "A write goes straight into the other node's memory, and its processor does nothing. For a send, the receiver must " +
	"have a buffer ready and be told of each message. A read or an atomic waits for an answer, so its latency is a whole round trip."

// exact spells a figure with the digits that perftest printed. One that was converted from MiB/s gets as many.
func exact(value float64, unit string) string {
	digits := strconv.FormatFloat(value, 'f', -1, 64)
	switch _, decimals, _ := strings.Cut(digits, "."); {
	case len(decimals) > 6 && value < 1:
		digits = text.Figure(value)
	case len(decimals) > 6 || len(decimals) < 2:
		digits = strconv.FormatFloat(value, 'f', 2, 64)
	}
	return digits + " " + unit
}

func capital(words string) string { return strings.ToUpper(words[:1]) + words[1:] }

// describeResults words finished tests. A recording has no path.
func describeResults(results []bench.Result, path bench.Path, route string) report {
	r := report{mark: Good, lead: "Data moved over RDMA " + route + ".", charts: chartsOf(results, path)}
	var headlines []string
	operations := map[string]bool{}
	for _, result := range results {
		row := result.Headline()
		operations[result.Operation], headlines = true, append(headlines, exact(row.Figure()))
		r.facts = append(r.facts, NewFact(Good, capital(result.Title()), exact(row.Figure()), resultDetail(result, row)))
	}
	if len(operations) > 1 {
		r.facts, r.notes = comparison(results), []string{whyWriteWins}
	}
	r.works = new(NewFact(Good, text.List(headlines, "and")+" "+route))
	return r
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
	if row.P99US == nil || row.P999US == nil {
		return ""
	}
	return "; p99 " + text.Figure(*row.P99US) + ", p99.9 " + text.Figure(*row.P999US)
}

// comparison puts bandwidths before latencies, each with a bar against the largest of its kind.
func comparison(results []bench.Result) []Fact {
	const longestBar = 30
	var facts []Fact
	for _, latency := range []bool{false, true} {
		alike := slices.DeleteFunc(slices.Clone(results), func(r bench.Result) bool { return r.Latency != latency })
		largest := math.SmallestNonzeroFloat64
		for _, result := range alike {
			value, _ := result.Headline().Figure()
			largest = max(largest, value)
		}
		for _, result := range alike {
			value, unit := result.Headline().Figure()
			bar := strings.Repeat(map[bool]string{false: "█", true: "▒"}[latency], int(math.Ceil(value/largest*longestBar)))
			facts = append(facts, NewFact(Good, capital(result.Title()), exact(value, unit), bar))
		}
	}
	return facts
}

// addJudgement completes a report with all that was learnt beside the figures.
func (s *session) addJudgement(r *report, changes []Fact) {
	if tcp := s.measured.TCP; tcp != nil {
		r.facts = append(r.facts, NewFact(Neutral, "TCP", text.Figure(tcp.Gbps)+" Gb/s", "and "+text.Figure(tcp.AverageUS)+" µs on average, without RDMA"))
	}
	for _, skipped := range s.measured.Skipped {
		r.facts = append(r.facts, NewFact(Skipped, skipped.Subject, "cannot", skipped.Why))
	}
	r.facts = append(r.facts, changes...)
	var judgement []string
	switch verdict := s.measured.Verdict; {
	case verdict == nil:
	case verdict.Grade == bench.Unjudged:
		judgement = []string{text.Sentence(verdict.Summary)}
	default:
		r.lead = fmt.Sprintf("RDMA %s is %s: %s.", s.route(), verdict.Grade, verdict.Summary)
		if judgement = []string{verdict.Fix}; verdict.Grade == bench.Slow {
			r.mark, r.works = Caution, new(NewFact(Caution, r.works.Cells[0]+", which is slow"))
		}
	}
	if s.path.Loopback() {
		judgement = append(judgement, "This tested the device, not the cable.")
	}
	if note := strings.TrimSpace(strings.Join(judgement, " ")); note != "" {
		r.notes = append(r.notes, note)
	}
	r.repeat = []string{"# To repeat it by hand, start each server on " + s.there.Name + ", and then its client here:"}
	if r.repeat = append(r.repeat, s.measured.Commands...); s.measured.Kept != "" {
		r.repeat = append(r.repeat, "# perftest's own output is in "+s.measured.Kept)
	}
}

// RowFacts words measurements for a screen.
func RowFacts(rows []bench.Row) []Fact {
	var facts []Fact
	for _, row := range rows {
		detail := "messages of " + text.Size(int64(row.Bytes)) + slowest(row)
		facts = append(facts, NewFact(Neutral, map[bool]string{true: "Bandwidth", false: "Latency"}[row.Gbps != nil], exact(row.Figure()), detail))
	}
	return facts
}
