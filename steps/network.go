package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/check"
	"rdma-setup/userspace"
)

const keyInterface = "network.interface"

// networkStep shows the ports, and creates the software device where one is wanted.
type networkStep struct{}

func (networkStep) describe() description {
	return description{name: "network", title: "Network", keys: append([]key{
		{name: keyInterface, about: "the interface to set up, or to put the software device on", check: fabric.CheckInterfaceName, perNode: true},
	}, settingsKeys()...)}
}

func (networkStep) plan(ctx context.Context, l *look) (plan, error) {
	s := l.subject()
	var p plan
	switch {
	case s.software != nil:
		return planSoftwareDevice(ctx, l, s)
	case len(s.devices) > 0:
		return planAdapterPorts(ctx, l)
	case l.awaits("kernel") || !l.Whole():
		p.lead, p.pending = "The adapter has no ports to show yet.", "The ports appear once the Kernel step has loaded the driver."
	default:
		return p, &check.Finding{
			Code: "network.no-device", Severity: check.Fail, Subject: l.Hostname(),
			Observed: "The kernel has no RDMA device.",
			Why:      "The driver is not loaded, or it could not start the adapter, or RDMA is switched off in the adapter's firmware.",
			Fix:      "Do the Kernel step, then look for the driver's messages in \"dmesg\".",
		}
	}
	return p, nil
}

func planAdapterPorts(ctx context.Context, l *look) (p plan, err error) {
	s := hw.NewSurvey(l.View)
	p.lead, p.facts = "The driver has created these RDMA ports.", portFacts(s.Ports())
	if err := planPortMode(ctx, l, s, &p); err != nil || len(p.actions) > 0 || len(s.Links) == 0 {
		return p, err
	}
	if erdma := l.subject().erdmaDevices(); len(erdma) > 0 && !l.isAnswered(keyInterface) {
		return planERDMAPorts(ctx, l, s, p, erdma)
	}
	link, err := chooseLink(l, s.Links)
	if err == nil {
		p.actions, err = planSettings(ctx, l, s, link)
	}
	return p, err
}

func planSoftwareDevice(ctx context.Context, l *look, s subject) (p plan, err error) {
	p.lead = s.software.Software + " runs on top of an Ethernet interface, which keeps working as before."
	links := hw.EthernetInterfaces(l.View)
	if len(links) == 0 {
		return p, &check.Finding{
			Code: "network.no-ethernet", Severity: check.Fail, Subject: l.Hostname(),
			Observed: "This machine has no Ethernet interface for " + s.software.Software + " to use.",
			Why:      "It needs a plain interface, a bond or a bridge; the kernel refuses a VLAN.",
			Fix:      "Add one, then try again.",
		}
	}
	inUse := func(link hw.Ethernet) bool {
		return slices.ContainsFunc(s.devices, func(d hw.Device) bool { return d.Parent == link.Name })
	}
	best := max(slices.IndexFunc(links, inUse), 0)
	var options []Option
	var names []string
	for i, link := range links {
		options = append(options, Option{Value: link.Name, Label: link.Name, Hint: linkHint(link), Recommended: i == best})
		names = append(names, link.Name)
	}
	chosen := l.choose(keyInterface, "Which one leads to the other nodes?", options...)
	if !slices.Contains(names, chosen) {
		return p, fmt.Errorf("%s names %s, but this machine's Ethernet interfaces are %s", keyInterface, chosen, strings.Join(names, ", "))
	}
	if p.actions, err = fabric.PlanSoftwareDevice(l.View, s.software, chosen); err != nil {
		return p, err
	}
	// What the interface needs is known once the device is there.
	survey := hw.NewSurvey(l.View)
	if i := slices.IndexFunc(survey.Links, func(link hw.Link) bool { return link.Name == chosen }); i >= 0 && len(p.actions) == 0 {
		p.actions, err = planSettings(ctx, l, survey, survey.Links[i])
	} else if len(p.actions) > 0 {
		p.actions[len(p.actions)-1].Replan = true
	}
	return p, err
}

func linkHint(link hw.Ethernet) string {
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

func portFacts(ports []hw.Port) []Fact {
	var facts []Fact
	for _, port := range ports {
		kind := "Ethernet"
		if port.InfiniBand {
			kind = "InfiniBand"
		}
		switch {
		case port.Active():
			facts = append(facts, NewFact(Good, port.String(), kind, "ACTIVE: ready for traffic"))
		case port.InfiniBand && port.Linked():
			facts = append(facts, NewFact(Waiting, port.String(), kind, port.State+": cabled, and waiting for a subnet manager"))
		default:
			facts = append(facts, NewFact(Caution, port.String(), kind, port.State+": no cable, or nothing at its other end"))
		}
	}
	return facts
}

func (networkStep) prove(ctx context.Context, t *trial) (report, error) {
	s := t.subject()
	ports := s.ports()
	if len(ports) == 0 {
		return report{}, errors.New("the software device did not appear; \"journalctl -u 'rdma-setup-*'\" may say why")
	}
	visible, err := userspace.CheckVisible(ctx, t.View, s.devices)
	r := report{lead: "The RDMA device is there, and programs can open it.", facts: portFacts(ports)}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.lead, r.notes = "The RDMA device is there.", []string{"Whether programs can open it is unknown: ibv_devinfo is not installed."}
	case err != nil:
		return report{}, err
	default:
		r.facts = append(r.facts, NewFact(Good, "ibv_devinfo", "opens "+strings.Join(visible, ", ")))
	}
	switch i := slices.IndexFunc(ports, hw.Port.Active); {
	case i >= 0:
		r.works = new(NewFact(Good, ports[i].String()+" is ACTIVE"))
	case slices.ContainsFunc(ports, func(p hw.Port) bool { return p.InfiniBand && p.Linked() }):
		r.works = new(NewFact(Good, "the link is up"))
	default:
		r.lead, r.works = "The RDMA device is there, but no port has a link.", new(NewFact(Caution, "waiting for the other end: no port has a link"))
	}
	r.facts = append(r.facts, pingFacts(ctx, t)...)
	describeERDMA(ctx, t.look, &r, s.erdmaDevices())
	return r, nil
}

// pingFacts tries a connection once a port has an address. A failure is only a caution: some cards cannot reach themselves.
func pingFacts(ctx context.Context, t *trial) []Fact {
	address := hw.ConnectableAddress(t.View)
	if !address.IsValid() || !t.HasProgram("rping") {
		return nil
	}
	if err := userspace.Ping(ctx, t.walk.Machine, address); err != nil {
		return []Fact{NewFact(Caution, "rping", "does not connect to "+address.String()+": "+err.Error())}
	}
	return []Fact{NewFact(Good, "rping", "connects to "+address.String())}
}
