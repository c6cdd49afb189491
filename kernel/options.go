package kernel

import (
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/release"
)

// option is a row of assets/kernel.toml, which explains the fields.
type option struct {
	Symbol   string   `toml:"symbol"`
	Bool     bool     `toml:"bool"`
	Menu     string   `toml:"menu"`
	Prompt   string   `toml:"prompt"`
	Needs    []string `toml:"needs"`
	Rivals   []string `toml:"rivals"`
	Replaces string   `toml:"replaces"`
	release.Span
}

var table = assets.Table[struct {
	Options []option          `toml:"option"`
	Menus   map[string]string `toml:"menus"`
}]("kernel.toml")

// option finds what a symbol is in this kernel. The config outranks the version, because distributions backport.
func (c *Config) option(symbol string) (found option, exists bool) {
	for _, o := range table().Options {
		switch {
		case o.Replaces == symbol && c.Value(o.Symbol) != "n":
			return o, true
		case o.Symbol != symbol:
		case o.Holds(c.Version):
			found, exists = o, true
		case found.Symbol == "":
			found = o
		}
	}
	return found, c.names(symbol) || exists && !slices.ContainsFunc(found.Rivals, c.names)
}

// Setting is one option of a config, beside what a feature wants of it.
type Setting struct {
	Symbol  string `json:"symbol"`
	Have    string `json:"have"`
	Want    string `json:"want"`
	OK      bool   `json:"ok"`
	Feature string `json:"feature"`
	Parent  bool   `json:"parent"` // needed only so that another option can be set
	Menu    string `json:"menu"`
}

// Has reports whether the feature exists at all in a kernel of this config's version.
func (c *Config) Has(feature Feature) bool {
	return slices.ContainsFunc(feature.Options, func(symbol string) bool {
		_, exists := c.option(symbol)
		return exists
	})
}

// Settings lists the options that the features need in this kernel, each once and after its parents.
func (c *Config) Settings(features []Feature) []Setting {
	var settings []Setting
	for _, feature := range features {
		if c.Has(feature) {
			for _, symbol := range slices.Concat(feature.Also, feature.Options) {
				settings = c.add(settings, feature, symbol, false)
			}
		}
	}
	return settings
}

func (c *Config) add(settings []Setting, feature Feature, symbol string, parent bool) []Setting {
	o, exists := c.option(symbol)
	if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Symbol == o.Symbol }); i >= 0 || !exists {
		if i >= 0 && settings[i].Parent && !parent {
			settings[i].Feature, settings[i].Parent = feature.Name, false
		}
		return settings
	}
	setting := Setting{Symbol: o.Symbol, Have: c.Value(o.Symbol), Want: "m", Feature: feature.Name, Parent: parent, Menu: o.Prompt}
	setting.OK = setting.Have != "n"
	if o.Bool || c.values["MODULES"] == "n" {
		setting.Want = "y"
	}
	if o.Menu != "" {
		setting.Menu = table().Menus[o.Menu] + " > " + o.Prompt
	}
	for _, need := range o.Needs {
		// An option that is on has all that it needs, whatever the table believes of this version.
		if !setting.OK || c.Value(need) != "n" {
			settings = c.add(settings, feature, need, true)
		}
	}
	return append(settings, setting)
}

// value never turns something that is built in into a module: the machine may need it to boot.
func (s Setting) value() string {
	if s.OK {
		return s.Have
	}
	return s.Want
}

// Fragment spells settings as a file for the kernel's scripts/kconfig/merge_config.sh.
func Fragment(settings []Setting) string {
	var file strings.Builder
	file.WriteString("# RDMA options, from rdma-setup. In the kernel's source, run:\n#   scripts/kconfig/merge_config.sh .config THIS-FILE\n")
	for _, setting := range settings {
		fmt.Fprintf(&file, "\n# %s\nCONFIG_%s=%s\n", setting.Menu, setting.Symbol, setting.value())
	}
	return file.String()
}

// Named divides settings into those that an excerpt of a config names, and the symbols of the rest.
func (c *Config) Named(settings []Setting) (named []Setting, unknown []string) {
	for _, setting := range settings {
		if c.names(setting.Symbol) {
			named = append(named, setting)
		} else {
			unknown = append(unknown, setting.Symbol)
		}
	}
	return named, unknown
}
