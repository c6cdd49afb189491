package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// measure proves the fabric: between two nodes as "bench PEER" does, and between more in all pairs.
func (g *guide) measure(ctx context.Context) error {
	here, nodes := &g.stops[g.at], g.reachable(g.Nodes)
	w := work{steps: []string{here.Name}, own: map[string]step.Answers{}}
	// A new kernel becomes its node's default only by a measurement that starts there.
	for i, node := range nodes {
		if g.onTrial[node] && (i > 0 || len(nodes) > 2) {
			w.own[node] = g.Steps.AnswerFor(step.PeerName, "")
		}
	}
	if err := g.together(ctx, sorted(slices.Collect(maps.Keys(w.own))), w); err != nil {
		return err
	}
	if len(nodes) <= 2 || g.options.Sample {
		w.own[nodes[0]] = g.Steps.AnswerFor(step.PeerName, g.nearestPeer())
		return g.together(ctx, nodes[:1], w)
	}
	matrix, screen, err := g.Bench(ctx, BenchOptions{})
	if err != nil {
		return err
	}
	g.measured = screen.Mark == step.Good
	line := screen.Lead
	if g.measured {
		line = text.Count(len(matrix), "pair") + " of nodes: " + matrix.bandwidths()
	}
	here.summaries = map[string][]step.Fact{nodes[0]: {step.NewFact(screen.Mark, here.Title, line)}}
	screen.Explain = here.Explanation + "\n\n" + screen.Explain
	_, err = g.ask(ctx, screen)
	return err
}

// nearestPeer is a node that this one has a cable or a switch to, or "".
func (g *guide) nearestPeer() string {
	others := g.reachable(g.Nodes[1:])
	if g.cables != nil {
		for _, neighbour := range g.cables.Neighbours()[0] {
			if slices.Contains(others, neighbour.Node) {
				return neighbour.Node
			}
		}
	}
	return step.First(others)
}

// worstMark is a step's mark in the trail.
func worstMark(summaries map[string][]step.Fact) step.Mark {
	order := []step.Mark{step.Good, step.Waiting, step.Caution, step.Bad}
	worst := step.Good
	for _, facts := range summaries {
		for _, fact := range facts {
			if slices.Index(order, fact.Mark) > slices.Index(order, worst) {
				worst = fact.Mark
			}
		}
	}
	return worst
}

// foldSummaries says once what nodes have in common. A line that is not every node's says whose it is.
func foldSummaries(nodes []string, summaries map[string][]step.Fact) (facts []step.Fact) {
	var alike grouping[step.Fact]
	for _, node := range nodes {
		for _, fact := range summaries[node] {
			alike.add(fmt.Sprint(fact), node, fact)
		}
	}
	for _, same := range alike.groups {
		fact := same.first
		if isCommand := fact.Cells[0] == ""; len(same.nodes) < len(summaries) && !isCommand {
			fact.Cells = []string{fact.Cells[0], fold(same.nodes) + ": " + strings.Join(fact.Cells[1:], " ")}
		}
		facts = append(facts, fact)
	}
	return facts
}

// errandLines always say whose they are, since an errand is for some of the nodes.
func (g *guide) errandLines() []step.Fact {
	lines := map[string][]step.Fact{}
	for _, node := range g.Nodes {
		lines[node] = g.aside.summaries[node]
	}
	return foldSummaries(g.Nodes, lines)
}

// finish shows the closing screen.
func (g *guide) finish(ctx context.Context) error {
	g.drawTrail()
	screen := step.Screen{Kind: step.Findings, Last: true, Explain: assets.Explanation("summary")}
	for _, s := range g.stops {
		screen.Facts = append(screen.Facts, foldSummaries(g.Nodes, s.summaries)...)
		if s.mark == step.Bad && g.outcome.Failure == nil {
			g.outcome.Failure = errors.New("the " + s.Title + " step has failed")
		}
	}
	screen.Facts = append(screen.Facts, g.errandLines()...)
	if g.burntIn != nil {
		screen.Facts = append(screen.Facts, step.NewFact(verdictMarks[g.burntIn.Verdict], burnInOption.Label, g.burntIn.Headline()))
	}
	screen.Facts = append(screen.Facts, g.troubleFacts()...)
	// An optional step comes after the measurement, and one that has failed may have spoilt what was measured.
	proved := g.measured && !slices.ContainsFunc(g.stops, func(s stop) bool { return s.Optional && s.mark == step.Bad })
	if proved {
		g.noteHealth(ctx, g.reachable(g.Nodes))
	}
	unfinished := slices.ContainsFunc(screen.Facts, func(fact step.Fact) bool { return fact.Mark == step.Bad || fact.Mark == step.Caution })
	switch {
	case g.burntIn != nil && g.burntIn.Verdict == burnin.Fail:
		screen.Mark, screen.Lead = step.Caution, "The burn-in has brought out a fault. Mend it, and run \"rdma-setup cluster burn-in\"."
	case proved:
		screen.Mark, screen.Lead = step.Good, "RDMA works on "+fold(g.reachable(g.Nodes))+": data has moved, and was measured."
	case g.measured, unfinished && g.burntIn == nil:
		screen.Mark, screen.Lead = step.Caution, "Set-up is not finished. Run rdma-setup again to continue."
	case len(g.options.Only) > 0 || len(g.stops) == 0:
		screen.Lead = "That is done."
	default:
		screen.Lead = "The steps are done. No traffic was measured, so RDMA is not proven yet."
	}
	screen.Notes = []string{g.describeChanges()}
	if !unfinished && len(g.stops) > 0 && len(g.options.Only) == 0 && len(g.optional) == 0 {
		screen.Notes[0] += " What you can do next:"
		screen.Commands = screens.WhatNext("add, change or remove something")
	}
	if g.options.Sample {
		screens.EndTour(&screen)
	}
	_, err := g.ask(ctx, screen)
	return err
}

func (g *guide) describeChanges() string {
	total := g.ownChanges
	for _, count := range g.Changed {
		total += count
	}
	if total == 0 {
		return "Nothing was changed."
	}
	if len(g.aside.summaries) > 0 {
		return "This run made " + text.Count(total, "change") + ". To go back, change it again."
	}
	undo := "rdma-setup undo"
	if len(g.options.Only) > 0 {
		undo += " --run last"
	}
	return "This run made " + text.Count(total, "change") + ". \"" + undo + "\" takes that back on every node."
}
