// Package hw finds a machine's RDMA adapters, devices and ports, and knows what each adapter needs.
package hw

import (
	"slices"

	"rdma-setup/assets"
)

// Transport is a way of carrying RDMA.
type Transport string

// InfiniBand is the only transport that needs a subnet manager.
const InfiniBand Transport = "InfiniBand"

// Family is a line of adapters that share their drivers.
type Family struct {
	Name       string            `toml:"name"`
	Software   string            `toml:"software"` // what a software device of this family is called
	Transports []Transport       `toml:"transports"`
	PCIModule  string            `toml:"pci_module"`
	RDMAModule string            `toml:"rdma_module"`
	Provider   string            `toml:"provider"`
	Options    []string          `toml:"options"` // kernel options, without CONFIG_
	Devices    map[string]string `toml:"devices"` // names, by vendor:device
}

var catalogue = assets.Table[struct {
	Vendors  map[string]string `toml:"vendors"`
	Families []*Family         `toml:"family"`
}]("drivers.toml")

// Families lists every family that the catalogue knows.
func Families() []*Family { return catalogue().Families }

// FamilyNamed finds a family by its name or by one of its modules, or returns nil.
func FamilyNamed(name string) *Family {
	for _, family := range Families() {
		if name != "" && slices.Contains([]string{family.Name, family.RDMAModule, family.PCIModule}, name) {
			return family
		}
	}
	return nil
}

// Modules lists the family's kernel modules in loading order.
func (f *Family) Modules() []string {
	if f.PCIModule == "" || f.PCIModule == f.RDMAModule {
		return []string{f.RDMAModule}
	}
	return []string{f.PCIModule, f.RDMAModule}
}
