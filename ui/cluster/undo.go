package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rdma-setup/steps/step"
)

// Undo previews what would be taken back on the nodes, and takes it back. With runs, only those of each node are.
func (f *Fleet) Undo(ctx context.Context, options Rollout, runs map[string][]string) (Applied, step.Screen, error) {
	r := f.newRollout(options)
	// The record may go with this node's own state, so it is read first.
	memory, _ := f.recall() // a damaged one must not stand in the way of an undo
	replies, err := r.undo(ctx, r.Nodes, func(node string, request *request) { request.Runs, request.Only = runs[node], options.Only })
	r.Stopped = errors.Is(err, errStopped) || errors.Is(err, step.ErrQuit)
	if r.Stopped {
		err = nil
	}
	var notes grouping[string]
	var restored []string
	for _, node := range r.Nodes {
		result, reached := replies[node]
		for _, note := range result.Notes {
			notes.add(note, node, note)
		}
		if !reached || r.trouble(node) != "" || result.Reboot {
			continue
		}
		restored = append(restored, node)
		memory.Peers = slices.DeleteFunc(memory.Peers, func(peer PeerRun) bool {
			return peer.Node == node && slices.Contains(runs[node], peer.Run)
		})
		if result.Restored {
			memory.forget([]string{node})
		}
	}
	if len(restored) > 0 && memory.Version > 0 {
		if len(memory.Nodes) == 1 && f.isHere(memory.Nodes[0]) {
			memory.Nodes = nil
		}
		err = errors.Join(err, f.amend(ctx, func(m *Memory) { *m = memory }))
	}
	return r.Applied, r.undoSummary(restored, notes), err
}

func (r *rollout) undo(ctx context.Context, names []string, each func(string, *request)) (map[string]reply, error) {
	all := map[string]reply{}
	err := r.connectAsRoot(ctx)
	if err == nil {
		err = r.reviewUndo(ctx, names, each)
	}
	// The first node usually serves the others' storage and manages their subnet, so it goes last.
	// This node goes after even that one, since its undo may take away the key that leads to the others.
	nodes := r.reachable(names)
	here := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return !r.isHere(node) })
	nodes = slices.DeleteFunc(nodes, r.isHere)
	first := min(1, len(nodes))
	for _, batch := range [][]string{nodes[first:], nodes[:first], here} {
		if err != nil || len(batch) == 0 {
			continue
		}
		var replies map[string]reply
		replies, err = r.call(ctx, call{request: request{Task: taskUndo, Accept: r.Accept}, nodes: batch, as: asRoot, each: each,
			unlimited: true, doing: "Taking the changes back on " + fold(batch)})
		for node, result := range replies {
			all[node], r.Changed[node] = result, result.Changed
			if result.Reboot {
				r.Reboot = append(r.Reboot, node)
			}
		}
		if err == nil && len(r.reachable(batch)) < len(batch) {
			err = errStopped
		}
	}
	return all, err
}

func (r *rollout) reviewUndo(ctx context.Context, names []string, each func(string, *request)) error {
	replies, err := r.call(ctx, call{request: request{Task: taskPlanUndo}, nodes: names, as: asRoot, each: each,
		doing: "Reading each node's journal"})
	if err != nil {
		return err
	}
	plans, changes := foldPlans(r.reachable(names), replies)
	screen := r.reviewScreen(names, plans, changes)
	r.Plans, screen.Lead = plans, "This takes rdma-setup's changes back on "+fold(r.reachable(names))+"."
	screen.Question = step.Offer("", step.Option{Value: step.No, Label: "Keep everything"}, step.Option{Value: step.Yes, Label: "Undo"})
	switch {
	case r.PlanOnly:
		screen.Question, screen.Last = step.Offer("", step.Option{Value: step.No, Label: "Finish"}), true
	case len(changes) == 0:
		return nil
	case !r.Attended:
		screen.Question.Default = []string{step.Yes}
	}
	if answer, err := r.Front.Ask(ctx, screen); err != nil || step.First(answer) != step.Yes {
		return cmp.Or(err, errStopped)
	}
	return r.acceptRisks(ctx, changes)
}

func (r *rollout) undoSummary(restored []string, notes grouping[string]) step.Screen {
	screen := step.Screen{Mark: step.Good, Lead: "The changes have been taken back on " + fold(restored) + ".", Facts: r.troubleFacts()}
	if len(restored) == 0 {
		screen.Mark, screen.Lead = step.Neutral, "No node was restored."
	}
	if len(r.Reboot) > 0 {
		screen.Facts = append(screen.Facts, about(step.Caution, fold(r.Reboot), "must be rebooted into the earlier kernel first"))
	}
	if len(screen.Facts) > 0 {
		screen.Mark, screen.Notes = step.Caution, []string{"Run the same command again to continue where this stopped."}
	}
	for _, same := range notes.groups {
		screen.Facts = append(screen.Facts, about(step.Caution, fold(same.nodes), same.first))
	}
	return r.screen(step.Findings, screen)
}
