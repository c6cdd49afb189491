package kernel

import (
	"slices"

	"rdma-setup/assets"
	"rdma-setup/hw"
)

// Feature is something that an admin may want of the kernel, with the options and modules behind it.
type Feature struct {
	Name       string   `toml:"name"`
	Title      string   `toml:"title"`
	Purpose    string   `toml:"purpose"`    // empty for a feature that RDMA cannot do without
	InfiniBand bool     `toml:"infiniband"` // of no use on Ethernet
	Options    []string `toml:"options"`
	Modules    []string `toml:"modules"`
}

var table = assets.Table[struct {
	Features []Feature `toml:"feature"`
}]("kernel.toml")

// Required lists what RDMA cannot do without on adapters of the given families.
func Required(families []*hw.Family) []Feature {
	features := slices.DeleteFunc(slices.Clone(table().Features), func(f Feature) bool { return f.Purpose != "" })
	for _, family := range families {
		features = append(features, Feature{Name: family.Name, Title: family.Name + " driver", Options: family.Options, Modules: family.Modules()})
	}
	return features
}

// Optional lists the features that an admin can choose.
func Optional() []Feature {
	return slices.DeleteFunc(slices.Clone(table().Features), func(f Feature) bool { return f.Purpose == "" })
}

// Feature says how the kernel has a feature. Module files outrank the config: they may come from elsewhere.
func (k *Kernel) Feature(feature Feature) State {
	state := BuiltIn
	for _, module := range feature.Modules {
		state = max(state, k.Module(module))
	}
	if state < Unknown || k.Config == nil {
		return state
	}
	configured := BuiltIn
	for _, symbol := range feature.Options {
		configured = max(configured, map[string]State{"y": BuiltIn, "m": FileMissing, "n": NotBuilt}[k.Config.Value(symbol)])
	}
	if state == Unknown && configured == FileMissing {
		return Unknown
	}
	return configured
}
