// Package benchmark is the step that proves the whole set-up by moving data. "rdma-setup bench" is the same code, alone.
package benchmark

import (
	"context"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/kernel"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/step"
)

var peerKey = step.TextKey{
	Name:       "benchmark.peer",
	About:      "the node to measure against, as ssh takes it; empty for this one",
	Default:    "This node",
	Check:      host.CheckPeerName,
	MayBeEmpty: true,
	PerNode:    true,
	Routine:    true,
	Role:       step.PeerName,
	NamesNodes: true,
}

// failures are those that perftest's own output does not name.
var failures = []step.Failure{
	peers.Unreachable,
	{Code: "bench.peer-lost", Why: "The peer went down during the test, or the network to it did."},
	{Code: "bench.server-died", Why: "perftest on the peer was killed during the test."},
	{Code: "bench.no-such-port", Why: "A node does not have the device or port that was asked for."},
	{Code: "bench.no-common-transport", Why: "Both ends must speak the same one of InfiniBand, RoCE and iWARP."},
	{Code: bench.CodeApart, Why: "Without a switch, a node reaches only those that it has a cable to."},
	{Code: "bench.no-gpu", Why: "Measuring from a GPU takes the GPU, its driver, an adapter, and a perftest that was built for it."},
	{Code: "bench.no-loopback", Why: "This kind of device cannot connect to its own node, so it needs a peer."},
	{Code: "bench.qperf-missing", Why: "The comparison with TCP needs qperf at both ends."},
	{Code: "bench.failed", Why: "The two ends could not complete a test, and perftest did not say why."},
}

// Step declares the Benchmark step.
func Step() step.Step {
	return step.Step{
		Name:        "benchmark",
		Title:       "Benchmark",
		Purpose:     "move data over RDMA, and measure it",
		Explanation: assets.Explanation("benchmark"),
		Needs:       []string{"kernel", "userspace", "network", "subnet"},
		Measures:    true,
		Keys:        []step.Key{peerKey},
		Queries:     peers.Queries,
		Failures:    failures,
		// What is wrong with a slot shows only as a slow result.
		Checks: func(exam *step.Exam) []step.Check { return hw.SlotChecks(exam.Survey) },
		Plan:   plan,
		Prove:  prove,
		Status: status,
	}
}

func plan(_ context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "Now for the proof: move data over RDMA, and measure it."
	switch {
	case look.Sample:
		p.Notes = []string{"A sample machine cannot move data, so the tour replays a run that was recorded in the lab."}
	case look.Awaits("kernel", "userspace", "network"):
		p.Pending = "Nothing can be measured until the earlier steps have made their changes."
	case !look.Survey().FabricWorks():
		p.Pending = "Nothing can be measured until a port is ACTIVE."
	case !look.HasProgram(bench.Test{Operation: bench.Write}.Program()):
		p.Pending = "Nothing can be measured without perftest, which the Userspace step installs."
	default:
		p.Notes = []string{"The best test is against a peer: another node with RDMA set up, which you can reach by ssh. " +
			"With no peer, this node talks to itself, which tests everything but the cable."}
		look.Enter(peerKey, "Peer's name or address (leave empty for none):", "")
	}
	return p, nil
}

func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	if proof.Sample {
		result.Report, err = replay(ctx, proof)
		return result, err
	}
	s := &session{Measurement: Measurement{Peer: peerKey.Value(proof.Look)}, proof: proof, finishLabel: "Continue"}
	defer s.close()
	if result.Report, err = s.measure(ctx); err != nil {
		return result, err
	}
	result.Rows = s.measured.Rows
	if s.measured.Failure != nil {
		return result, s.measured.Failure
	}
	endTrial(proof.Look, &result)
	if proof.Attended && !proof.Repairing {
		result.Shown = true
		err = s.explore(ctx, result.Report)
	}
	return result, err
}

// endTrial makes a kernel that was started only once the default, now that it has carried traffic.
func endTrial(look *step.Look, result *step.Result) {
	release := look.KernelRelease()
	if look.TrialKernel != release {
		return
	}
	loader := kernel.FindBootLoader(look.View)
	switch {
	case loader.IsDefault(look.View, release):
	case loader.Instructable():
		result.FollowUp = []step.Action{loader.PlanDefault(look.View, release)}
	default:
		result.Notes = append(result.Notes, "Kernel "+release+" has proven itself: make it the default in your boot loader.")
	}
}
