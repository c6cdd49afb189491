package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// ChoicesFile keeps the options that were set in menuconfig, for every later build on the machine.
const ChoicesFile = "/etc/rdma-setup/kernel.config"

const choicesHeading = "# rdma-setup kernel options, format version 1.\n" +
	"# These were set in menuconfig, and go into every kernel that is built here. You may edit or delete them.\n"

// readChoices returns an empty config where none were kept.
func readChoices(view *host.View) (*Config, error) {
	data, err := view.Read(ChoicesFile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !strings.Contains(strings.ToUpper(string(data)), "CONFIG_") {
		return &Config{}, nil
	} else if err != nil {
		return nil, err
	}
	choices, err := ParseConfig(ChoicesFile, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ChoicesFile, err)
	}
	return choices, nil
}

// merged returns the config with another's options laid over it.
func (c *Config) merged(other *Config) *Config {
	result := &Config{Path: c.Path, Version: c.Version, values: map[string]string{}, spellings: map[string]string{}}
	for _, layer := range []*Config{c, other} {
		maps.Copy(result.values, layer.values)
		maps.Copy(result.spellings, layer.spellings)
	}
	return result
}

// differingIn lists the config's options that another has otherwise. An option that is absent is off.
func (c *Config) differingIn(other *Config) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.values)), func(symbol string) bool {
		return c.values[symbol] == other.values[symbol] || c.values[symbol] == "n" && !other.names(symbol)
	})
}

// generated is a copy of the config from before menuconfig, to tell later what was changed there.
// The builder makes it, and may write only in its own folder.
func (b *Build) generated() string { return b.Home() + "/generated" }

// PlanKeepChoices plans to keep what menuconfig has changed in this build, beside what earlier ones kept.
func (b *Build) PlanKeepChoices(view *host.View) []change.Action {
	generated, err := readConfig(view, b.generated())
	if err != nil {
		return nil
	}
	built, err := readConfig(view, b.Tree()+"/.config")
	if err != nil {
		return nil
	}
	changed := &Config{values: map[string]string{}, spellings: built.spellings}
	for _, symbol := range built.differingIn(generated) {
		changed.values[symbol] = built.values[symbol]
	}
	delete(changed.values, "LOCALVERSION") // each build has its own
	if len(changed.values) == 0 {
		return nil
	}
	return change.EnsureFile(view, "Keep your changes from menuconfig for later kernels", ChoicesFile,
		choicesHeading+b.choices.merged(changed).with(nil))
}

// DroppedChoices lists the kept options that the build's source did not take.
func (b *Build) DroppedChoices(view *host.View) []string {
	generated, err := readConfig(view, b.generated())
	if err != nil {
		return nil
	}
	return b.choices.differingIn(generated)
}

// LacksChoices lists the kept options that the kernel has otherwise.
func (k *Kernel) LacksChoices(view *host.View) []string {
	choices, err := readChoices(view)
	if err != nil || k.Config == nil {
		return nil
	}
	return choices.differingIn(k.Config)
}
