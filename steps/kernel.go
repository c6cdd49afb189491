package steps

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/workshop"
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
		{name: keyDrivers, about: "drivers for adapters that are not fitted yet", list: true, allowed: hw.RDMAModules()},
		{name: keyRoute, about: "how to get what the kernel lacks", allowed: []string{routePackage, routeDriver, routeInstaller, routeKernel}},
		{name: keyInstaller, about: "the version of Alibaba's eRDMA installer, or a tarball with its checksum", check: checkInstaller},
		{name: keySource, about: "the kernel's source; empty for the distribution's", check: optional(workshop.CheckSource)},
		{name: keyMenuconfig, about: "whether to open menuconfig before a build", allowed: []string{answerYes, answerNo}, perNode: true},
		{name: keyModules, about: "drivers that another node has built, to install where they fit", list: true, check: kernel.CheckModulePath, perNode: true},
		{name: keyWatch, about: "whether to warn when a kernel upgrade would lose RDMA", allowed: []string{answerYes, answerNo}},
		{name: KeyImage, about: "a kernel package to install and try", check: optional(kernel.CheckImagePath)},
	}}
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
