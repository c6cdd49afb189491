// Package peers reaches another node over ssh, for a step that measures against it.
package peers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"rdma-setup/bench"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// Queries are asked of both ends of a test.
var Queries = []step.Query{
	step.NewQuery(20*time.Second, "ib_write_bw", "--version"),
	step.NewQuery(20*time.Second, "ib_write_bw", "--help"),
	step.NewQuery(20*time.Second, "ibv_devinfo"),
}

// Unreachable is the failure of a peer that ssh cannot reach.
var Unreachable = step.Failure{
	Code: "bench.peer-unreachable",
	Why:  "A peer is reached over ssh, with your own keys and settings.",
}

// Reach reads some of a peer's files. If ssh has something to ask first, lend gives it the terminal; lend may be nil.
func Reach(
	ctx context.Context, peer *host.Peer, patterns []string, lend func(context.Context, *step.Interactive) error,
) (bench.Node, error) {
	patterns = append(slices.Clip(patterns), change.StateDir+"/state.json") // it has the roles of the peer's ports
	view, address, err := host.Capture(ctx, peer, patterns)
	if lend != nil && wantsPrompt(err) {
		if loginErr := lend(ctx, peer.Login()); loginErr == nil {
			view, address, err = host.Capture(ctx, peer, patterns)
		}
	}
	if err != nil {
		return bench.Node{}, Unreachable.Finding(peer.Name, "Cannot reach "+peer.Name+". "+err.Error(),
			"Check the name, and that \"ssh "+peer.Name+"\" works from this machine. "+
				"Without ssh, use \"rdma-setup bench --no-ssh "+peer.Name+"\".")
	}
	return bench.Node{Name: peer.Name, View: host.Allow(view, Queries...), Programs: peer, Reached: address, MayVanish: true,
		Tunnel: peer.Tunnel}, nil
}

// wantsPrompt reports whether ssh failed because it could not ask for a password or about a host key.
func wantsPrompt(err error) bool {
	exit, ok := errors.AsType[*host.ExitError](err)
	return ok && host.Lost(exit) &&
		(strings.Contains(exit.Output, "Permission denied") || strings.Contains(exit.Output, "Host key verification failed"))
}

// Host is a peer's name without the user that ssh may have been given with it.
func Host(peer string) string { return peer[strings.Index(peer, "@")+1:] }
