package steps

import (
	"context"
	"errors"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// sshOwnFailure is the status with which ssh reports its own trouble, rather than the remote command's.
const sshOwnFailure = 255

// reach reads a peer's RDMA devices. If ssh has something to ask first, it gets the terminal.
func reach(ctx context.Context, t *trial, peer *host.Peer) (bench.Node, error) {
	t.walk.Front.Show(t.walk.working("Connecting to "+peer.Name+" over ssh", t.cancel))
	view, address, err := peer.Capture(ctx, bench.Patterns())
	if exit, ok := errors.AsType[*host.ExitError](err); ok && t.walk.Attended && wantsPrompt(exit) {
		if t.walk.Front.Lend(ctx, peer.Login()) == nil {
			view, address, err = peer.Capture(ctx, bench.Patterns())
		}
	}
	if err != nil {
		return bench.Node{}, &check.Finding{
			Code: "bench.peer-unreachable", Severity: check.Fail, Subject: peer.Name,
			Observed: "Cannot reach " + peer.Name + ". " + err.Error(),
			Why:      "The far end of the test is started over ssh, with your own keys and settings.",
			Fix:      "Check the name, and that \"ssh " + peer.Name + "\" works from this machine.",
		}
	}
	return bench.Node{Name: peer.Name, View: view, Programs: peer, Reached: address}, nil
}

func wantsPrompt(exit *host.ExitError) bool {
	return exit.Status == sshOwnFailure &&
		(strings.Contains(exit.Output, "Permission denied") || strings.Contains(exit.Output, "Host key verification failed"))
}
