package cli

import (
	"cmp"
	"context"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/steps/benchmark"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

// findPeer reads a peer over ssh, or from a folder or a snapshot. It is nil where neither is named.
func (a *app) findPeer(ctx context.Context, name, root string, patterns []string) (node *bench.Node, done func(), err error) {
	switch {
	case name != "" && root != "":
		return nil, nil, usagef("--peer-root stands in for a peer, so it cannot go with the name of one")
	case root != "":
		view, err := a.openCopy("--peer-root", root)
		if err != nil {
			return nil, nil, err
		}
		return &bench.Node{Name: cmp.Or(view.Hostname(), "the peer"), View: view, Survey: walk.Survey(a.steps, view)}, func() {}, nil
	case name == "":
		return nil, func() {}, nil
	case a.root != "":
		return nil, nil, usagef("--root runs no program, so it cannot reach a peer; --peer-root reads a copy of one")
	}
	peer, err := host.NewPeer(host.Local(), name)
	if err != nil {
		return nil, nil, usageError{err}
	}
	done = func() { _ = peer.Close() } // only an empty folder in /tmp is at stake
	var lend func(context.Context, *host.Interactive) error
	if isTerminal(a.stdin) {
		lend = ui.Plain(a.stdin, a.stderr).Lend
	}
	reached, err := benchmark.Reach(ctx, peer, patterns, lend)
	if err != nil {
		done()
		return nil, nil, err
	}
	reached.Survey = walk.Survey(a.steps, reached.View)
	return &reached, done, nil
}

func (a *app) planBench(ctx context.Context, m benchmark.Measurement, peerRoot string) error {
	if m.Typed {
		return usagef("--plan looks at the peer, so it cannot go with --no-ssh")
	}
	view, err := a.view()
	if err != nil {
		return err
	}
	here := bench.Node{Name: view.Hostname(), View: view, Survey: walk.Survey(a.steps, view)}
	var planned benchmark.Planned
	there, done, err := a.findPeer(ctx, m.Peer, peerRoot, bench.Patterns())
	if err == nil {
		defer done()
		planned, err = benchmark.Plan(m, here, *cmp.Or(there, &here))
	}
	if err != nil {
		return a.failedWithout("paths", err)
	}
	var status error
	for _, path := range planned.Paths {
		if path.Failure != nil {
			status = exitWith(exitFailed)
		}
	}
	if a.json {
		return cmp.Or(printJSON(a.stdout, fields{"paths": planned.Paths, "unpaired": list(planned.Unpaired)}), status)
	}
	ui.Print(a.stdout, planned.Report.Screen(step.Frame{}, step.Findings))
	return status
}
