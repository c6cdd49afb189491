package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"rdma-setup/bench"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// manyNodes is where all pairs start to take more than a few minutes.
const manyNodes = 32

type measuring struct {
	*Fleet
	gpus   map[string]reply
	active []string
	matrix Matrix
	BenchOptions
}

// BenchOptions narrow a measurement.
type BenchOptions struct {
	// Quick measures a few rounds of pairs.
	Quick bool
	// Device is measured in place of every rail.
	Device string
	// GPU has bandwidth measured from that GPU's memory on each node, and unless a device is named, on its nearest rail.
	GPU *int
	// Newcomers, where they are named, keep it to the pairs that one of them is in.
	Newcomers []string
}

// Bench measures the nodes in pairs, many at a time, and measures the bad ones again.
func (f *Fleet) Bench(ctx context.Context, options BenchOptions) (Matrix, step.Screen, error) {
	m, quick := &measuring{Fleet: f, matrix: Matrix{}, BenchOptions: options}, options.Quick
	var err error
	if !quick && f.Attended && len(f.Nodes) > manyNodes {
		quick, err = f.askQuick(ctx)
	}
	if err == nil {
		err = f.connect(ctx, f.Nodes, "")
	}
	if err == nil && m.GPU != nil {
		m.gpus, err = f.call(ctx, call{request: request{Task: taskGPUs}, nodes: f.Nodes})
	}
	if err == nil {
		f.dropTwins()
	}
	f.Apart = nil
	m.active = f.reachable(f.Nodes)
	if err != nil || len(m.active) < 2 {
		return m.matrix, m.summary(), err
	}
	m.runRounds(ctx, "Measuring", RoundsWith(m.active, m.Newcomers, quick), func(result PairResult) { m.matrix = append(m.matrix, result) })

	// Pairs that ran at once may have shared a link between switches, so a second look has fewer beside it.
	var doubted []Pair
	places := map[Pair]int{}
	for i, result := range m.matrix {
		if pair := (Pair{result.Client, result.Server}); result.bad() {
			doubted, places[pair] = append(doubted, pair), i
		}
	}
	m.runRounds(ctx, "Measuring the outliers again", roundsOf(doubted), func(result PairResult) {
		result.Retested = true
		m.matrix[places[Pair{result.Client, result.Server}]] = result
	})
	for _, node := range m.active {
		if m.lost(node) {
			f.fail(node, stoppedAnswering)
		}
	}
	if f.Cables == nil && slices.ContainsFunc(m.matrix, PairResult.bad) && ctx.Err() == nil {
		f.show("Reading the cable map", -1, "")
		f.Cables = f.readCables(ctx)
	}
	summary := m.summary()
	if summary.Mark == step.Good {
		f.noteHealth(ctx, m.active)
	}
	if len(m.matrix) > 0 && ctx.Err() == nil && m.GPU == nil && m.Newcomers == nil {
		// That it cannot be kept for a report must not cost the result.
		if err := f.keepMeasurement(m.matrix); err != nil {
			summary.Facts = append(summary.Facts, step.NewFact(step.Caution, "Not kept", err.Error()))
		}
	}
	return m.matrix, summary, ctx.Err()
}

func (f *Fleet) askQuick(ctx context.Context) (bool, error) {
	answer, err := f.Front.Ask(ctx,
		f.screen(step.Choice, step.Screen{Lead: "Each round measures every node against one other, for some seconds.",
			Question: step.Offer("How many pairs?",
				step.Option{Value: "quick", Label: "A quick subset", Hint: text.Count(quickRounds, "round") + "; finds a bad node", Recommended: true},
				step.Option{Value: "all", Label: "All pairs", Hint: text.Count(len(f.Nodes)-1+len(f.Nodes)%2, "round") + "; also finds a bad path"})}))
	return slices.Contains(answer, "quick"), err
}

