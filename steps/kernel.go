package steps

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
)

const keyFeatures = "kernel.features"

// kernelStep checks the running kernel's options, and loads the modules.
type kernelStep struct{}

func (kernelStep) describe() description {
	features := key{name: keyFeatures, about: "kernel features beyond what RDMA itself needs", list: true}
	for _, feature := range kernel.Optional() {
		features.allowed = append(features.allowed, feature.Name)
	}
	return description{name: "kernel", title: "Kernel", keys: []key{features}}
}

// chooseFeatures asks for the optional features, and returns them after the required ones.
func chooseFeatures(l *look, running *kernel.Kernel) (all []kernel.Feature, required int) {
	s := l.subject()
	all = kernel.Required(s.families())
	offered := slices.DeleteFunc(kernel.Optional(), func(f kernel.Feature) bool { return f.InfiniBand && !s.infiniBand() })
	var options []Option
	for _, feature := range offered {
		option := Option{Value: feature.Name, Label: feature.Title, Hint: feature.Purpose, Recommended: feature.InfiniBand}
		if state := running.Feature(feature); state.Lacking() {
			option.Hint, option.Recommended = state.String()+": "+feature.Purpose, false
		}
		options = append(options, option)
	}
	chosen := l.tick(keyFeatures, "Do you want any of these as well?", options)
	return append(all, slices.DeleteFunc(offered, func(f kernel.Feature) bool { return !slices.Contains(chosen, f.Name) })...), len(all)
}

func (kernelStep) plan(_ context.Context, l *look) (plan, error) {
	running := kernel.Running(l.View)
	features, required := chooseFeatures(l, running)
	var p plan
	p.lead, p.facts = "Your kernel has everything that RDMA needs.", featureFacts(running, features[:required])
	if slices.ContainsFunc(features[:required], func(f kernel.Feature) bool { return running.Feature(f) == kernel.Unknown }) {
		p.lead = "The list of this kernel's modules cannot be read, so some of this is unknown."
	}
	var lacking []string
	for _, feature := range features {
		if running.Feature(feature).Lacking() {
			lacking = append(lacking, feature.Title)
		}
	}
	if len(lacking) > 0 {
		p.lead = "Your kernel lacks: " + text.List(lacking, "and") + "."
		return p, &check.Finding{
			Code: "kernel.driver-not-built", Severity: check.Fail, Subject: running.Release, Observed: p.lead,
			Why: "Kernel " + running.Release + " was built or packaged without it.",
			Fix: "Install a kernel that has it.",
		}
	}
	p.actions = running.PlanLoad(l.View, features)
	return p, nil
}

func featureFacts(running *kernel.Kernel, features []kernel.Feature) []Fact {
	var facts []Fact
	for _, feature := range features {
		state, mark := running.Feature(feature), Good
		if state.Lacking() {
			mark = Bad
		} else if state == kernel.Unknown {
			mark = Caution
		}
		facts = append(facts, NewFact(mark, feature.Title, feature.Options[0], state.String()))
	}
	return facts
}

func (kernelStep) prove(_ context.Context, t *trial) (report, error) {
	running := kernel.Running(t.View)
	features, _ := chooseFeatures(t.look, running)
	var modules []string
	for _, feature := range features {
		modules = append(modules, feature.Modules...)
	}
	return report{
		lead:  "The kernel is ready: the RDMA modules are in it now.",
		facts: featureFacts(running, features),
		works: new(NewFact(Good, strings.Join(modules, ", "))),
	}, running.CheckLoaded(features)
}
