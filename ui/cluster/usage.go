package cluster

import (
	"context"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/jobsettings"
)

// During reads every node's counters before and after some work, and gives the difference for each node that answered twice.
func (f *Fleet) During(ctx context.Context, work func()) ([]jobsettings.NodeUsage, error) {
	reading := call{request: request{Task: taskUsage}, nodes: f.Nodes, doing: "Reading the counters"}
	before, err := f.call(ctx, reading)
	if err != nil {
		return nil, err
	}
	work()
	after, err := f.call(ctx, reading)
	var all []jobsettings.NodeUsage
	for _, node := range f.reachable(f.Nodes) {
		usage := after[node].Usage
		usage.Node, usage.Rails = node, hw.UsageSince(before[node].Usage.Rails, usage.Rails)
		all = append(all, usage)
	}
	return all, err
}
