package steps

import (
	"context"
	"errors"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
)

// Reach reads some of a peer's files. If ssh has something to ask first, lend gives it the terminal; lend may be nil.
func Reach(ctx context.Context, peer *host.Peer, patterns []string, lend func(context.Context, *host.Interactive) error) (bench.Node, error) {
	view, address, err := host.Capture(ctx, peer, patterns)
	if exit, ok := errors.AsType[*host.ExitError](err); ok && lend != nil && wantsPrompt(exit) && lend(ctx, peer.Login()) == nil {
		view, address, err = host.Capture(ctx, peer, patterns)
	}
	if err != nil {
		return bench.Node{}, &check.Finding{
			Code: "bench.peer-unreachable", Severity: check.Fail, Subject: peer.Name,
			Observed: "Cannot reach " + peer.Name + ". " + err.Error(),
			Why:      "A peer is reached over ssh, with your own keys and settings.",
			Fix:      "Check the name, and that \"ssh " + peer.Name + "\" works from this machine. Without ssh, use \"rdma-setup bench --no-ssh " + peer.Name + "\".",
		}
	}
	return bench.Node{Name: peer.Name, View: view, Programs: peer, Reached: address, MayVanish: true}, nil
}

func wantsPrompt(exit *host.ExitError) bool {
	return host.Lost(exit) &&
		(strings.Contains(exit.Output, "Permission denied") || strings.Contains(exit.Output, "Host key verification failed"))
}
