package steps

import (
	"context"
	"slices"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/system/host"
)

const keyPeer = "benchmark.peer"

// benchmarkStep proves the whole set-up by moving data.
type benchmarkStep struct{}

func (benchmarkStep) describe() description {
	return description{name: "benchmark", title: "Benchmark", keys: []key{
		{name: keyPeer, about: "the node to measure against; empty for this one", check: optional(host.CheckPeerName), perNode: true},
	}}
}

func (benchmarkStep) plan(_ context.Context, l *look) (plan, error) {
	p := plan{measures: true}
	p.lead = "Now for the proof: move data over RDMA, and measure it."
	switch {
	case l.sample:
		p.notes = []string{"A sample machine cannot move data, so the tour replays a run that was recorded in the lab."}
	case l.awaits("kernel", "userspace", "network"):
		p.pending = "Nothing can be measured until the earlier steps have made their changes."
	case !slices.ContainsFunc(l.subject().ports(), hw.Port.Active):
		p.pending = "Nothing can be measured until a port is ACTIVE."
	case !l.HasProgram(bench.Test{Operation: bench.Write}.Program()):
		p.pending = "Nothing can be measured without perftest, which the Userspace step installs."
	default:
		p.notes = []string{"The best test is against a peer: another node with RDMA set up, which you can reach by ssh. " +
			"With no peer, this node talks to itself, which tests everything but the cable."}
		l.write(keyPeer, "Peer's name or address (leave empty for none):", optional(host.CheckPeerName))
	}
	return p, nil
}

func (benchmarkStep) prove(ctx context.Context, t *trial) (report, error) {
	if t.sample {
		return replay(ctx, t)
	}
	s := &session{Measurement: Measurement{Peer: first(t.answers[keyPeer])}, setup: t.walk.Setup, screen: t.walk.screen, cancel: t.cancel, finish: "Continue"}
	defer s.close()
	r, err := s.measure(ctx)
	if err != nil {
		return report{}, err
	}
	t.walk.outcome.Rows = s.measured.Rows
	var note string
	if r.earned, note = afterTrial(t.look); note != "" {
		r.notes = append(r.notes, note)
	}
	if r.shown = t.attended && !t.repairing; r.shown {
		err = s.explore(ctx, r)
	}
	return r, err
}
