package steps

import (
	"cmp"
	"context"

	"rdma-setup/hw"
	"rdma-setup/internal/text"
)

// driverStep looks up what each kind of adapter needs.
type driverStep struct{ nothingToProve }

func (driverStep) describe() description { return description{name: "driver", title: "Driver"} }

func (driverStep) plan(_ context.Context, l *look) (plan, error) {
	var p plan
	var names []string
	for _, family := range l.subject().families() {
		names = append(names, family.Name)
		p.facts = append(p.facts, DriverFacts(family)...)
	}
	if len(names) == 0 {
		p.lead = "There is no driver to look up: rdma-setup knows no adapter here."
		return p, nil
	}
	p.lead = "RDMA here needs the " + text.List(names, "and") + " driver. The next steps put its parts in place."
	return p, nil
}

// DriverFacts lists what adapters of a family need.
func DriverFacts(family *hw.Family) []Fact {
	var transports []string
	for _, transport := range family.Transports {
		transports = append(transports, string(transport))
	}
	facts := []Fact{NewFact(Neutral, "Speaks", text.List(transports, "or"))}
	if family.PCIModule != "" {
		facts = append(facts, NewFact(Neutral, "PCI module", family.PCIModule, "runs the card"))
	}
	return append(facts,
		NewFact(Neutral, "RDMA module", family.RDMAModule, "gives the kernel an RDMA device"),
		NewFact(Neutral, "Provider", cmp.Or(family.Provider, "none"), "the library through which programs use it"))
}
