package steps

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/internal/workshop"
	"rdma-setup/kernel"
)

// KeyImage is the answer that has the Kernel step install a kernel package.
const KeyImage = "kernel.image"

const (
	keyFeatures   = "kernel.features"
	keyDrivers    = "kernel.drivers"
	keyRoute      = "kernel.route"
	keyModules    = "kernel.modules"
	keySource     = "kernel.source"
	keyMenuconfig = "kernel.menuconfig"
)

// kernelStep checks the running kernel's options, gets what it lacks, and loads the modules.
type kernelStep struct{}

func (kernelStep) describe() description {
	features := key{name: keyFeatures, about: "kernel features beyond what RDMA itself needs", list: true}
	for _, feature := range kernel.Optional() {
		features.allowed = append(features.allowed, feature.Name)
	}
	return description{name: "kernel", title: "Kernel", keys: []key{
		features,
		{name: keyDrivers, about: "drivers for adapters that are not fitted yet", list: true, allowed: DriverNames()},
		{name: keyRoute, about: "how to get what the kernel lacks", allowed: []string{routePackage, routeDriver, routeInstaller, routeKernel}},
		{name: keyInstaller, about: "the version of Alibaba's eRDMA installer, or a tarball with its checksum", check: checkInstaller},
		{name: keySource, about: "the kernel's source; empty for the distribution's", check: optional(workshop.CheckSource)},
		{name: keyMenuconfig, about: "whether to open menuconfig before a build", allowed: []string{answerYes, answerNo}, perNode: true},
		{name: keyModules, about: "drivers that another node has built, to install where they fit", list: true, check: kernel.CheckModulePath, perNode: true},
		{name: keyWatch, about: "whether to warn when a kernel upgrade would lose RDMA", allowed: []string{answerYes, answerNo}},
		{name: KeyImage, about: "a kernel package to install and try", check: optional(kernel.CheckImagePath)},
	}}
}

// DriverNames lists the RDMA modules that the catalogue knows.
func DriverNames() []string {
	var names []string
	for _, family := range hw.Families() {
		if !slices.Contains(names, family.RDMAModule) {
			names = append(names, family.RDMAModule)
		}
	}
	return names
}

