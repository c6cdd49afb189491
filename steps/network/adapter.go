package network

import (
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

func planAdapterPorts(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	p.Lead, p.Facts = "The driver has created these RDMA ports.", portFacts(survey)
	err = planPortMode(ctx, look, &p)
	if err != nil || len(p.Actions) > 0 || len(survey.Links) == 0 {
		return p, err
	}
	if len(erdmaDevices(survey)) > 0 && interfaceKey.Value(look) == "" {
		return planERDMAPorts(ctx, look, p)
	}
	targets, err := chooseTargets(look)
	if err == nil {
		p.Actions, err = planSettings(ctx, look, targets)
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
	if !look.HasProgram("mstconfig") {
		install, err := look.Supply.Ensure(ctx, look.View, []string{"mstflint"})
		if err != nil {
			return err
		}
		actions = append(install, actions...)
	}
	p.Actions, p.Reboot = actions, "The adapter takes its new mode at the next boot."
	return nil
}
