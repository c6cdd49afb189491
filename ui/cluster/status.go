package cluster

import (
	"context"

	"rdma-setup/hw/fabric"
)

// NodePorts is one node's RDMA ports.
type NodePorts struct {
	Node  string              `json:"node"`
	Ports []fabric.PortStatus `json:"ports"`
}

// Status lists the ports of every node that answers. With a root, each reads that folder in place of itself.
func (f *Fleet) Status(ctx context.Context, root string) ([]NodePorts, error) {
	replies, err := f.call(ctx, call{
		request: request{Task: taskStatus, Root: root}, nodes: f.Nodes, as: asRootIfCan, doing: "Looking at the nodes",
	})
	var nodes []NodePorts
	for _, node := range f.reachable(f.Nodes) {
		nodes = append(nodes, NodePorts{node, append([]fabric.PortStatus{}, replies[node].Ports...)})
	}
	return nodes, err
}
