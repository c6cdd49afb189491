package cluster

import (
	"context"
	"fmt"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/steps/engine/inventory"
	"rdma-setup/steps/step"
)

// NodeStatus is one node's RDMA ports, and what is set up there.
type NodeStatus struct {
	Node string
	inventory.Inventory
}

// Status has every node that answers tell of itself. With a root, each reads that folder in place of itself.
func (f *Fleet) Status(ctx context.Context, root string) ([]NodeStatus, error) {
	replies, err := f.call(ctx, call{
		request: request{Task: taskStatus, Root: root}, nodes: f.Nodes, as: asRootIfCan, doing: "Looking at the nodes",
	})
	var nodes []NodeStatus
	for _, node := range f.reachable(f.Nodes) {
		nodes = append(nodes, NodeStatus{node, replies[node].Inventory})
	}
	return nodes, err
}

// Describe says once what several nodes have alike. Of the measurements it shows the first node's, and the cluster's.
func (f *Fleet) Describe(nodes []NodeStatus) (facts []step.Fact) {
	var alike grouping[step.Item]
	measuring := f.Steps.Measuring()
	for _, node := range nodes {
		for _, item := range node.Items {
			if !slices.Contains(measuring, item.Step) || node.Node == nodes[0].Node {
				alike.add(fmt.Sprint(item.Kind, item.What, item.Mark), node.Node, item)
			}
		}
	}
	slices.SortStableFunc(alike.groups, func(a, b *group[step.Item]) int { return inventory.Order(f.Steps, a.first, b.first) })
	for _, same := range alike.groups {
		facts = append(facts, step.NewFact(same.first.Mark, same.first.Kind, fold(same.nodes)+": "+same.first.What))
	}
	for _, item := range LastMeasured(f.Machine.View, change.ResultDir(f.Machine)) {
		facts = append(facts, step.NewFact(item.Mark, item.Kind, item.What))
	}
	return facts
}

// noteHealth has some nodes keep their record, after a measurement that was good.
func (f *Fleet) noteHealth(ctx context.Context, nodes []string) {
	if f.Machine != nil {
		_, _ = f.call(ctx, call{request: request{Task: taskHealthy}, nodes: nodes, doing: "Noting how the nodes are"}) // it is only a note
	}
}
