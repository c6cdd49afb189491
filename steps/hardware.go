package steps

import (
	"context"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/text"
	"rdma-setup/kernel"
)

const keySoftware = "hardware.software"

// hardwareStep finds the adapters, or offers what can stand in for one.
type hardwareStep struct{ nothingToProve }

func (hardwareStep) describe() description {
	software := key{name: keySoftware, about: "software RDMA to use where there is no adapter"}
	for _, family := range softwareFamilies() {
		software.allowed = append(software.allowed, family.Name)
	}
	return description{name: "hardware", title: "Hardware", keys: []key{software}}
}

func softwareFamilies() []*hw.Family {
	var families []*hw.Family
	for _, family := range hw.Families() {
		if family.Software != "" {
			families = append(families, family)
		}
	}
	return families
}

func (hardwareStep) plan(ctx context.Context, l *look) (plan, error) {
	if err := kernel.CheckUsable(l.View); err != nil {
		return plan{}, deadEnd{err}
	}
	s := l.subject()
	var p plan
	switch {
	case len(s.adapters) > 0:
		hw.NameAsLspci(ctx, l.View, s.adapters)
		p.lead = "This machine has " + text.Count(len(s.adapters), "adapter") + " that can do RDMA."
		for _, adapter := range s.adapters {
			p.facts = append(p.facts, NewFact(Good, strings.TrimPrefix(adapter.Address, "0000:"), adapter.Name))
		}
		p.works = new(NewFact(Good, s.adapters[0].Name))
		if len(s.adapters) > 1 {
			p.works = new(NewFact(Good, text.Count(len(s.adapters), "adapter")))
		}
	case len(s.devices) > 0:
		p.lead = "This machine has no RDMA adapter that rdma-setup knows, but it already has an RDMA device."
		for _, device := range s.devices {
			p.facts = append(p.facts, NewFact(Good, device.Name, deviceKind(device)))
		}
		p.works = new(NewFact(Good, deviceKind(s.devices[0])))
	default:
		return offerSoftware(l)
	}
	return p, nil
}

func deviceKind(device hw.Device) string {
	if family := device.SoftwareFamily(); family != nil {
		return family.Software + " on " + device.Parent
	}
	return "run by a driver that is already loaded"
}

func offerSoftware(l *look) (plan, error) {
	var p plan
	p.lead = "This machine has no RDMA adapter. That is fine for learning: the kernel can imitate one on an ordinary Ethernet interface."
	q := question{key: keySoftware, kind: Choice, detours: true, Question: Question{Prompt: "What would you like to do?"}}
	for _, family := range softwareFamilies() {
		q.Options = append(q.Options, Option{Value: family.Name, Label: "Set up " + family.Software + " here", Hint: "slow; for trusted networks"})
	}
	var failure error = &check.Finding{
		Code: "hw.no-adapter", Severity: check.Fail, Subject: l.Hostname(),
		Observed: "This machine has no RDMA adapter.",
		Why:      "Nothing on its PCI bus can do RDMA, and software RDMA was not asked for.",
		Fix:      "For Soft-RoCE, put software = \"rxe\" under [hardware] in an answers file. To look around first, run \"rdma-setup tour\".",
	}
	if hw.Cloud(l.View) == "Alibaba Cloud" {
		failure = withoutElasticInterface(&p, &q)
	}
	family := hw.FamilyNamed(first(l.ask(q)))
	if family == nil {
		return p, deadEnd{failure}
	}
	p.works = new(NewFact(Good, "no adapter, so "+family.Software+" stands in for one"))
	return p, nil
}
