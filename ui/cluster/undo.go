package cluster

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/step"
)

// Undo previews what would be taken back on the nodes, and takes it back: some runs, or with none all of them.
func (f *Fleet) Undo(ctx context.Context, options Rollout, runs []string) (Applied, step.Screen, error) {
	r := f.newRollout(options)
	notes, err := r.undo(ctx, runs)
	r.Stopped = errors.Is(err, errStopped) || errors.Is(err, step.ErrQuit)
	if r.Stopped {
		err = nil
	}
	restored := slices.DeleteFunc(r.reachable(r.Nodes), func(node string) bool {
		_, reached := r.Changed[node]
		return !reached || slices.Contains(r.Reboot, node)
	})
	if len(restored) > 0 {
		err = errors.Join(err, amend(f.Machine, func(m *Memory) {
			if runs == nil {
				m.forget(restored)
			}
			m.Peers = slices.DeleteFunc(m.Peers, func(peer PeerRun) bool { return slices.Contains(runs, peer.Run) })
		}))
	}
	return r.Applied, r.undoSummary(restored, notes), err
}

// UndoPeer takes some runs back on one node over plain ssh, which needs no ClusterShell.
func (f *Fleet) UndoPeer(ctx context.Context, name string, runs []string) (Applied, step.Screen, error) {
	peer, err := host.NewPeer(f.Machine, name)
	if err != nil {
		return Applied{}, step.Screen{}, err
	}
	defer peer.Close()
	f.Nodes, f.transport = []string{name}, oneNode{name: name, programs: peer}
	return f.Undo(ctx, Rollout{}, runs)
}

func (r *rollout) undo(ctx context.Context, runs []string) (notes grouping[string], err error) {
	if r.surveys, err = r.survey(ctx, r.Nodes); err == nil {
		err = r.askPassword(ctx)
	}
	if err == nil {
		err = r.reviewUndo(ctx, runs)
	}
	// The first node usually serves the others' storage and manages their subnet, so it goes last.
	nodes := r.reachable(r.Nodes)
	for _, batch := range [][]string{nodes[min(1, len(nodes)):], nodes[:min(1, len(nodes))]} {
		if err != nil || len(batch) == 0 {
			continue
		}
		var replies map[string]reply
		replies, err = r.call(ctx, call{request: request{Task: taskUndo, Runs: runs, Accept: r.Accept}, nodes: batch, as: asRoot,
			doing: "Taking the changes back on " + fold(batch)})
		for node, answer := range replies {
			r.Changed[node] = answer.Changed
			if answer.Reboot {
				r.Reboot = append(r.Reboot, node)
			}
			for _, note := range answer.Notes {
				notes.add(note, node, note)
			}
		}
		if err == nil && len(r.reachable(batch)) < len(batch) {
			err = errStopped
		}
	}
	return notes, err
}

func (r *rollout) reviewUndo(ctx context.Context, runs []string) error {
	replies, err := r.call(ctx, call{request: request{Task: taskPlanUndo, Runs: runs}, nodes: r.Nodes, as: asRoot,
		doing: "Reading each node's journal", limit: planLimit})
	if err != nil {
		return err
	}
	plans, changes := foldPlans(r.reachable(r.Nodes), replies)
	screen := r.reviewScreen(plans, changes)
	r.Plans, screen.Lead = plans, "This takes rdma-setup's changes back on "+fold(r.reachable(r.Nodes))+"."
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

// undo takes the runs back. If no change is left then, it deletes the journal, the logs and this copy of the program too.
func (a *agent) undo(ctx context.Context, r request) (answer reply, err error) {
	runs, err := undo.Runs(a.machine)
	if err != nil {
		return answer, err
	}
	wanted := []string{"all"}
	if r.Runs != nil {
		wanted = nil
		for _, run := range runs {
			if slices.Contains(r.Runs, run.ID) {
				wanted = append(wanted, run.ID)
			}
		}
	}
	for _, run := range wanted {
		outcome, err := undo.Run(ctx, undo.Options{Steps: a.steps, Machine: a.machine, Front: a, Accepted: r.Accept, Run: run})
		answer.Changed, answer.Notes, answer.Reboot = answer.Changed+len(outcome.Ran), append(answer.Notes, outcome.Notes...), outcome.Reboot
		if err := cmp.Or(err, outcome.Failure); err != nil || outcome.Reboot {
			return answer, err
		}
	}
	traces := []string{"rm", "-rf", "--"}
	if runs, err = undo.Runs(a.machine); err == nil && len(runs) == 0 {
		traces = append(traces, change.StateDir, change.LogDir)
	}
	if dir := path.Dir(host.SelfPath()); stagingDir().MatchString(path.Base(dir)) {
		traces = append(traces, dir)
	}
	_, removeErr := host.Output(ctx, a.machine, host.Command{Args: traces})
	return answer, errors.Join(err, removeErr)
}

var stagingDir = lazy.Regexp(`^rdma-setup-\d+$`)
