package benchmark

import (
	"cmp"
	"context"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// status gives the latest bandwidth that this node has kept. It has no tick, since it says nothing of the present.
func status(_ context.Context, look *step.Look) []step.Item {
	results, _ := PastResults(look.View, change.ResultDir(host.Local())) // the next measurement reports a damaged file
	for _, last := range slices.Backward(results) {
		if last.Row.Gbps != nil {
			what := text.Rate(*last.Row.Gbps) + " from " + last.Device + " to " + cmp.Or(last.Peer, "itself") + ", " + text.TimeOfDay(last.Time)
			return []step.Item{{Kind: "Measured", What: what}}
		}
	}
	return nil
}
