package hw

import (
	"path"
	"slices"
	"strings"
	"sync"

	"rdma-setup/internal/host"
	"rdma-setup/internal/release"
)

// kernelDrivers answers from a kernel's module tables. They are large, so each is read only when needed.
type kernelDrivers struct {
	view                    *host.View
	hasAliases              bool
	aliases, index, builtIn func() string
}

func newKernelDrivers(view *host.View, kernel string) kernelDrivers {
	dir := view.ModulesDir(kernel)
	builtIn := sync.OnceValue(func() string { return view.Text(dir + "/modules.builtin") })
	return kernelDrivers{
		view:       view,
		hasAliases: view.Exists(dir + "/modules.alias"),
		aliases:    sync.OnceValue(func() string { return view.Text(dir + "/modules.alias") }),
		builtIn:    builtIn,
		index:      sync.OnceValue(func() string { return view.Text(dir+"/modules.dep") + builtIn() }),
	}
}

// claimants lists the modules that drive a function, or would if they were loaded.
func (k kernelDrivers) claimants(function host.PCIFunction) []string {
	if function.Driver != "" && function.Driver != "vfio-pci" {
		return []string{function.Driver}
	}
	modalias := k.view.Text(host.PCIDevices + "/" + function.Address + "/modalias")
	prefix := "alias pci:v0000" + strings.ToUpper(function.Vendor)
	var modules []string
	for line := range strings.Lines(k.aliases()) {
		if !strings.HasPrefix(line, prefix) {
			continue
		}
		if fields := strings.Fields(line); len(fields) == 3 && matchesAlias(fields[1], modalias, function) {
			modules = append(modules, fields[2])
		}
	}
	return modules
}

func matchesAlias(pattern, modalias string, function host.PCIFunction) bool {
	if modalias == "" {
		return strings.Contains(pattern, "d0000"+strings.ToUpper(function.Device))
	}
	matched, _ := path.Match(pattern, modalias)
	return matched
}

// dedicatedTo recognises a card that the catalogue does not list, by the driver that the kernel has for it.
func (k kernelDrivers) dedicatedTo(function host.PCIFunction) *entry {
	if !networkClass(function.Class) {
		return nil
	}
	claimants := k.claimants(function)
	for _, e := range catalogue().Entries {
		if e.Dedicated && slices.Contains(claimants, e.PCIModule) && !matchesAny(e.Lookalikes, function.Vendor+":"+function.Device) {
			return e
		}
	}
	return nil
}

func networkClass(class string) bool { return strings.HasPrefix(class, "02") || class == "0c06" }

// refuse reports whether the kernel certainly has no driver for a card. A built-in driver leaves no alias to judge by.
func (k kernelDrivers) refuse(function host.PCIFunction, family *Family) bool {
	return len(k.claimants(function)) == 0 && k.hasAliases && !strings.Contains(k.builtIn(), "/"+family.PCIModule+".ko")
}

// RefusedBy reports whether an installed kernel certainly has no driver that accepts the adapter.
func (a Adapter) RefusedBy(view *host.View, kernel string) bool {
	unbound := a.PCIFunction
	unbound.Driver = ""
	return newKernelDrivers(view, kernel).refuse(unbound, a.Family)
}

// familyIn gives a renamed driver the name that this kernel has it under. Backports outrank the version.
func (k kernelDrivers) familyIn(family *Family) *Family {
	former := family.Former()
	switch {
	case former == nil || strings.Contains(k.index(), "/"+family.RDMAModule+".ko"):
		return family
	case strings.Contains(k.index(), "/"+former.RDMAModule+".ko") || former.Holds(release.Parse(k.view.KernelRelease())):
		return former
	}
	return family
}
