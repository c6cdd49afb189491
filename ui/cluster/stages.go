package cluster

import (
	"context"
	"maps"
	"slices"

	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// stage is work that must be finished on all its nodes before the next begins.
type stage struct {
	steps []string
	// placement chooses the nodes for the stage's one step. Without it, the steps run on every node.
	placement *step.Placement
}

// stagesOf orders the steps by what they need. Those that run on every node go together, as early as they can.
// A placed step has a stage of its own, and whatever needs it, directly or not, comes in a later one.
// Measuring steps have none: the nodes are measured in pairs at the very end.
func stagesOf(steps *catalog.Catalog) []stage {
	waits := map[string]int{} // for how many placed steps in a row each step must wait
	for _, s := range steps.Steps {
		waits[s.Name] = 0
		for _, need := range s.Needs {
			after := waits[need]
			if steps.Steps[steps.Index(need)].Cluster.Placement != nil {
				after++
			}
			waits[s.Name] = max(waits[s.Name], after)
		}
	}
	var stages []stage
	for level := range len(steps.Steps) {
		everywhere := steps.NamesWhere(func(s step.Step) bool { return waits[s.Name] == level && runsOnEveryNode(s) })
		if len(everywhere) > 0 {
			stages = append(stages, stage{steps: everywhere})
		}
		for _, s := range steps.Steps {
			if waits[s.Name] == level && s.Cluster.Placement != nil {
				stages = append(stages, stage{steps: []string{s.Name}, placement: s.Cluster.Placement})
			}
		}
	}
	return stages
}

func runsOnEveryNode(s step.Step) bool { return s.Cluster.Placement == nil && !s.Measures }

// wants reports whether a step is to run. In a repair, only each node knows which optional steps it has.
func (r *rollout) wants(name string) bool {
	optional := slices.Contains(r.Steps.Optional(), name)
	asked := r.Repair || slices.Contains(slices.Concat(answers.AskedFor(r.Steps, r.Answers), answers.AskedFor(r.Steps, r.work.Answers)), name)
	return !slices.Contains(r.Skip, name) && (!optional || asked)
}

func (r *rollout) runStage(ctx context.Context, s stage) error {
	work := r.work
	work.Only = slices.DeleteFunc(slices.Clone(s.steps), func(name string) bool { return !r.wants(name) })
	if len(work.Only) == 0 {
		return nil
	}
	if s.placement == nil {
		ready := slices.DeleteFunc(slices.Clone(r.Nodes), func(node string) bool { return slices.Contains(r.Reboot, node) })
		return r.carryThrough(ctx, ready, work)
	}
	for _, round := range s.placement.Rounds(r.Standby) {
		if err := r.place(ctx, work.Only[0], s.placement, round); err != nil {
			return err
		}
	}
	return nil
}

// place surveys every node for a step, and runs the step on the nodes that one round chooses.
func (r *rollout) place(ctx context.Context, name string, placement *step.Placement, choose step.Round) error {
	survey := call{
		request: request{Task: taskPlacement, Only: []string{name}, NoSweeps: placement.Sweeper != nil},
		nodes:   r.Nodes, as: asRoot, doing: placement.Doing, limit: planLimit,
	}
	replies := map[string]reply{}
	var reports []step.NodeReport
	for swept := []string{""}; ; {
		more, err := r.call(ctx, survey)
		if err != nil {
			return err
		}
		maps.Copy(replies, more)
		reports = nil
		for _, node := range r.reachable(r.Nodes) {
			reports = append(reports, step.NodeReport{Node: node, JSON: replies[node].Report})
		}
		if placement.Sweeper == nil || slices.Contains(swept, placement.Sweeper(reports)) {
			break
		}
		survey.nodes, survey.NoSweeps = []string{placement.Sweeper(reports)}, false
		swept = append(swept, survey.nodes...)
	}
	given := step.Answers{}
	maps.Copy(given, r.Answers)
	maps.Copy(given, r.work.Answers)
	chosen, err := choose(reports, given)
	if err != nil || len(chosen) == 0 {
		return err
	}
	work := request{Answers: r.work.Answers, Only: []string{name}, Own: map[string]step.Answers{}}
	work.Repair = r.Repair && !placement.Manages
	for node, own := range chosen {
		if !work.Repair { // an answer would ask for the step on a node that never had it
			work.Own[replies[node].ID] = own
		}
	}
	nodes := sorted(slices.Collect(maps.Keys(chosen)))
	if err = r.carryThrough(ctx, nodes, work); err == nil && placement.Manages {
		r.managers = union(r.managers, r.toChange(r.reachable(nodes)))
	}
	return err
}

// addPlacedSteps adds to a preview, as pending, each step whose nodes are chosen only after the changes before it.
func (r *rollout) addPlacedSteps(ctx context.Context, nodes []string, previews map[string]reply) error {
	for _, s := range r.Steps.Steps {
		if s.Cluster.Placement == nil || !r.wants(s.Name) {
			continue
		}
		work := r.work
		work.Task, work.Only, work.NoSweeps = taskPlan, []string{s.Name}, true
		replies, err := r.call(ctx, call{request: work, nodes: nodes, as: asRoot, doing: s.Cluster.Placement.Doing, limit: planLimit})
		if err != nil {
			return err
		}
		for node, alone := range replies {
			if len(alone.Previews)+len(alone.Pending) > 0 {
				whole := previews[node]
				whole.Pending = append(whole.Pending, pendingPlacement(s, alone))
				previews[node] = whole
			}
		}
	}
	return nil
}

// pendingPlacement sums up what a node would do in a step if it were chosen for it.
func pendingPlacement(s step.Step, alone reply) walk.Pending {
	var risks []string
	for _, preview := range alone.Previews {
		for _, risk := range preview.Risks {
			risks = append(risks, risk.Name)
		}
	}
	for _, pending := range alone.Pending {
		risks = append(risks, pending.Risks...)
	}
	reason := "The nodes that " + s.Purpose + " are chosen after the changes above."
	risks = slices.Compact(slices.Sorted(slices.Values(risks)))
	if len(risks) > 0 {
		reason += " There it may have the risk " + text.List(risks, "and") + "."
	}
	return walk.Pending{Step: s.Name, Reason: reason, Risks: risks}
}
