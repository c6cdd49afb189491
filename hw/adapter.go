package hw

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// Adapter is a PCI function that can do RDMA.
type Adapter struct {
	host.PCIFunction
	Name   string
	Family *Family
}

// Adapters scans the PCI bus.
func Adapters(view *host.View) []Adapter {
	var adapters []Adapter
	for _, function := range view.PCI() {
		for _, family := range Families() {
			if name, ok := family.Devices[function.Vendor+":"+function.Device]; ok {
				adapters = append(adapters, Adapter{function, catalogue().Vendors[function.Vendor] + " " + name, family})
			}
		}
	}
	return adapters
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
