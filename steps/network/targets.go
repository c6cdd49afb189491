package network

import (
	"fmt"
	"net/netip"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// target is a port's link, with the interface on it that is to be set up.
type target struct {
	link   hw.Link
	holder hw.Interface
	// address is the one that follows from its cable, if any does.
	address netip.Prefix
}

func railTargets(survey *hw.Survey) []target {
	var targets []target
	for _, link := range survey.RailLinks() {
		targets = append(targets, target{link: link, holder: link.Holder()})
	}
	return targets
}

// namedTarget finds the link that has an interface, or that a bond, a bridge, a VLAN or a partition is built on.
func namedTarget(survey *hw.Survey, name string) (target, error) {
	for _, link := range slices.Concat(survey.RailLinks(), survey.Links) {
		switch {
		case link.Name == name:
			return target{link: link, holder: link.Holder()}, nil
		case link.Carries(name):
			return target{link: link, holder: link.HolderNamed(name)}, nil
		case slices.Contains(link.Stack()[0].Below, name):
			return target{link: link, holder: link.Holder()}, nil
		}
	}
	return target{}, fmt.Errorf("the answers name %s, which is not the interface of an RDMA port here", name)
}

// onlyInterface is the one interface to set up, or "" for all rails.
// An answer from a run that knew only one interface must not keep the other rails out for ever, so it is put again.
func onlyInterface(look *step.Look) string {
	name, rails := interfaceKey.Value(look), look.Survey().RailLinks()
	if name == "" || len(rails) < 2 {
		return name
	}
	return look.Choose(interfaceKey, "Your answers name one interface. Which should be set up?",
		step.Option{Value: name, Label: "Only " + name},
		step.Option{Value: "", Label: "All " + text.Count(len(rails), "rail")})
}

func chooseTargets(look *step.Look) ([]target, error) {
	name := onlyInterface(look)
	if name == "" {
		return railTargets(look.Survey()), nil
	}
	only, err := namedTarget(look.Survey(), name)
	return []target{only}, err
}

func describeTargets(targets []target) string {
	if len(targets) == 1 {
		return targets[0].holder.Name
	}
	return "the " + text.Count(len(targets), "rail")
}
