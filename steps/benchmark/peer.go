package benchmark

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/steps/step"
)

var peerUnreachable = step.Failure{
	Code: "bench.peer-unreachable",
	Why:  "A peer is reached over ssh, with your own keys and settings.",
}

// Reach reads some of a peer's files. If ssh has something to ask first, lend gives it the terminal; lend may be nil.
func Reach(
	ctx context.Context, peer *host.Peer, patterns []string, lend func(context.Context, *step.Interactive) error,
) (bench.Node, error) {
	view, address, err := host.Capture(ctx, peer, append(slices.Clip(patterns), change.StateDir+"/state.json"))
	if lend != nil && wantsPrompt(err) {
		if loginErr := lend(ctx, peer.Login()); loginErr == nil {
			view, address, err = host.Capture(ctx, peer, append(slices.Clip(patterns), change.StateDir+"/state.json"))
		}
	}
	if err != nil {
		return bench.Node{}, peerUnreachable.Finding(peer.Name, "Cannot reach "+peer.Name+". "+err.Error(),
			"Check the name, and that \"ssh "+peer.Name+"\" works from this machine. "+
				"Without ssh, use \"rdma-setup bench --no-ssh "+peer.Name+"\".")
	}
	return bench.Node{Name: peer.Name, View: host.Allow(view, queries...), Programs: peer, Reached: address, MayVanish: true}, nil
}

// wantsPrompt reports whether ssh failed because it could not ask for a password or about a host key.
func wantsPrompt(err error) bool {
	exit, ok := errors.AsType[*host.ExitError](err)
	return ok && host.Lost(exit) &&
		(strings.Contains(exit.Output, "Permission denied") || strings.Contains(exit.Output, "Host key verification failed"))
}
