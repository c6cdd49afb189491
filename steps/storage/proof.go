package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	r := readRequest(proof.Look)
	if len(r.sides(false)) == 0 {
		return result, nil
	}
	if !proof.Machine.Privileged() {
		result.Lead = "Storage is set up, but only root can test it."
		result.Summarise(step.Caution, "not proved: that needs root")
		return result, nil
	}
	if err := proof.Examine(ctx, ownChecks); err != nil {
		return result, err
	}
	var summary []string
	for _, s := range r.shares {
		result.Lead = "This node listens for RDMA. Data is measured when another node attaches."
		result.Add(step.Good, s.path, remoteFor(proof.View, s).String())
	}
	if len(r.shares) > 0 {
		summary = append(summary, text.Count(len(r.shares), "share")+" listening")
	}
	if len(r.shares) > 0 && !proof.Led {
		result.Notes = append(result.Notes, "On the other node, put that into the answer storage.attach, or run this and choose Attach:")
		result.Commands = []string{"sudo rdma-setup --only storage"}
	}
	mark := step.Good
	for _, one := range r.remotes {
		proof.ShowWork("Reading from "+one.String(), -1)
		reading, err := read(ctx, proof, one)
		if err != nil {
			return result, err
		}
		result.Facts, summary = append(result.Facts, reading.facts...), append(summary, reading.summary)
		if !reading.proved {
			mark = step.Caution
		}
	}
	if r.rdsPeer != "" {
		fact, err := proveRDS(ctx, proof, r.rdsPeer)
		if err != nil {
			return result, err
		}
		result.Facts, summary = append(result.Facts, fact), append(summary, "RDS answers")
	}
	switch {
	case mark != step.Good:
		result.Mark, result.Lead = mark, "The storage is attached, but not all of it could be proved."
	case len(r.remotes) > 0 || r.rdsPeer != "":
		result.Mark, result.Lead = mark, "Data has arrived over RDMA, and was measured."
	}
	if slices.ContainsFunc(r.shares, func(s share) bool { return s.protocol != nfs }) ||
		slices.ContainsFunc(r.remotes, func(one remote) bool { return one.protocol != nfs }) {
		result.Notes = slices.Insert(result.Notes, 0, "No disk was formatted, mounted or written to. Never mount one on two nodes at once.")
	}
	result.Summarise(mark, strings.Join(summary, "; "))
	return result, nil
}

func proveRDS(ctx context.Context, proof *step.Proof, name string) (step.Fact, error) {
	peer, err := findServer(ctx, proof.Look, name)
	if err != nil {
		return step.Fact{}, err
	}
	proof.ShowWork("Sending an RDS message to "+name, -1)
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	took, err := proof.Machine.PingRDS(ctx, peer.holder.Address().Addr(), peer.address)
	if err != nil {
		return step.Fact{}, notProved.Finding(name, "RDS over RDMA does not work: "+err.Error()+".",
			"On "+name+", tick \"RDS over RDMA\" in the Kernel step. It does not work over iWARP, or with this node itself.")
	}
	return step.NewFact(step.Good, "RDS", fmt.Sprintf("%s answered over RDMA in %s ms", name, text.Figure(took.Seconds()*1000))), nil
}