// chooseFeatures asks for the optional features, and returns them after the required ones.
func chooseFeatures(l *look, running *kernel.Kernel) (all []kernel.Feature, required int) {
	s := l.subject()
	families := s.families()
	for _, name := range l.answers[keyDrivers] {
		if family := hw.FamilyNamed(name); family != nil && !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	all = kernel.Required(families)
	// A card that its driver has taken needs no further switch, whatever the config says.
	if !slices.ContainsFunc(s.adapters, func(a hw.Adapter) bool { return a.Driver == "" }) {
		all = slices.DeleteFunc(all, func(f kernel.Feature) bool { return f.Driver != "" })
	}
	offered := slices.DeleteFunc(kernel.Optional(), func(f kernel.Feature) bool {
		return f.InfiniBand && !s.infiniBand() || !f.Suits(families) || !running.Known().Has(f) && running.Feature(f) >= kernel.Unknown ||
			slices.ContainsFunc(all, func(have kernel.Feature) bool { return have.Name == f.Name })
	})
	var options []Option
	for _, feature := range offered {
		option := Option{Value: feature.Name, Label: feature.Title, Hint: feature.Purpose, Recommended: feature.Recommended}
		if state := running.Feature(feature); state.Lacking() {
			// A package is cheap enough to recommend; a build is not.
			option.Label, option.Recommended = option.Label+" ("+state.String()+")", option.Recommended && state == kernel.FileMissing
		}
		option.Detail = whereInMenu(running, feature)
		options = append(options, option)
	}
	chosen := l.tick(keyFeatures, "Do you want any of these as well?", options)
	return append(all, slices.DeleteFunc(offered, func(f kernel.Feature) bool { return !slices.Contains(chosen, f.Name) })...), len(all)
}

// ownSettings leaves out the parents.
func ownSettings(running *kernel.Kernel, feature kernel.Feature) []kernel.Setting {
	return slices.DeleteFunc(running.Known().Settings([]kernel.Feature{feature}), func(s kernel.Setting) bool {
		return s.Parent || slices.Contains(feature.Also, s.Symbol)
	})
}

func whereInMenu(running *kernel.Kernel, feature kernel.Feature) string {
	var places []string
	for _, setting := range ownSettings(running, feature) {
		places = append(places, setting.Symbol+": "+setting.Menu)
	}
	return strings.Join(places, "\n")
}

func (kernelStep) plan(ctx context.Context, l *look) (p plan, err error) {
	running := kernel.Running(l.View)
	if file := first(l.answers[KeyImage]); file != "" && l.trial != running.Release {
		if image, err := kernel.OpenImage(ctx, l.View, file); err != nil {
			return p, err
		} else if image.Release != running.Release {
			return planImage(ctx, l, image)
		}
	}
	if l.trial != running.Release && kernel.Installed(l.View, l.trial) {
		return planTrial(ctx, l, l.trial), nil
	}

	// Until a vendor's stack is built, there is no telling which features it has.
	stack := kernel.FindVendorStack(l.View)
	if stack != nil && !stack.Covers(l.View, running) {
		return planRebuilds(ctx, l, p, running)
	}

	features, required := chooseFeatures(l, running)
	lacking := slices.DeleteFunc(slices.Clone(features), func(f kernel.Feature) bool { return !running.Feature(f).Lacking() })
	p.report = describeKernel(running, features[:required], lacking)
	if !l.repairing && l.trial == "" && kernel.Next(l.View) != nil {
		for _, loss := range KernelLosses(ctx, l.View) {
			if loss.Code == "kernel.next-boot-lacks-driver" {
				p.notes = append(p.notes, loss.Observed+" "+loss.Fix)
			}
		}
	}
	if len(lacking) > 0 || l.repairing {
		if rebuilds, err := planRebuilds(ctx, l, p, running); err != nil || len(rebuilds.actions) > 0 {
			return rebuilds, err
		}
	}
	switch {
	case stack != nil && len(lacking) > 0:
		return p, stack.Lacks(titles(lacking))
	case stack != nil && running.Module("ib_core") == kernel.Loaded && running.Module("mlx_compat") == kernel.Loadable:
		p.reboot = "The kernel's own RDMA modules are still loaded, and " + stack.Name + " must replace them. Reloading could cut a connection, so a reboot does it."
		return p, nil
	case len(lacking) > 0:
		return planMissing(ctx, l, p, running, features, lacking)
	}
	enrolment, err := running.ModuleEnrolment(ctx, l.View, features)
	if enrolment != nil || err != nil {
		return withEnrolment(l, p, enrolment), err
	}
	watch, err := planWatch(ctx, l, running)
	if p.actions = append(running.PlanLoad(l.View, features), watch...); !l.repairing || err != nil {
		return p, err
	}
	if l.foreign {
		// Its admin has their own way of loading modules at boot.
		p.actions = slices.DeleteFunc(p.actions, func(a change.Action) bool { return a.Kind == change.WriteFile })
	}
	next, err := planNext(ctx, l, running, features)
	switch {
	case err == nil && len(next.actions) == 0:
		return p, nil
	case len(p.actions) == 0:
		return next, err
	}
	// The running kernel comes first, whatever becomes of the next.
	p.actions[len(p.actions)-1].Replan = true
	p.actions = append(p.actions, next.actions...)
	return p, nil
}

func titles(features []kernel.Feature) []string {
	var names []string
	for _, feature := range features {
		names = append(names, feature.Title)
	}
	return names
}

func describeKernel(running *kernel.Kernel, required, lacking []kernel.Feature) report {
	r := report{lead: "Your kernel has everything that RDMA needs."}
	shown := slices.Clone(required)
	for _, feature := range lacking {
		if !slices.Contains(titles(shown), feature.Title) {
			shown = append(shown, feature)
		}
	}
	r.facts = featureFacts(running, shown)
	if len(lacking) > 0 {
		r.lead = "Your kernel has everything except: " + text.List(titles(lacking), "and") + "."
	} else if slices.ContainsFunc(r.facts, func(f Fact) bool { return f.Mark == Caution }) {
		r.lead = "The list of this kernel's modules cannot be read, so some of this is unknown."
	}
	r.explain = "Where these options are in the kernel's own menu (make menuconfig):"
	for _, feature := range shown {
		r.explain += "\n\n" + whereInMenu(running, feature)
	}
	return r
}

func featureFacts(running *kernel.Kernel, features []kernel.Feature) []Fact {
	var facts []Fact
	for _, feature := range features {
		state, mark, symbol := running.Feature(feature), Good, feature.Options[0]
		if state.Lacking() {
			mark = Bad
		} else if state == kernel.Unknown {
			mark = Caution
		}
		for _, setting := range ownSettings(running, feature) {
			if !slices.Contains(feature.Options, setting.Symbol) || len(feature.Also) > 0 {
				symbol = setting.Symbol
			}
		}
		facts = append(facts, NewFact(mark, feature.Title, symbol, state.String()))
	}
	return facts
}

func (kernelStep) prove(_ context.Context, t *trial) (report, error) {
	running := kernel.Running(t.View)
	features, _ := chooseFeatures(t.look, running)
	var modules []string
	for _, feature := range features {
		modules = append(modules, running.Modules(feature)...)
	}
	r := report{
		lead:  "The kernel is ready: the RDMA modules are in it now.",
		facts: featureFacts(running, features),
		works: new(NewFact(Good, strings.Join(slices.Compact(modules), ", "))),
	}
	if t.trial == running.Release {
		r.lead = "The new kernel, " + running.Release + ", is running with its RDMA modules. It is not the default until traffic has been measured."
	}
	return r, running.CheckLoaded(features)
}
