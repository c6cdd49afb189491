// Package hw finds a machine's RDMA adapters, devices and ports, and knows what each adapter needs.
package hw

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/release"
)

// Transport is a way of carrying RDMA.
type Transport string

// The two transports that need a manager for their network.
const (
	InfiniBand Transport = "InfiniBand"
	OmniPath   Transport = "Omni-Path"
)

// SRD is what Amazon's EFA speaks. It is neither InfiniBand nor Ethernet, and needs no address.
const SRD Transport = "SRD"

// Family is a line of adapters that share their drivers. assets/drivers.toml explains the fields.
type Family struct {
	Name       string      `toml:"name"`
	Software   string      `toml:"software"` // what a software device of this family is called
	Transports []Transport `toml:"transports"`
	PCIModule  string      `toml:"pci_module"`
	RDMAModule string      `toml:"rdma_module"`
	Provider   string      `toml:"provider"`
	// ProviderABI is the lowest and highest ABI that rdma-core's own provider accepts. It is zero where that takes any.
	ProviderABI [2]int   `toml:"provider_abi"`
	Quirks      []string `toml:"quirks"`
	release.Span

	Cloud       bool `toml:"cloud"`
	RawEthernet bool `toml:"raw_ethernet"`
	NoLoopback  bool `toml:"no_loopback"`
	ByProcessor bool `toml:"by_processor"`

	Options  []string `toml:"options"`
	Features []string `toml:"features"`
	Source   string   `toml:"source"`
	Borrows  []string `toml:"borrows"`
}

// entry is a family with the rules that recognise its adapters.
type entry struct {
	Family
	Devices    map[string]string `toml:"devices"` // names, by vendor:device
	IDs        []string          `toml:"ids"`
	Lookalikes []string          `toml:"lookalikes"`
	Names      string            `toml:"names"`
	Function   string            `toml:"function"` // the only PCI function that counts, if there is one
	Dedicated  bool              `toml:"dedicated"`
	Formerly   string            `toml:"formerly"` // the family that drove the same cards in older kernels
}

type vendor struct {
	Name  string `toml:"name"`
	Spelt string `toml:"spelt"`
}

var catalogue = assets.EarlyTable[struct {
	Vendors map[string]vendor `toml:"vendors"`
	Entries []*entry          `toml:"family"`
}]("drivers.toml")

// Families lists every family that the catalogue knows.
func Families() []*Family {
	var families []*Family
	for _, e := range catalogue().Entries {
		families = append(families, &e.Family)
	}
	return families
}

// RDMAModules lists the families' RDMA modules, each once.
func RDMAModules() []string {
	var modules []string
	for _, family := range Families() {
		if !slices.Contains(modules, family.RDMAModule) {
			modules = append(modules, family.RDMAModule)
		}
	}
	return modules
}

// FamilyNamed finds a family by its name or by one of its modules, or returns nil.
func FamilyNamed(name string) *Family {
	name = strings.ReplaceAll(name, "-", "_")
	for _, family := range Families() {
		if name != "" && slices.Contains([]string{strings.ReplaceAll(family.Name, "-", "_"), family.RDMAModule, family.PCIModule}, name) {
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

// Kernels says which versions of Linux have the RDMA module.
func (f *Family) Kernels() string { return f.String() }

// Former is the family that drove the same cards in older kernels, or nil.
func (f *Family) Former() *Family {
	for _, e := range catalogue().Entries {
		if &e.Family == f {
			return FamilyNamed(e.Formerly)
		}
	}
	return nil
}

func matchesAny(patterns []string, id string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, id)
		return matched
	})
}

func (e *entry) lists(id string) bool { return e.Devices[id] != "" || matchesAny(e.IDs, id) }

func (e *entry) countsAt(address string) bool {
	return e.Function == "" || strings.HasSuffix(address, "."+e.Function)
}

func (e *entry) hasVendor(vendor string) bool {
	for id := range e.Devices {
		if strings.HasPrefix(id, vendor) {
			return true
		}
	}
	return slices.ContainsFunc(e.IDs, func(id string) bool { return strings.HasPrefix(id, vendor) })
}

// entryFor finds the family that lists an ID, or returns nil.
func entryFor(vendor, device string) *entry {
	for _, e := range catalogue().Entries {
		if e.lists(vendor + ":" + device) {
			return e
		}
	}
	return nil
}

func (e *entry) nameOf(vendor, device string) string {
	return strings.TrimSpace(catalogue().Vendors[vendor].Name + " " + cmp.Or(e.Devices[vendor+":"+device], e.Name+" adapter "+device))
}
