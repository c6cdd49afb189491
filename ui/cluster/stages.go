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
	// cables means that the nodes' cables are found first, for one of the steps to go by.
	cables bool
}

// stagesOf orders the steps by what they need. Those that run on every node go together, as early as they can.
// A placed step has a stage of its own, and whatever needs it, directly or not, comes in a later one.
// So has the step that goes by the cables, if those are to be found. Measuring steps have none: the nodes are measured at the very end.
func stagesOf(steps *catalog.Catalog, findsCables bool) []stage {
	standsAlone := func(s step.Step) bool {
		return s.Cluster.Placement != nil || findsCables && s.Name == cabledStep(steps)
	}
	waits := map[string]int{} // for how many placed steps in a row each step must wait
	for _, s := range steps.Steps {
		waits[s.Name] = 0
		for _, need := range s.Needs {
			after := waits[need]
			if standsAlone(steps.Steps[steps.Index(need)]) {
				after++
			}
			waits[s.Name] = max(waits[s.Name], after)
		}
	}
	var stages []stage
	for level := range len(steps.Steps) {
		everywhere := steps.NamesWhere(func(s step.Step) bool { return waits[s.Name] == level && !standsAlone(s) && !s.Measures })
		if len(everywhere) > 0 {
			stages = append(stages, stage{steps: everywhere})
		}
		for _, s := range steps.Steps {
			if waits[s.Name] == level && standsAlone(s) {
				stages = append(stages, stage{steps: []string{s.Name}, placement: s.Cluster.Placement, cables: s.Cluster.Placement == nil})
			}
		}
	}
	return stages
}

func runsOnEveryNode(s step.Step) bool { return s.Cluster.Placement == nil && !s.Measures }

// wants reports whether a step is to run. In a repair, only each node knows which optional steps it has.
func (r *rollout) wants(name string) bool {
	if r.guide != nil {
		return true // it has chosen its stops
	}
	optional := slices.Contains(r.Steps.Optional(), name)
	asked := r.Repair || slices.Contains(slices.Concat(answers.AskedFor(r.Steps, r.Answers), answers.AskedFor(r.Steps, r.shared)), name)
	return !slices.Contains(r.Skip, name) && (!optional || asked)
}

func (r *rollout) runStage(ctx context.Context, s stage) error {
	w := work{steps: slices.DeleteFunc(slices.Clone(s.steps), func(name string) bool { return !r.wants(name) }), repair: r.Repair}
	ready := slices.DeleteFunc(slices.Clone(r.Nodes), func(node string) bool { return slices.Contains(r.Reboot, node) })
	switch {
	case len(w.steps) == 0:
		return nil
	case s.cables && slices.Contains(w.steps, cabledStep(r.Steps)):
		return r.followCables(ctx, ready, w)
	case s.placement == nil:
		return r.carry(ctx, ready, w)
	}
	rounds := s.placement.Rounds(step.Occasion{Standby: r.Standby, Wizard: r.guide != nil, Stated: r.Stated})
	for i, round := range rounds {
		if r.guide != nil && i == len(rounds)-1 && s.placement.LogsIn != nil {
			if err := r.guide.letJobsIn(ctx, s.placement); err != nil {
				return err
			}
		}
		if err := r.place(ctx, w.steps[0], s.placement, round); err != nil {
			return err
		}
	}
	return nil
}

// place runs a step on the nodes that one round chooses.
func (r *rollout) place(ctx context.Context, name string, placement *step.Placement, choose step.Round) error {
	reports, err := r.surveyFor(ctx, name, placement)
	if err != nil || len(reports) == 0 {
		return err
	}
	given := step.Answers{}
	maps.Copy(given, r.Answers)
	maps.Copy(given, r.shared)
	if r.guide != nil {
		maps.Copy(given, r.guide.given[r.Nodes[0]])
	}
	chosen, err := choose(reports, given)
	if err != nil || len(chosen) == 0 {
		return err
	}
	w := work{steps: []string{name}, repair: r.Repair && !placement.Manages}
	if !w.repair { // an answer would ask for the step on a node that never had it
		w.own = chosen
	}
	nodes := slices.DeleteFunc(slices.Clone(r.Nodes), func(node string) bool { return chosen[node] == nil })
	if err = r.carry(ctx, nodes, w); err == nil && placement.Manages && r.guide == nil {
		r.managers = union(r.managers, r.toChange(r.reachable(nodes)))
	}
	return err
}

// surveyFor has every node tell what a placement needs to know. Only the nodes that it names sweep the fabric.
func (r *rollout) surveyFor(ctx context.Context, name string, placement *step.Placement) (reports []step.NodeReport, err error) {
	survey := call{
		request: request{Task: taskPlacement, Only: []string{name}, NoSweeps: placement.Sweeper != nil},
		nodes:   r.Nodes, as: asRoot, doing: placement.Doing,
	}
	replies := map[string]reply{}
	for swept := []string{""}; ; swept = append(swept, survey.nodes...) {
		more, err := r.call(ctx, survey)
		if err != nil {
			return nil, err
		}
		maps.Copy(replies, more)
		reports = nil
		for _, node := range r.reachable(r.Nodes) {
			reports = append(reports, step.NodeReport{Node: node, JSON: replies[node].Report})
		}
		if placement.Sweeper == nil || slices.Contains(swept, placement.Sweeper(reports)) {
			return reports, nil
		}
		survey.nodes, survey.NoSweeps = []string{placement.Sweeper(reports)}, false
	}
}

// addPlacedSteps adds to a preview, as pending, each step whose nodes are chosen only after the changes before it.
func (r *rollout) addPlacedSteps(ctx context.Context, nodes []string, previews map[string]reply) error {
	for _, s := range r.Steps.Steps {
		if s.Cluster.Placement == nil || !r.wants(s.Name) {
			continue
		}
		preview := r.callFor(taskPlan, nodes, work{steps: []string{s.Name}, repair: r.Repair}, s.Cluster.Placement.Doing)
		preview.NoSweeps = true
		replies, err := r.call(ctx, preview)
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
