// Package network is the step that brings the RDMA ports up: it creates a software device where one is wanted,
// and gives an interface its address and settings.
package network

import (
	"context"
	"slices"
	"time"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

var (
	noDevice = step.Failure{
		Code: "network.no-device",
		Why:  "The driver is not loaded, or it could not start the adapter, or RDMA is switched off in the adapter's firmware.",
	}
	noEthernet = step.Failure{
		Code: "network.no-ethernet",
		Why:  "Software RDMA needs a plain Ethernet interface, a bond or a bridge; the kernel refuses a VLAN.",
	}
)

// Step declares the Network step.
func Step() step.Step {
	const quick, slow = 10 * time.Second, 20 * time.Second
	return step.Step{
		Name:        "network",
		Title:       "Network",
		Purpose:     "bring the ports up, with their addresses",
		Explanation: assets.Explanation("network"),
		Needs:       []string{"kernel", "userspace"},
		Keys:        []step.Key{interfaceKey, portModeKey, addressKey, mtuKey, ipoibModeKey, firewallKey},
		Risks: []step.Risk{
			{Name: fabric.RiskChangeNetwork, Warning: "An interface would be changed in a way that can cut your connection."},
			{Name: fabric.RiskChangeFirmware, Warning: "A setting would be written into the adapter."},
		},
		Queries: []step.Query{
			step.NewQuery(quick, "arping", "-D"),
			step.NewQuery(quick, "dcb", "pfc", "show"),
			step.NewQuery(quick, "eadm", "ver"),
			step.NewQuery(quick, "ip", "rule", "show"),
			step.NewQuery(quick, "ping", "-c"),
			step.NewQuery(slow, "firewall-cmd", "--get-zone-of-interface"),
			step.NewQuery(slow, "ibv_devinfo"),
			step.NewQuery(slow, "nft", "list", "ruleset"),
			step.NewQuery(slow, "nmcli", "--get-values", "show"),
		},
		Failures: []step.Failure{noDevice, noEthernet},
		Checks:   checks,
		Plan:     plan,
		Prove:    prove,
		Remember: rememberBaseline,
	}
}

func checks(exam *step.Exam) []step.Check {
	return slices.Concat(fabric.PortChecks(exam.Survey), fabric.AddressChecks(exam.Survey, exam.Peer), []step.Check{driftCheck(exam)})
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	switch {
	case survey.WantedSoftware != nil:
		return planSoftwareDevice(ctx, look)
	case len(survey.Devices) > 0:
		return planAdapterPorts(ctx, look)
	case look.Awaits("kernel") || !look.Whole():
		p.Lead = "The adapter has no ports to show yet."
		p.Pending = "The ports appear once the Kernel step has loaded the driver."
		return p, nil
	}
	return p, noDevice.Finding(look.Hostname(), "The kernel has no RDMA device.",
		"Do the Kernel step, then look for the driver's messages in \"dmesg\".")
}

func portFacts(ports []hw.Port) []step.Fact {
	var facts []step.Fact
	for _, port := range ports {
		kind := "Ethernet"
		if port.InfiniBand {
			kind = "InfiniBand"
		}
		mark, state := describeState(port)
		facts = append(facts, step.NewFact(mark, port.String(), kind, state))
	}
	return facts
}

func describeState(port hw.Port) (step.Mark, string) {
	switch {
	case port.Active():
		return step.Good, "ACTIVE: ready for traffic"
	case port.InfiniBand && port.Linked():
		return step.Waiting, port.State + ": cabled, and waiting for a subnet manager"
	}
	return step.Caution, port.State + ": no cable, or nothing at its other end"
}
