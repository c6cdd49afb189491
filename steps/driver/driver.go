// Package driver is the step that looks up what each kind of adapter needs.
package driver

import (
	"cmp"
	"context"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// Step declares the Driver step.
func Step() step.Step {
	return step.Step{
		Name:        "driver",
		Title:       "Driver",
		Purpose:     "look up what each adapter needs",
		Explanation: assets.Explanation("driver"),
		Needs:       []string{"hardware"},
		Checks:      func(exam *step.Exam) []step.Check { return hw.DriverChecks(exam.Survey) },
		Plan:        plan,
	}
}

func plan(_ context.Context, look *step.Look) (step.Plan, error) {
	var p step.Plan
	var modules []string
	survey := look.Survey()
	// Of the cards that share a driver, the fabric's is the one to show.
	adapters := append(slices.DeleteFunc(slices.Clone(survey.Adapters), func(a hw.Adapter) bool { return !survey.InFabric(a) }),
		survey.Adapters...)
	for _, family := range survey.Drivers() {
		adapter := hw.Adapter{Family: family} // a software device has no adapter
		if i := slices.IndexFunc(adapters, func(a hw.Adapter) bool { return a.Family == family }); i >= 0 {
			adapter = adapters[i]
		}
		report := Describe(adapter, look.KernelRelease())
		p.Facts = append(p.Facts, report.Facts...)
		p.Notes = append(p.Notes, report.Notes...)
		modules = append(modules, family.RDMAModule)
	}
	p.Lead = "RDMA here needs the " + text.List(modules, "and") + " driver. The next steps put its parts in place."
	if len(modules) == 0 {
		p.Lead = "There is no driver to look up: rdma-setup knows no adapter here."
	}
	return p, nil
}

// Describe lists what an adapter needs, and what is worth knowing about it. The kernel's release may be empty.
func Describe(adapter hw.Adapter, kernel string) step.Report {
	family := adapter.Family
	var transports []string
	for _, transport := range family.Transports {
		transports = append(transports, string(transport))
	}
	var report step.Report
	report.Add(step.Neutral, "Speaks", text.List(transports, "or"))
	if len(family.Modules()) > 1 {
		report.Add(step.Neutral, "PCI module", family.PCIModule, "runs the card")
	}
	report.Add(step.Neutral, "RDMA module", family.RDMAModule, "in Linux "+family.Kernels())
	report.Add(step.Neutral, "Provider", cmp.Or(family.Provider, "none"), "the library through which programs use it")
	switch {
	case adapter.Link.Downgraded():
		report.Add(step.Caution, "PCIe link", adapter.Link.String())
	case adapter.Link.Known():
		report.Add(step.Neutral, "PCIe link", adapter.Link.String())
	}
	if standing := adapter.Standing(kernel); standing != "" {
		report.Add(step.Caution, "Support", standing)
	}
	if adapter.Virtual {
		report.Notes = []string{"This is a virtual function: a share of a card whose owner sets it up."}
	}
	report.Notes = append(report.Notes, family.Quirks...)
	return report
}
