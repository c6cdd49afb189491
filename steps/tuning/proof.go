package tuning

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rdma-setup/bench"
	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/step"
)

// rounds is how often each test runs. If tuning does nothing, all five of one side still beat all five of the other once in 126 tries.
const rounds = 5

// measure runs perftest afresh for each figure, since one run's readings share their luck.
func measure(ctx context.Context, proof *step.Proof) (rows []bench.Row, err error) {
	doing := "Measuring before the change"
	if proof.Changed {
		doing = "Measuring after the change"
	}
	proof.ShowWork(doing, 0)
	err = peers.WithRails(ctx, proof, proof.Peer, func(pairing bench.Pairing) error {
		path := pairing.Usable()[0]
		tests := bench.Pair(path.Operation())
		tests[0].Seconds = 2
		for round := range rounds {
			for _, test := range tests {
				proof.ShowWork(fmt.Sprintf("%s: round %d of %d", doing, round+1, rounds), float64(round)/rounds)
				row, err := peers.Measure(ctx, test, path)
				rows = append(rows, row)
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	return rows, err
}

// outcome is what tuning has done to one figure.
type outcome string

const (
	better outcome = "better"
	worse  outcome = "worse"
	noise  outcome = "within the noise"
)

// compare believes a difference only if the two sets of figures do not overlap, and their medians are 1% apart. Both are sorted.
func compare(before, after []float64, moreIsBetter bool) outcome {
	const least = 0.01
	rose := after[0] > before[len(before)-1] && median(after) > median(before)*(1+least)
	fell := after[len(after)-1] < before[0] && median(after) < median(before)*(1-least)
	switch {
	case !rose && !fell:
		return noise
	case rose == moreIsBetter:
		return better
	}
	return worse
}

func median(sorted []float64) float64 { return sorted[len(sorted)/2] }

func figures(rows []bench.Row, unit string) (sorted []float64) {
	for _, row := range rows {
		if value, its := row.Figure(); its == unit {
			sorted = append(sorted, value)
		}
	}
	slices.Sort(sorted)
	return sorted
}

func prove(ctx context.Context, proof *step.Proof) (r step.Result, err error) {
	chosen := slices.DeleteFunc(readKnobs(proof.Survey()),
		func(k knob) bool { return !slices.Contains(settingsKey.Values(proof.Look), k.name) })
	if len(chosen) == 0 {
		r.Lead = "Nothing was tuned."
		r.Summarise(step.Skipped, "nothing to tune")
		return r, nil
	}
	r.Mark, r.Lead = step.Good, "The settings are in place."
	summary := text.Count(len(chosen), "setting") + " in place"
	if proof.Baseline != nil {
		if summary, err = judge(ctx, proof, &r); err != nil {
			return step.Result{Report: step.Describe(err), TakeBack: offerTakeBack(true)}, cmp.Or(ctx.Err(), err)
		}
	} else if proof.Changed {
		r.Mark, r.Lead = step.Caution, "The settings are in place. What they bring is not proved, since nothing could be measured before."
		summary += ", not measured"
	}
	for _, k := range chosen {
		if !k.holds {
			r.Mark, summary = step.Caution, summary+"; "+k.name+" did not take"
			r.Add(step.Caution, k.title, "not in place: "+k.now)
		} else if proof.Baseline == nil {
			r.Add(step.Good, k.title, k.now)
		}
	}
	r.Summarise(r.Mark, summary)
	return r, ctx.Err()
}

// judge measures again, and offers to take back what has not helped.
func judge(ctx context.Context, proof *step.Proof, r *step.Result) (summary string, err error) {
	// Another rail would be measured in the place of a lost one.
	if len(proof.LostRails) > 0 {
		return "", broken(step.DescribeLostRails(proof.LostRails))
	}
	after, err := measure(ctx, proof)
	if err != nil {
		return "", broken(step.Describe(err).Lead)
	}
	r.Add(step.Neutral, "", "Before", "After")
	outcomes := map[outcome]bool{}
	for _, figure := range []struct{ title, unit string }{{"Bandwidth", "Gb/s"}, {"Latency", "µs"}} {
		was, is := figures(proof.Baseline, figure.unit), figures(after, figure.unit)
		verdict := compare(was, is, figure.unit == "Gb/s")
		outcomes[verdict] = true
		r.Add(map[outcome]step.Mark{better: step.Good, worse: step.Caution, noise: step.Skipped}[verdict], figure.title,
			text.Measured(median(was), figure.unit), text.Measured(median(is), figure.unit), string(verdict))
		r.Explain += fmt.Sprintf("%s was %s before, and %s after. ", figure.title, text.Span(was, figure.unit), text.Span(is, figure.unit))
	}
	route := "of this node with itself"
	if proof.Peer != "" {
		route = "to " + proof.Peer
	}
	r.Notes = []string{fmt.Sprintf("Each is the median of %d runs %s, on the first rail. "+
		"Busy jobs may gain more than an idle test.", rounds, route)}
	switch {
	case outcomes[worse]:
		r.Mark, r.Lead, summary = step.Caution, "Tuning has made something worse.", "measured, and something is worse"
		r.TakeBack = offerTakeBack(!outcomes[better])
	case outcomes[better]:
		r.Lead, summary = "Tuning has helped.", "measured, and better than before"
	default:
		r.Mark, r.Lead, summary = step.Neutral, "Tuning has made no difference that stands out from the noise.", "measured, "+
			"and within the noise"
		r.TakeBack = offerTakeBack(false)
	}
	return summary, nil
}

func broken(seen string) error {
	return brokeRDMA.Finding("tuning", "RDMA worked before the tuning, and does not now. "+seen,
		"Take the changes back. After this run, \"rdma-setup undo --run last\" does that.")
}

func offerTakeBack(recommended bool) *step.Question {
	options := []step.Option{{Value: step.No, Label: "Keep them"}, {Value: step.Yes, Label: "Take them back"}}
	if recommended {
		slices.Reverse(options)
	}
	options[0].Recommended = true
	return new(step.Offer("What should become of the changes?", options...))
}
