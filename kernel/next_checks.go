package kernel

import (
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// InUse lists the features that a machine depends on now, whoever set it up. That a module is loaded does not show it:
// rdma-core has udev load those of every storage protocol.
func (k *Kernel) InUse(s *hw.Survey) []Feature {
	families, spare := s.Families()
	families = slices.DeleteFunc(families, func(family *hw.Family) bool { return spare[family] })
	if len(families) == 0 {
		return nil
	}
	inUse := Required(families)
	for _, feature := range Optional() {
		if feature.Suits(families) && k.isUsing(s, feature) {
			inUse = Union(inUse, []Feature{feature})
		}
	}
	return inUse
}

func (k *Kernel) isUsing(s *hw.Survey, feature Feature) bool {
	anyLink := func(is func(hw.Link) bool) bool { return slices.ContainsFunc(s.Links, is) }
	switch feature.Name {
	case "mad":
		return s.HasInfiniBand()
	case "ipoib":
		return anyLink(func(l hw.Link) bool { return l.Port.InfiniBand && len(l.Networks) > 0 })
	case "ipoib-cm":
		return anyLink(func(l hw.Link) bool { return l.Mode == "connected" })
	case "mlx4-ethernet", "mlx5-ethernet":
		return anyLink(func(l hw.Link) bool {
			family := s.AdapterOf(l.Device.Name).Family
			return !l.Port.InfiniBand && l.Up && family != nil && family.RDMAModule == feature.Driver
		})
	}
	return feature.Storage && slices.ContainsFunc(k.Modules(feature), func(module string) bool { return k.busy[module] })
}

// Loses lists those of the features that the running kernel has, and this one lacks.
func (k *Kernel) Loses(running *Kernel, features []Feature) []Feature {
	return slices.DeleteFunc(slices.Clone(features), func(f Feature) bool { return !k.Feature(f).Lacking() || running.Feature(f).Lacking() })
}

// Refuses names the adapters in use that the running kernel's drivers accept, and this one's do not.
func (k *Kernel) Refuses(s *hw.Survey) []string {
	var names []string
	for _, adapter := range s.Adapters {
		isDropped := adapter.Driver != "" && adapter.RefusedBy(s.View, k.Release) && !adapter.RefusedBy(s.View, s.KernelRelease())
		if isDropped && s.InFabric(adapter) && !slices.Contains(names, adapter.Name) {
			names = append(names, adapter.Name)
		}
	}
	return names
}

// losses words what a machine would lose under the next kernel: modules where there are any, and otherwise options.
func (e examination) losses(next *Kernel) []string {
	running := e.running()
	modules := slices.Concat(running.Added(), bootModules(e.View), []string{"mlx_compat"})
	var options []string
	for _, feature := range next.Loses(running, running.InUse(e.Survey)) {
		modules = append(modules, running.Modules(feature)...)
		if len(feature.Modules) == 0 {
			options = append(options, feature.Options[0]+" ("+feature.Title+")")
		}
	}
	slices.Sort(modules)
	lost := slices.DeleteFunc(slices.Compact(modules), func(module string) bool {
		return running.Module(module) > Loaded || next.Module(module) != NotBuilt
	})
	lost = append(lost, options...)
	if len(lost) > 0 {
		return lost
	}
	for _, card := range next.Refuses(e.Survey) {
		lost = append(lost, "a driver that accepts the "+card)
	}
	return lost
}

func (e examination) nextBoot(_ context.Context, found *check.Collector) {
	running, release := e.KernelRelease(), nextRelease(e.View)
	if release == running || len(e.Devices)+len(e.running().Added()) == 0 {
		return
	}
	switch lost := e.losses(read(e.View, release)); {
	case len(lost) > 0:
		found.Add(release, "Before you reboot, run \"rdma-setup reinstall\", which prepares that kernel.",
			"Kernel %s boots next, and lacks %s.", release, text.List(lost, "and"))
	case hasInitramfs(e.View, running) && !hasInitramfs(e.View, release):
		found.Add(release, "Before you reboot, run \"rdma-setup reinstall\", which makes one.",
			"Kernel %s boots next, and has no initramfs.", release)
	}
}
