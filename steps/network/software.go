package network

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

func planSoftwareDevice(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	p.Lead = survey.WantedSoftware.Software + " runs on top of an Ethernet interface, which keeps working as before."
	name, err := chooseEthernet(look)
	if err != nil {
		return p, err
	}
	if p.Actions, err = fabric.PlanSoftwareDevice(survey, name); err != nil {
		return p, err
	}
	// What the interface needs is known once the device is there.
	if len(p.Actions) > 0 {
		step.ReplanAfter(p.Actions)
		return p, nil
	}
	if i := slices.IndexFunc(survey.Links, func(link hw.Link) bool { return link.Name == name }); i >= 0 {
		p.Actions, err = planSettings(ctx, look, survey.Links[i])
	}
	return p, err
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
	var names []string
	for i, link := range links {
		options = append(options, step.Option{Value: link.Name, Label: link.Name, Hint: ethernetHint(link), Recommended: i == best})
		names = append(names, link.Name)
	}
	chosen := look.Choose(interfaceKey, "Which one leads to the other nodes?", options...)
	if !slices.Contains(names, chosen) {
		return "", fmt.Errorf("%s names %s, but this machine's Ethernet interfaces are %s",
			interfaceKey.Name, chosen, strings.Join(names, ", "))
	}
	return chosen, nil
}

func ethernetHint(link hw.Ethernet) string {
	switch {
	case !link.Up:
		return "no link"
	case !link.Network.IsValid():
		return "no IPv4 address"
	case link.DefaultRoute:
		return link.Network.String() + ", the way to the outside"
	}
	return link.Network.String() + ", a network of its own"
}
