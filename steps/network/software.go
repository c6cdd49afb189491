package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

func planSoftwareDevice(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	p.Lead = survey.WantedSoftware.Software + " runs on top of an Ethernet interface, which keeps working as before."
	names, err := softwareInterfaces(look)
	if err != nil {
		return p, err
	}
	if len(names) > 1 {
		p.Lead, p.Facts = "These software devices are the node's rails.", portFacts(survey)
	}
	targets, err := planTargets(look, names, &p)
	if err != nil {
		return p, err
	}
	err = planSettings(ctx, look, targets, &p)
	return p, err
}

// planTargets finds the ports on some interfaces. Without an adapter it plans software devices, which their settings need not wait for.
func planTargets(look *step.Look, names []string, p *step.Plan) (targets []target, err error) {
	survey, toMake := look.Survey(), 0
	for _, name := range names {
		found, notFound := namedTarget(survey, name)
		switch {
		case survey.WantedSoftware == nil && notFound != nil:
			return nil, notFound
		case survey.WantedSoftware == nil:
			targets = append(targets, found)
			continue
		case !look.Exists("/sys/class/net/" + name):
			return nil, fmt.Errorf("the answers name %s, and this machine has no such interface", name)
		}
		device, err := fabric.PlanSoftwareDevice(survey, underVLAN(survey, name), toMake)
		if err != nil {
			return nil, err
		}
		if holder := survey.Interface(name); notFound != nil {
			found = target{link: hw.Link{Name: name, Up: holder.Up, MTU: holder.MTU}, holder: holder}
			toMake++
		}
		targets, p.Actions = append(targets, found), append(p.Actions, change.Serving(devicePart(underVLAN(survey, name)), device)...)
	}
	return targets, nil
}

// softwareInterfaces lists the interfaces to set up: the rails where there are several already, or else one that is chosen.
func softwareInterfaces(look *step.Look) ([]string, error) {
	rails := look.Survey().RailLinks()
	if len(rails) < 2 {
		name, err := chooseEthernet(look)
		return []string{name}, err
	}
	if name := onlyInterface(look); name != "" {
		return []string{name}, checkEthernet(look, name)
	}
	var names []string
	for _, rail := range rails {
		names = append(names, rail.Name)
	}
	return names, nil
}

// underVLAN is the interface that gets the device. The kernel refuses a VLAN, which uses the device below it.
func underVLAN(survey *hw.Survey, name string) string {
	if link := survey.Interface(name); link.Kind == hw.VLAN && len(link.Below) == 1 {
		return link.Below[0]
	}
	return name
}

// chooseEthernet recommends the interface that has a software device already, or else the best one.
func chooseEthernet(look *step.Look) (string, error) {
	survey := look.Survey()
	links := hw.EthernetInterfaces(look.View)
	if len(links) == 0 {
		observed := "This machine has no Ethernet interface for " + survey.WantedSoftware.Software + " to use."
		return "", noEthernet.Finding(look.Hostname(), observed, "Add one, then try again.")
	}
	inUse := func(link hw.Ethernet) bool {
		return slices.ContainsFunc(survey.Devices, func(d hw.Device) bool { return d.Parent == link.Name })
	}
	best := max(slices.IndexFunc(links, inUse), 0)
	var options []step.Option
	for i, link := range links {
		options = append(options, step.Option{Value: link.Name, Label: link.Name, Hint: ethernetHint(survey, link), Recommended: i == best})
	}
	if given := interfaceKey.Value(look); underVLAN(survey, given) != given {
		options = append(options, step.Option{Value: given, Label: given, Hint: "a VLAN on " + underVLAN(survey, given)})
	}
	chosen := cmp.Or(look.Choose(interfaceKey, "Which one leads to the other nodes?", options...), links[best].Name)
	return chosen, checkEthernet(look, chosen)
}

func checkEthernet(look *step.Look, name string) error {
	var names []string
	for _, link := range hw.EthernetInterfaces(look.View) {
		names = append(names, link.Name)
	}
	if !slices.Contains(names, underVLAN(look.Survey(), name)) {
		return fmt.Errorf("%s names %s, but this machine's Ethernet interfaces are %s", interfaceKey.Name, name, strings.Join(names, ", "))
	}
	return nil
}

func ethernetHint(survey *hw.Survey, link hw.Ethernet) string {
	switch {
	case !survey.Interface(link.Name).Up:
		return "switched off, so its cable is unknown"
	case !link.Up:
		return "no link"
	case !link.Network.IsValid():
		return "no IPv4 address"
	case link.DefaultRoute:
		return link.Network.String() + ", the way to the outside"
	}
	return link.Network.String() + ", a network of its own"
}