// runRounds leaves out the pairs of a node that has stopped answering.
func (m *measuring) runRounds(ctx context.Context, doing string, rounds [][]Pair, keep func(PairResult)) {
	for i, round := range rounds {
		m.showMap(fmt.Sprintf("%s: round %d of %d.", doing, i+1, len(rounds)), float64(i)/float64(len(rounds)))
		results := make([]*PairResult, len(round))
		var running sync.WaitGroup
		for j, pair := range round {
			if !slices.ContainsFunc(pair[:], m.lost) {
				running.Go(func() { results[j] = m.measurePair(ctx, pair) })
			}
		}
		running.Wait()
		if ctx.Err() != nil {
			return
		}
		for _, result := range results {
			switch {
			case result == nil || m.lost(result.Client) || m.lost(result.Server):
			case result.apart:
				m.Apart = append(m.Apart, Pair{result.Client, result.Server})
			default:
				keep(*result)
			}
		}
		m.matrix.markOutliers()
	}
}

func (m *measuring) lost(node string) bool { return m.session(node).lost() }

func (m *measuring) showMap(doing string, done float64) {
	m.Front.Show(m.screen(step.LiveChart,
		step.Screen{Lead: doing, Charts: []step.Chart{m.matrix.heatMap(m.active)}, Work: step.Work{Doing: doing, Done: done}}))
}

func (m *measuring) summary() step.Screen {
	moved := slices.DeleteFunc(slices.Clone(m.matrix), func(p PairResult) bool { return p.Failure != "" })
	screen := step.Screen{Mark: step.Good,
		Lead: fmt.Sprintf("Data moved over RDMA between %s of nodes.", text.Count(len(moved), "pair")), Facts: m.troubleFacts()}
	for _, blame := range m.matrix.Blames(m.Cables) {
		screen.Facts = append(screen.Facts, about(step.Bad, cmp.Or(blame.Switch, fold(blame.Nodes)), blame.Reason))
	}
	if len(screen.Facts) > 0 {
		screen.Mark = step.Caution
	}
	if len(m.matrix) > 0 {
		screen.Charts = []step.Chart{m.matrix.heatMap(m.active)}
	}
	if len(moved) == 0 {
		screen.Mark, screen.Lead = step.Bad, "Nothing was measured: that takes two nodes that answer."
		if len(m.matrix) > 0 {
			first := m.matrix[0]
			screen.Lead = "No data moved from " + first.Client + " to " + first.Server + ". " + first.Failure
		}
		return m.screen(step.Findings, screen)
	}
	note := moved.figures()
	if m.GPU != nil {
		note += fmt.Sprintf(" The bandwidth is from the memory of GPU %d.", *m.GPU)
	}
	if moved[0].Grade == bench.Unjudged {
		note += " These devices have no pass mark."
	}
	screen.Notes = []string{note}
	var apart []string
	for _, pair := range m.Apart {
		apart = append(apart, pair[0]+" and "+pair[1])
	}
	if len(apart) > 0 {
		screen.Notes = append(screen.Notes, "These share no network, and so were not measured: "+fewPairs(apart)+".")
	}
	return m.screen(step.Findings, screen)
}

// bandwidths is the span of the pairs' figures.
func (m Matrix) bandwidths() string {
	var all []float64
	for _, p := range m {
		all = append(all, p.Gbps)
	}
	return text.Span(all, "Gb/s")
}

// figures says what the pairs measured, from the lowest figure to the highest.
func (m Matrix) figures() string {
	var latencies, together []float64
	for _, p := range m {
		latencies, together = append(latencies, p.TypicalUS), append(together, p.TogetherGbps)
	}
	figures := "the bandwidth is " + m.bandwidths() + ", and the latency " + text.Span(latencies, "µs") + "."
	if slices.Contains(together, 0) {
		return text.Capitalise(figures)
	}
	return "On each pair's weakest rail, " + figures + " All its rails at once carry " + text.Span(together, "Gb/s") + "."
}
