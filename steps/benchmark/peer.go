package benchmark

import (
	"context"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/step"
)

// Reach reads some of a peer's files. If ssh has something to ask first, lend gives it the terminal; lend may be nil.
func Reach(
	ctx context.Context, peer *host.Peer, patterns []string, lend func(context.Context, *step.Interactive) error,
) (bench.Node, error) {
	return peers.Reach(ctx, peer, patterns, lend)
}
