package network

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	survey := proof.Survey()
	if proof.IsAnswered(lookFromKey) {
		return result, nil
	}
	if len(survey.Ports()) == 0 {
		return result, errors.New("the software device did not appear; \"journalctl -u 'rdma-setup-*'\" may say why")
	}
	result.Facts = portFacts(survey)
	device, it := "device is", "it"
	if len(survey.Rails()) > 1 {
		device, it = "devices are", "them"
	}
	var routing step.Report
	if err := proveRouting(ctx, proof, &routing); err != nil {
		return result, err
	}
	connected, giveUp := tryConnection(ctx, proof)
	defer giveUp()
	visible, err := userspace.CheckVisible(ctx, proof.View, survey.Devices)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		result.Lead = "The RDMA " + device + " there."
		result.Notes = []string{"Whether programs can open " + it + " is unknown: ibv_devinfo is not installed."}
	case err != nil:
		return result, err
	default:
		result.Lead = "The RDMA " + device + " there, and programs can open " + it + "."
		result.Add(step.Good, "ibv_devinfo", "opens "+text.Few(visible))
	}
	summarisePorts(survey, &result.Report)
	result.Facts = slices.Concat(result.Facts, routing.Facts, connected())
	describeERDMA(ctx, survey, &result.Report)
	return result, nil
}

func summarisePorts(survey *hw.Survey, report *step.Report) {
	rails := survey.Rails()
	active := slices.DeleteFunc(slices.Clone(rails), func(p hw.Port) bool { return !p.Active() })
	down := slices.DeleteFunc(slices.Clone(rails), func(p hw.Port) bool { return p.Active() || p.InfiniBand && p.Linked() })
	switch {
	case len(down) == len(rails):
		report.Lead = "The RDMA device is there, but the fabric has no link."
		report.Summarise(step.Caution, "waiting for the other end: no port has a link")
	case len(down) > 0:
		report.Lead = fmt.Sprintf("Only %d of the %d rails have a link.", len(rails)-len(down), len(rails))
		report.Summarise(step.Caution, down[0].String()+" has no link")
	case len(active) < len(rails):
		report.Summarise(step.Good, "the link is up")
	case len(rails) > 1:
		report.Summarise(step.Good, text.Count(len(rails), "rail")+" are ACTIVE")
	default:
		report.Summarise(step.Good, rails[0].String()+" is ACTIVE")
	}
}

// proveRouting asks the kernel which way it would send from each rail's address, where rails share a network.
func proveRouting(ctx context.Context, proof *step.Proof, report *step.Report) error {
	var proven []string
	for _, link := range fabric.SharingRails(proof.Survey()) {
		holder := link.Holder()
		if only := interfaceKey.Value(proof.Look); only != "" && !link.Carries(only) {
			continue
		}
		routed := proof.Await(ctx, func() (string, bool) {
			return "Waiting for the routes of " + holder.Name, fabric.RoutesBySource(ctx, proof.View, holder.Name, holder.Address())
		})
		if !routed {
			return &step.Finding{
				Code: "network.shared-subnet", Severity: step.Fail, Subject: holder.Name,
				Observed: "What is sent from " + holder.Address().Addr().String() + " is not routed through " + holder.Name + " by a rule.",
				Why:      "The network service has not put the rule or its table in place, so this rail's traffic may use another.",
				Fix:      "See \"ip rule\" and the service's log, or give each rail a network of its own.",
			}
		}
		proven = append(proven, holder.Name)
	}
	if len(proven) > 0 {
		report.Add(step.Good, "Routing", "each address sends through its own rail: "+strings.Join(proven, ", "))
	}
	return nil
}

// tryConnection runs rping on each rail that has an address, beside the other proofs.
// A failure is only a caution: some cards cannot reach themselves.
func tryConnection(ctx context.Context, proof *step.Proof) (outcome func() []step.Fact, giveUp func()) {
	ctx, cancel := context.WithCancel(ctx)
	var pinging sync.WaitGroup
	var report step.Report
	if addresses := proof.Survey().ConnectableAddresses(); len(addresses) > 0 && proof.HasProgram("rping") {
		pinging.Go(func() {
			var connected []string
			for _, address := range addresses {
				if err := userspace.Ping(ctx, proof.Machine, address); err != nil {
					report.Add(step.Caution, "rping", "does not connect to "+address.String()+": "+err.Error())
				} else {
					connected = append(connected, address.String())
				}
			}
			if len(connected) > 0 {
				report.Add(step.Good, "rping", "connects to "+text.Few(connected))
			}
		})
	}
	return func() []step.Fact { pinging.Wait(); return report.Facts }, func() { cancel(); pinging.Wait() }
}
