package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// manyNodes is where all pairs start to take more than a few minutes.
const manyNodes = 32

type measuring struct {
	*Fleet
	hub     *hub
	surveys map[string]reply
	active  []string
	matrix  Matrix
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
	err := f.checkLiveInput(ctx)
	if err == nil && !quick && f.Attended && len(f.Nodes) > manyNodes {
		quick, err = f.askQuick(ctx)
	}
	if err == nil {
		m.surveys, err = f.survey(ctx, f.Nodes)
	}
	m.active = f.reachable(f.Nodes)
	if err != nil || len(m.active) < 2 {
		return m.matrix, m.summary(), err
	}
	m.hub = f.openRelay(ctx, m.active)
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
	lost := slices.DeleteFunc(slices.Clone(m.active), func(node string) bool { return !m.hub.lost(node) })
	err = m.hub.close()
	for _, node := range lost {
		f.fail(node, stoppedAnswering)
	}
	if f.Cables == nil && slices.ContainsFunc(m.matrix, PairResult.bad) && ctx.Err() == nil {
		f.show("Reading the cable map", -1, "")
		f.Cables = f.readCables(ctx)
	}
	summary := m.summary()
	if len(m.matrix) > 0 && ctx.Err() == nil && m.GPU == nil && m.Newcomers == nil {
		// That it cannot be kept for a report must not cost the result.
		if err := f.keepMeasurement(m.matrix); err != nil {
			summary.Facts = append(summary.Facts, step.NewFact(step.Caution, "Not kept", err.Error()))
		}
	}
	return m.matrix, summary, cmp.Or(ctx.Err(), err)
}

var oldClush = lazy.Regexp(`clush 1\.[0-8]\b`)

func (f *Fleet) checkLiveInput(ctx context.Context) error {
	version, err := host.Output(ctx, f.Machine, host.Command{Args: []string{"clush", "--version"}})
	if oldClush().MatchString(version) {
		return errors.New("measuring needs ClusterShell 1.9 or later, since older ones hold their input back")
	}
	return err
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
			if !slices.ContainsFunc(pair[:], m.hub.lost) {
				running.Go(func() { results[j] = m.measurePair(ctx, pair) })
			}
		}
		running.Wait()
		if ctx.Err() != nil {
			return
		}
		for _, result := range results {
			if result != nil && !m.hub.lost(result.Client) && !m.hub.lost(result.Server) {
				keep(*result)
			}
		}
		m.matrix.markOutliers()
	}
}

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
	return m.screen(step.Findings, screen)
}

// figures says what the pairs measured, from the lowest figure to the highest.
func (m Matrix) figures() string {
	var bandwidths, latencies, together []float64
	for _, p := range m {
		bandwidths, latencies, together = append(bandwidths, p.Gbps), append(latencies, p.TypicalUS), append(together, p.TogetherGbps)
	}
	figures := "the bandwidth is " + text.Span(bandwidths, "Gb/s") + ", and the latency " + text.Span(latencies, "µs") + "."
	if slices.Contains(together, 0) {
		return text.Capitalise(figures)
	}
	return "On each pair's weakest rail, " + figures + " All its rails at once carry " + text.Span(together, "Gb/s") + "."
}
