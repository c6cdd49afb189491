package lossless

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

func prove(ctx context.Context, proof *step.Proof) (r step.Result, err error) {
	wanted := chosenClass(proof.Look)
	if len(roceRails(proof.Survey())) == 0 || !enableKey.Value(proof.Look) {
		r.Lead = "Nothing was set up. What an earlier run has set up stays until \"rdma-setup undo\" takes it back."
		r.Summarise(step.Skipped, "not set up")
		return r, nil
	}
	rails, err := readRails(ctx, proof.Survey())
	if err != nil {
		return r, err
	}
	for _, one := range rails {
		if err := readBack(ctx, proof, one, wanted); err != nil {
			return r, err
		}
	}
	unproved := map[string][]rail{} // by the reason
	var proved []rail
	for _, one := range rails {
		switch why, err := proveTraffic(ctx, proof, one, wanted); {
		case err != nil:
			return r, err
		case why == "":
			proved = append(proved, one)
		default:
			unproved[why] = append(unproved[why], one)
		}
	}
	r.Report = describe(proof, rails, proved, unproved, wanted)
	return r, nil
}

func readBack(ctx context.Context, proof *step.Proof, r rail, wanted class) error {
	again := "Something may have changed it since. Set it again: sh " + service.Script() + " "
	for _, c := range r.cards {
		if slices.ContainsFunc(c.settings(wanted), func(s persistent.Setting) bool { return !s.Holds }) {
			return notInClass.Finding(c.name, c.name+" does not have the priorities and pauses that it was given.",
				"lldpad or a vendor's service may own them. Stop that, and then run: sh "+service.Script()+" "+c.name)
		}
	}
	value, err := host.Output(ctx, proof.Machine, step.Command{Args: []string{"sh", helper, r.Name, "rdma_cm", r.serviceFile()}})
	if first, _, _ := strings.Cut(value, "\n"); err == nil && strings.TrimSpace(first) != strconv.Itoa(wanted.typeOfService()) {
		return notInClass.Finding(r.Name, "The type of service of "+r.Name+" is "+text.Safe(strings.TrimSpace(first))+".", again+r.Name)
	}
	return err
}

// proveTraffic sends over a connection that names no type of service, and says why that proves nothing, if it does not.
func proveTraffic(ctx context.Context, proof *step.Proof, r rail, wanted class) (whyNot string, err error) {
	before, counted := r.sent(proof.View, wanted)
	switch {
	case !counted:
		return "the driver counts no bytes by priority", nil
	case proof.Peer == "":
		return "no traffic leaves the port without a peer", nil
	}
	proof.ShowWork("Sending marked traffic on "+r.Name, -1)
	var row bench.Row
	err = peers.WithRails(ctx, proof, proof.Peer, func(pairing bench.Pairing) (err error) {
		paths := pairing.Usable()
		if i := slices.IndexFunc(paths, func(path bench.Path) bool { return path.Client.Port.Name() == r.Port.Name() }); i >= 0 {
			test := bench.Test{Operation: bench.Write, Options: bench.Options{Seconds: testSeconds, Extra: []string{"-R"}}}
			row, err = peers.Measure(ctx, test, paths[i])
		}
		return err
	})
	if err != nil || row.Gbps == nil {
		return "perftest did not run to " + proof.Peer + "; see \"rdma-setup bench " + proof.Peer + "\"", ctx.Err()
	}
	// Some cards refresh their counters only once a second.
	host.Pause(ctx, 2*time.Second)
	after, _ := r.sent(proof.View, wanted)
	return "", cmp.Or(ctx.Err(), checkLanded(r.Name, wanted, *row.Gbps, after-before))
}

const testSeconds = 2

// checkLanded wants at least half of what perftest has sent in the priority's counter.
func checkLanded(name string, wanted class, gbps float64, counted uint64) error {
	sent := gbps * 1e9 / 8 * testSeconds
	if float64(counted) >= sent/2 {
		return nil
	}
	return notInClass.Finding(name, fmt.Sprintf("%s sent %s, and counted only %s of it under priority %d.",
		name, text.Size(int64(sent)), text.Size(int64(counted)), wanted.priority),
		"See that it trusts DSCP (dcb app show dev "+name+"), and that no vendor's setting forces another traffic class.")
}

// sent is how many bytes the rail's cards have sent with the priority.
func (r rail) sent(view *step.View, wanted class) (bytes uint64, counted bool) {
	for _, c := range r.cards {
		value, has := view.InterfaceStatistics(c.name)[wanted.fill(c.driver.Sent)]
		bytes, counted = bytes+value, counted || has
	}
	return bytes, counted
}

func describe(proof *step.Proof, rails, proved []rail, unproved map[string][]rail, wanted class) (r step.Report) {
	r.Mark, r.Lead = step.Good, fmt.Sprintf("RoCE's traffic leaves this node in priority %d.", wanted.priority)
	r.Summarise(step.Good, fmt.Sprintf("traffic counted in priority %d; congestion not tested", wanted.priority))
	if len(unproved) > 0 {
		r.Mark, r.Lead = step.Waiting, "The settings are in place. That traffic lands in its priority is not proved."
		r.Summarise(step.Waiting, "set, but not proved")
	}
	if len(proved) > 0 {
		r.Add(step.Good, "Traffic", names(proved)+fmt.Sprint(": counted in priority ", wanted.priority))
	}
	for _, why := range slices.Sorted(maps.Keys(unproved)) {
		r.Add(step.Waiting, "Not proved", names(unproved[why])+": "+why)
	}
	if first := rails[0]; len(first.cards) > 0 && !first.setsECN(proof.View, wanted) {
		r.Add(step.Waiting, "ECN here", first.cards[0].driver.ECNDefault)
	}
	r.Add(step.Neutral, "Switches", "must match this:")
	r.Facts = append(r.Facts, switchSettings(wanted, driverOf(proof.View, rails[0].Name))...)
	r.Notes = []string{
		"A quiet network proves nothing about congestion. Have several nodes send to one, and see in \"rdma-setup watch\" " +
			"that there are pauses or marks, and no retransmits.",
		fmt.Sprintf("NCCL marks its own packets, and needs NCCL_IB_TC=%d, which the GPU step writes.", wanted.typeOfService()),
	}
	if wanted.dscp != usualDSCP {
		r.Notes[1] += fmt.Sprintf(" UCX needs UCX_IB_TRAFFIC_CLASS=%d.", wanted.typeOfService())
	}
	return r
}
