package steps

import (
	"cmp"
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/system/text"
)

// driverStep looks up what each kind of adapter needs.
type driverStep struct{ nothingToProve }

func (driverStep) describe() description { return description{name: "driver", title: "Driver"} }

func (driverStep) plan(_ context.Context, l *look) (plan, error) {
	var p plan
	s := l.subject()
	var names []string
	for _, family := range s.families() {
		adapter := hw.Adapter{Family: family}
		if i := slices.IndexFunc(s.adapters, func(a hw.Adapter) bool { return a.Family == family }); i >= 0 {
			adapter = s.adapters[i]
		}
		facts, notes := DescribeAdapter(adapter, l.KernelRelease())
		names, p.facts, p.notes = append(names, family.RDMAModule), append(p.facts, facts...), append(p.notes, notes...)
	}
	p.lead = "RDMA here needs the " + text.List(names, "and") + " driver. The next steps put its parts in place."
	if len(names) == 0 {
		p.lead = "There is no driver to look up: rdma-setup knows no adapter here."
	}
	return p, nil
}

// DescribeAdapter lists what an adapter needs, and what is worth knowing about it. The kernel's release may be empty.
func DescribeAdapter(adapter hw.Adapter, kernel string) (facts []Fact, notes []string) {
	family := adapter.Family
	var transports []string
	for _, transport := range family.Transports {
		transports = append(transports, string(transport))
	}
	facts = []Fact{NewFact(Neutral, "Speaks", text.List(transports, "or"))}
	if len(family.Modules()) > 1 {
		facts = append(facts, NewFact(Neutral, "PCI module", family.PCIModule, "runs the card"))
	}
	facts = append(facts,
		NewFact(Neutral, "RDMA module", family.RDMAModule, "in Linux "+family.Kernels()),
		NewFact(Neutral, "Provider", cmp.Or(family.Provider, "none"), "the library through which programs use it"))
	switch {
	case adapter.Link.Downgraded():
		facts = append(facts, NewFact(Caution, "PCIe link", adapter.Link.String()))
	case adapter.Link.Known():
		facts = append(facts, NewFact(Neutral, "PCIe link", adapter.Link.String()))
	}
	if adapter.Virtual {
		notes = append(notes, "This is a virtual function: a share of a card whose owner sets it up.")
	}
	if standing := adapter.Standing(kernel); standing != "" {
		facts = append(facts, NewFact(Caution, "Support", standing))
	}
	return facts, append(notes, family.Quirks...)
}
