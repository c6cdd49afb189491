package network

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	survey := proof.Survey()
	ports := survey.Ports()
	if len(ports) == 0 {
		return result, errors.New("the software device did not appear; \"journalctl -u 'rdma-setup-*'\" may say why")
	}
	result.Facts = portFacts(ports)
	visible, err := userspace.CheckVisible(ctx, proof.View, survey.Devices)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		result.Lead = "The RDMA device is there."
		result.Notes = []string{"Whether programs can open it is unknown: ibv_devinfo is not installed."}
	case err != nil:
		return result, err
	default:
		result.Lead = "The RDMA device is there, and programs can open it."
		result.Add(step.Good, "ibv_devinfo", "opens "+strings.Join(visible, ", "))
	}
	active := slices.IndexFunc(ports, hw.Port.Active)
	switch {
	case active >= 0:
		result.Summarise(step.Good, ports[active].String()+" is ACTIVE")
	case slices.ContainsFunc(ports, func(p hw.Port) bool { return p.InfiniBand && p.Linked() }):
		result.Summarise(step.Good, "the link is up")
	default:
		result.Lead = "The RDMA device is there, but no port has a link."
		result.Summarise(step.Caution, "waiting for the other end: no port has a link")
	}
	tryConnection(ctx, proof, &result.Report)
	describeERDMA(ctx, survey, &result.Report)
	return result, nil
}

// tryConnection runs rping once a port has an address. A failure is only a caution: some cards cannot reach themselves.
func tryConnection(ctx context.Context, proof *step.Proof, report *step.Report) {
	address := proof.Survey().ConnectableAddress()
	if !address.IsValid() || !proof.HasProgram("rping") {
		return
	}
	if err := userspace.Ping(ctx, proof.Machine, address); err != nil {
		report.Add(step.Caution, "rping", "does not connect to "+address.String()+": "+err.Error())
	} else {
		report.Add(step.Good, "rping", "connects to "+address.String())
	}
}
