package kernel

import (
	"cmp"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/release"
)

// Feature is something that an admin may want of the kernel. assets/kernel-features.toml explains the fields.
type Feature struct {
	Name        string   `toml:"name"`
	Title       string   `toml:"title"`
	Purpose     string   `toml:"purpose"`
	InfiniBand  bool     `toml:"infiniband"`
	Recommended bool     `toml:"recommended"`
	Storage     bool     `toml:"storage"`
	Driver      string   `toml:"driver"`
	Options     []string `toml:"options"`
	Also        []string `toml:"also"` // options without which these ones have no use, or no menu entry
	Modules     []string `toml:"modules"`
}

var featureTable = assets.EarlyTable[struct {
	Features []Feature `toml:"feature"`
}]("kernel-features.toml")

// FeaturesAnswer is the answer that lists the optional features which are wanted.
const FeaturesAnswer = "kernel.features"

// Required lists what RDMA cannot do without on adapters of the given families.
func Required(families []*hw.Family) []Feature {
	features := slices.DeleteFunc(slices.Clone(featureTable().Features), func(f Feature) bool { return f.Purpose != "" })
	for _, family := range families {
		title := cmp.Or(family.Software, family.RDMAModule) + " driver"
		features = append(features, Feature{Name: family.Name, Title: title, Options: family.Options, Modules: family.Modules()})
		for _, feature := range Optional() {
			if slices.Contains(family.Features, feature.Name) {
				features = append(features, feature)
			}
		}
	}
	return features
}

// Management is the feature without which neither a subnet manager nor the diagnostics can run on InfiniBand.
func Management() Feature { return FeatureNamed("mad") }

// Recommended lists the optional features that a kernel should have if it is built for adapters of the given families.
func (c *Config) Recommended(families []*hw.Family) []Feature {
	infiniBand := slices.ContainsFunc(families, func(f *hw.Family) bool { return slices.Contains(f.Transports, hw.InfiniBand) })
	return slices.DeleteFunc(Optional(), func(f Feature) bool {
		return !f.Recommended || f.InfiniBand && !infiniBand || !f.Suits(families) || !c.Has(f)
	})
}

// Is reports whether two features are the same one.
func (f Feature) Is(other Feature) bool { return f.Name == other.Name }

// Union adds to some features those of the others that they lack.
func Union(features, others []Feature) []Feature {
	all := slices.Clone(features)
	for _, other := range others {
		if !slices.ContainsFunc(all, other.Is) {
			all = append(all, other)
		}
	}
	return all
}

// Optional lists the features that an admin can choose.
func Optional() []Feature {
	return slices.DeleteFunc(slices.Clone(featureTable().Features), func(f Feature) bool { return f.Purpose == "" })
}

// FeatureNamed finds an optional feature, or returns the zero one.
func FeatureNamed(name string) Feature {
	for _, feature := range Optional() {
		if feature.Name == name {
			return feature
		}
	}
	return Feature{}
}

// Suits reports whether the feature is of any use with adapters of the given families.
func (f Feature) Suits(families []*hw.Family) bool {
	return f.Driver == "" || slices.ContainsFunc(families, func(family *hw.Family) bool { return family.RDMAModule == f.Driver })
}

// family is the catalogue's entry for a feature that is a driver, or nil.
func (f Feature) family() *hw.Family { return hw.FamilyNamed(f.Name) }

// Modules names the feature's modules as this kernel has them.
func (k *Kernel) Modules(feature Feature) []string {
	var modules []string
	for _, choices := range feature.Modules {
		names := strings.Split(choices, "|")
		modules = append(modules, names[max(slices.IndexFunc(names, func(name string) bool { return k.Module(name) < Unknown }), 0)])
	}
	return modules
}

// Known is the kernel's config or, failing that, one that knows only the kernel's version.
func (k *Kernel) Known() *Config {
	return cmp.Or(k.Config, &Config{Version: release.Parse(k.Release)})
}

// Feature says how the kernel has a feature. Module files outrank the config: they may come from elsewhere.
func (k *Kernel) Feature(feature Feature) State {
	state := BuiltIn
	for _, module := range k.Modules(feature) {
		state = max(state, k.Module(module))
	}
	switch {
	case len(feature.Modules) > 0 && (state < Unknown || k.Config == nil):
		return state
	case k.Config == nil:
		return Unknown
	case !k.Config.Has(feature) && len(feature.Modules) > 0:
		return NotBuilt
	}
	configured := BuiltIn
	for _, setting := range k.Config.Settings([]Feature{feature}) {
		if !setting.Parent && !slices.Contains(feature.Also, setting.Symbol) {
			configured = max(configured, map[string]State{"y": BuiltIn, "m": FileMissing, "n": NotBuilt}[setting.Have])
		}
	}
	if state == Unknown && configured == FileMissing {
		return Unknown
	}
	return configured
}

// Spelling gives a driver that was renamed under the name that this kernel has for it.
func (c *Config) Spelling(family *hw.Family) *hw.Family {
	has := func(f *hw.Family) bool { return f != nil && c.Has(Feature{Options: f.Options}) }
	for _, other := range hw.Families() {
		if other.RDMAModule == family.RDMAModule && !has(family) && has(other.Former()) {
			return other.Former()
		}
		if other.Former() == family && !has(family) && has(other) {
			return other
		}
	}
	return family
}
