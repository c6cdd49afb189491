package network

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/kernel"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/step"
)

func planAdapterPorts(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	p.Lead, p.Facts = "The driver has created these RDMA ports.", portFacts(survey)
	err = planPortMode(ctx, look, &p)
	switch {
	case err != nil || len(p.Actions) > 0:
		return p, err
	case addressKey.Value(look) != "" && len(survey.RailLinks()) == 0 && survey.HasInfiniBand() && interfaceKey.Value(look) == "":
		return awaitIPoIB(look, p)
	case len(survey.Links) == 0:
		return p, nil
	}
	if len(erdmaDevices(survey)) > 0 && interfaceKey.Value(look) == "" {
		return planERDMAPorts(ctx, look, p)
	}
	targets, err := chooseTargets(look)
	if err == nil {
		err = planSettings(ctx, look, targets, &p)
	}
	return p, err
}

// planPortMode asks only while none of the ports has a link, which is how the wrong mode shows.
func planPortMode(ctx context.Context, look *step.Look, p *step.Plan) error {
	survey := look.Survey()
	ports := survey.Rails()
	if named := survey.PortsNamed(interfaceKey.Value(look)); len(named) > 0 {
		ports = named
	}
	if !slices.ContainsFunc(ports, func(port hw.Port) bool { return fabric.MayBeDualMode(survey.AdapterOf(port.Device)) }) {
		return nil
	}
	mode := portModeKey.Value(look)
	if !slices.ContainsFunc(ports, hw.Port.Linked) {
		mode = look.Choose(portModeKey, "The fabric has no link. Many of these cards can speak either; what is at the other end?",
			step.Option{Value: keepMode, Label: "Leave the ports as they are", Hint: "check the cable first", Recommended: true},
			step.Option{Value: string(fabric.InfiniBand), Label: "InfiniBand"},
			step.Option{Value: string(fabric.Ethernet), Label: "Ethernet"})
	}
	if mode == "" || mode == keepMode {
		return nil
	}
	actions, inFirmware := fabric.PlanPortMode(survey, ports, fabric.Mode(mode))
	if !inFirmware {
		step.ReplanAfter(actions)
		p.Actions = actions
		return nil
	}
	install, err := packages.EnsurePrograms(ctx, look, "mstconfig")
	if err == nil && len(install) == 0 {
		err = checkFirmwareAccess(ctx, look, survey.AdapterOf(ports[0].Device).Address)
	}
	if err != nil {
		return err
	}
	step.ReplanAfter(install) // so that the card is asked before it is written to
	p.Actions, p.Reboot = slices.Concat(install, actions), "The adapter takes its new mode at the next boot."
	return nil
}

// checkFirmwareAccess has mstconfig read a card's settings. Under lockdown the kernel refuses writes to PCI config space
// (drivers/pci/pci-sysfs.c), which it needs even for that, unless the module mstflint_access serves it.
func checkFirmwareAccess(ctx context.Context, look *step.Look, address string) error {
	output, err := look.Query(ctx, "mstconfig", "--dev", address, "query")
	if _, failed := errors.AsType[*host.ExitError](err); !failed || host.Builder() == nil {
		return nil // without root it cannot tell, and such a plan is only shown
	}
	lines := strings.Split(strings.TrimSpace(output), "\n")
	observed := "mstconfig cannot read the settings of the card at " + address + ": " + lines[len(lines)-1]
	if lock := kernel.ReadLockdown(look.View); lock.Reason != "" {
		return firmwareLocked.Finding(address, observed,
			"Set the port's type on the card's page of the machine's firmware settings, or boot once without Secure Boot.")
	}
	return errors.New(observed)
}

// awaitIPoIB is for an address that has no interface to go on, which InfiniBand gets only from the module ib_ipoib.
func awaitIPoIB(look *step.Look, p step.Plan) (step.Plan, error) {
	p.Requests = step.Answers{kernel.FeaturesAnswer: {"ipoib"}}
	if look.Awaits("kernel") || !look.Whole() || !look.RunsPrograms() {
		p.Pending = "The interface appears once the Kernel step has loaded IP over InfiniBand."
		return p, nil
	}
	return p, errors.New(addressKey.Name + " needs an interface, and the fabric has none; do the Kernel step, which loads ib_ipoib")
}
