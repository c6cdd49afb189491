package network

import (
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// announceTheRest says what will follow the plan's actions and cannot be planned yet, so that a preview hides nothing.
func announceTheRest(look *step.Look, p *step.Plan) {
	survey := look.Survey()
	if address, err := fabric.ParseAddress(addressKey.Value(look)); err == nil && addressIsToCome(look, *p, address) {
		p.Pending = strings.TrimSpace(p.Pending + " " + describeAddresses(look, address))
		if name := interfaceKey.Value(look); name != "" && survey.CarriesAdmin(name) {
			p.PendingRisks = append(p.PendingRisks, fabric.RiskChangeNetwork)
		}
	}
	announceRename(look, p)
}

func announceRename(look *step.Look, p *step.Plan) {
	if look.Awaits("userspace") && !fabric.HasNamingRule(look.View) && slices.ContainsFunc(look.Survey().Devices, hw.Device.HasKernelName) {
		p.Pending = strings.TrimSpace(p.Pending + " If rdma-core brings a udev rule that renames devices at boot, they are renamed at once.")
		p.PendingRisks = append(p.PendingRisks, fabric.RiskRenameDevices)
	}
}

// addressIsToCome reports whether the answered address is neither there nor in the plan, and a later plan will set it.
func addressIsToCome(look *step.Look, p step.Plan, address netip.Prefix) bool {
	isThere := slices.ContainsFunc(look.Survey().Links, func(link hw.Link) bool { return slices.Contains(link.Networks, address) })
	isPlanned := slices.ContainsFunc(p.Actions, func(a step.Action) bool {
		return slices.ContainsFunc(a.Commands(), func(c host.Command) bool { return slices.Contains(c.Args, address.String()) })
	})
	plansAgain := slices.ContainsFunc(p.Actions, func(a step.Action) bool { return a.Replan })
	return !isThere && !isPlanned && (plansAgain || p.Pending != "" || p.Reboot != "")
}

func describeAddresses(look *step.Look, first netip.Prefix) string {
	layout, rails := fabric.Layout(railsKey.Value(look)), len(look.Survey().Rails())
	addresses, err := layout.Spread(first, rails)
	const firewall = " A firewall that shuts RDMA out is then opened to that network."
	switch {
	case layout == "" || layout == fabric.FirstOnly || interfaceKey.Value(look) != "" || rails == 1:
		return "Then the fabric's interface gets the address " + first.String() + "." + firewall
	case rails == 0 || err != nil:
		return "Then the first rail gets the address " + first.String() + ", and each further one an address that follows from it." + firewall
	}
	var spelt []string
	for _, address := range addresses {
		spelt = append(spelt, address.String())
	}
	return "Then the rails get the addresses " + text.List(spelt, "and") + "." + firewall
}
