package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rdma-setup/internal/pkgmgr"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// planNeeds gets the kernel's modules and the distribution's tools.
func planNeeds(ctx context.Context, look *step.Look, p *step.Plan, sides []side) error {
	platform, err := pkgmgr.PlatformOf(look.View)
	if err != nil {
		return err
	}
	running, stack := kernel.Running(look.View), kernel.FindVendorStack(look.View)
	var packages, fromVendor, requests []string
	for _, s := range sides {
		feature := kernel.FeatureNamed(s.Feature)
		packages = append(packages, pkgmgr.Lookup(platform, s.Packages)...)
		switch {
		case stack != nil && s.Vendor == "":
			return noModule.Finding(feature.Name, stack.Name+" runs RDMA on this machine, and has no "+feature.Title+".", "Choose another protocol.")
		case stack != nil:
			fromVendor = append(fromVendor, vendorPackage(ctx, look.View, platform, s.Vendor))
		// The Kernel step also loads RDS at every boot, which has no script to do that.
		case running.Feature(feature).Lacking() || s.Feature == rdsSide.Feature:
			requests = append(requests, feature.Name)
		}
	}
	p.Requests = step.Answers{kernel.FeaturesAnswer: requests}
	for _, name := range requests {
		feature := kernel.FeatureNamed(name)
		if !running.Feature(feature).Lacking() {
			continue
		}
		if !look.Awaits("kernel") {
			return noModule.Finding(name, "The kernel lacks "+feature.Title+".", "Let the Kernel step get it: rdma-setup --only kernel,storage.")
		}
		p.Pending = "The Kernel step must first get " + feature.Title + "."
	}
	p.Actions, err = look.Supply.Ensure(ctx, look.View, append(fromVendor, packages...))
	if lacking, ok := errors.AsType[*pkgmgr.NotOfferedError](err); ok && slices.Contains(fromVendor, lacking.Names[0]) {
		return noModule.Finding(lacking.Names[0], stack.Name+" runs RDMA on this machine, and the kernel's own module would not load on it.",
			"Install its package "+lacking.Names[0]+", from the same release of "+stack.Name+".")
	}
	return err
}

// vendorPackage names a module's package as NVIDIA does on each platform, or as it is installed already.
func vendorPackage(ctx context.Context, view *step.View, platform pkgmgr.Platform, module string) string {
	names := []string{"kmod-" + module, module + "-dkms", module + "-modules", module + "-kmp-default", module}
	if manager, err := pkgmgr.For(view); err == nil {
		if i := slices.IndexFunc(names, manager.Installed(ctx, view).Has); i >= 0 {
			return names[i]
		}
	}
	return cmp.Or(pkgmgr.Lookup(platform, map[string]string{"debian": names[1], "suse": names[3]}), names[0])
}
