package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// This file takes things away from a cluster: first from the nodes that use them, and then from those that offer them.

var errKept = errors.New("something that had to go first has stayed, so the rest was left as it is")

// carryOwn has those nodes run an errand that have answers for it.
func (r *rollout) carryOwn(ctx context.Context, errand walk.Errand, own map[string]step.Answers) error {
	nodes := slices.DeleteFunc(r.reachable(r.Nodes), func(node string) bool { return own[node] == nil })
	if len(nodes) == 0 {
		return nil
	}
	r.anyLeft = false
	err := r.carry(ctx, nodes, work{errand: errand, own: own})
	if err == nil && errand == walk.TakeBack && (r.anyLeft || len(r.reachable(nodes)) < len(nodes)) {
		return errKept
	}
	return err
}

// dependant is an item that uses what is to go.
type dependant struct {
	node string
	step.Item
}

// dependantsOf lists what relies on some items, and on none that stays.
func dependantsOf(nodes []NodeStatus, goes func(node string, item step.Item) bool) (all []dependant) {
	var going, staying []string
	for _, node := range nodes {
		for _, item := range node.Items {
			if goes(node.Node, item) {
				going = append(going, item.Offers...)
			} else {
				staying = append(staying, item.Offers...)
			}
		}
	}
	for _, node := range nodes {
		for _, item := range node.Items {
			if slices.Contains(going, item.Uses) && !slices.Contains(staying, item.Uses) {
				all = append(all, dependant{node.Node, item})
			}
		}
	}
	return all
}

// withoutParts gives each node its lists without the entries that ask for some items.
func (r *rollout) withoutParts(nodes []NodeStatus, items []dependant) map[string]step.Answers {
	own := map[string]step.Answers{}
	for _, node := range nodes {
		now := maps.Clone(node.Answers)
		for _, item := range items {
			if key := item.Part.Key; item.node == node.Node && key != "" {
				own[node.Node] = orEmpty(own[node.Node])
				own[node.Node][key] = answers.Without(r.Steps, now, item.Part)
				now = orEmpty(now)
				now[key] = own[node.Node][key]
			}
		}
	}
	return own
}

func orEmpty(given step.Answers) step.Answers {
	if given == nil {
		return step.Answers{}
	}
	return given
}

// withoutSteps gives the nodes that have any of some optional steps their list without those.
func withoutSteps(nodes []NodeStatus, dropped []string) map[string]step.Answers {
	own := map[string]step.Answers{}
	for _, node := range nodes {
		has := node.Answers[step.OptionalKey]
		if left := slices.DeleteFunc(slices.Clone(has), func(name string) bool { return slices.Contains(dropped, name) }); len(left) < len(has) {
			own[node.Node] = step.Answers{step.OptionalKey: left}
		}
	}
	return own
}

// takeAway gives the nodes answers that no longer ask for some items, after whatever depends on those has gone.
func (r *rollout) takeAway(ctx context.Context, nodes []NodeStatus, own map[string]step.Answers, goes func(string, step.Item) bool) error {
	if err := r.carryOwn(ctx, walk.TakeBack, r.withoutParts(nodes, dependantsOf(nodes, goes))); err != nil {
		return err
	}
	return r.carryOwn(ctx, walk.TakeBack, own)
}

func (r *rollout) takeAwaySteps(ctx context.Context, nodes []NodeStatus, dropped []string) error {
	return r.takeAway(ctx, nodes, withoutSteps(nodes, dropped), func(_ string, item step.Item) bool {
		return slices.Contains(dropped, item.Step)
	})
}

// droppedSteps lists the optional steps that the admin's own list of them leaves out, with the nodes as they are.
func (r *rollout) droppedSteps(ctx context.Context) (dropped []string, nodes []NodeStatus, err error) {
	if !r.Stated || r.Answers[step.OptionalKey] == nil || r.Newcomers != nil {
		return nil, nil, nil
	}
	nodes, err = r.Status(ctx, "")
	dropped = slices.DeleteFunc(r.Steps.Optional(), func(name string) bool { return r.wants(name) || slices.Contains(r.Skip, name) })
	return dropped, nodes, err
}

// dropSteps begins a rollout. What may not be taken back stays, and is named at the end.
func (r *rollout) dropSteps(ctx context.Context) error {
	if r.PlanOnly {
		return nil
	}
	dropped, nodes, err := r.droppedSteps(ctx)
	for _, name := range slices.Backward(dropped) {
		if err == nil && len(withoutSteps(nodes, []string{name})) > 0 {
			if err = r.takeAwaySteps(ctx, nodes, []string{name}); err == nil || errors.Is(err, errKept) {
				nodes, err = r.Status(ctx, "")
			}
		}
	}
	return err
}

// addDroppedSteps puts that before the rest of a preview.
func (r *rollout) addDroppedSteps(ctx context.Context, names []string, previews map[string]reply) error {
	dropped, nodes, err := r.droppedSteps(ctx)
	own := withoutSteps(nodes, dropped)
	if err != nil || len(own) == 0 {
		return err
	}
	names = slices.DeleteFunc(slices.Clone(names), func(node string) bool { return own[node] == nil })
	replies, err := r.call(ctx, r.callFor(taskPlan, names, work{errand: walk.TakeBack, own: own}, "Looking at what is no longer asked for"))
	for node, first := range replies {
		whole := previews[node]
		whole.Previews = append(first.Previews, whole.Previews...)
		previews[node] = whole
	}
	return err
}
