package hw

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/release"
)

// Adapter is a PCI function that can do RDMA. Only the function, name and family are known of a pasted one.
type Adapter struct {
	host.PCIFunction
	Name   string
	Family *Family
	// Unlisted means that the catalogue does not know the card, but the kernel's driver does.
	Unlisted bool
	// Unclaimed means that no driver of the running kernel accepts the card.
	Unclaimed bool
	// Unbound means that a paste shows that no driver has taken it.
	Unbound bool
	Virtual bool
	Link    PCIeLink
}

func adaptersAmong(view *host.View, functions []host.PCIFunction) []Adapter {
	var adapters []Adapter
	drivers := newKernelDrivers(view, view.KernelRelease())
	for _, function := range functions {
		e := entryFor(function.Vendor, function.Device)
		adapter := Adapter{PCIFunction: function, Unlisted: e == nil}
		if e == nil {
			e = drivers.dedicatedTo(function)
		}
		if e == nil || !e.countsAt(function.Address) {
			continue
		}
		dir := view.Resolve(host.PCIDevices + "/" + function.Address)
		adapter.Name, adapter.Family = e.nameOf(function.Vendor, function.Device), drivers.familyIn(&e.Family)
		adapter.Unclaimed = drivers.refuse(function, adapter.Family)
		adapter.Virtual = adapter.model().virtual() || view.LinkName(dir+"/physfn") != ""
		if adapter.model().hasSlot() {
			adapter.Link = readLink(view, dir)
		}
		adapters = append(adapters, adapter)
	}
	return adapters
}

// passedThrough reports whether the adapter is reserved for a virtual machine. Some cards have a vfio driver of their own.
func (a Adapter) passedThrough() bool {
	return strings.HasSuffix(strings.ReplaceAll(a.Driver, "_", "-"), "vfio-pci") || a.Driver == "pci-stub"
}

// Standing explains an adapter about which the catalogue and the running kernel disagree, or returns "".
func (a Adapter) Standing(kernel string) string {
	version := release.Parse(kernel)
	switch {
	case kernel == "":
		return ""
	case a.Unlisted:
		return "It is newer than rdma-setup's catalogue, but this kernel's " + a.Family.PCIModule + " knows it."
	case a.Family.EndedBefore(version):
		return "Linux dropped " + a.Family.RDMAModule + " after " + a.Family.Until + ", so this card needs an older kernel."
	case !a.Unclaimed:
		return ""
	case !a.Family.Holds(version):
		return "Its driver came with Linux " + a.Family.Since + ", and this kernel is older."
	case len(a.Family.Features) > 0:
		return "This kernel was built without support for cards of this generation."
	}
	return "This kernel has no driver that accepts it: " + a.Family.PCIModule + " was left out, or is older than the card."
}

// InfiniBandClass reports whether the function presents itself to the bus as InfiniBand.
func (a Adapter) InfiniBandClass() bool {
	return slices.Contains(a.Family.Transports, InfiniBand) && a.Class != "0200"
}

// NameAsLspci gives the adapters the names that this machine's lspci prints, so that an admin recognises them.
// Without lspci, or where it knows no name, the catalogue's name stays.
func NameAsLspci(ctx context.Context, view *host.View, adapters []Adapter) {
	if len(adapters) == 0 {
		return
	}
	listing, _ := view.Query(ctx, "lspci", "-D")
	names := map[string]string{}
	for line := range strings.Lines(listing) {
		address, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		_, names[address], _ = strings.Cut(rest, ": ")
	}
	for i, adapter := range adapters {
		if name := names[adapter.Address]; name != "" && !strings.Contains(name, adapter.Device) {
			adapters[i].Name = name
		}
	}
}
