// Package kernel reads a kernel's options and modules, and plans what gives it the ones that RDMA needs.
package kernel

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/release"
	"rdma-setup/internal/text"
)

// MaxConfigSize bounds a kernel config, packed or not. Real ones are under 400 KiB.
const MaxConfigSize = 4 << 20

// Config is the options that a kernel was built with.
type Config struct {
	Path      string
	Version   release.Version   // empty when the file does not say
	values    map[string]string // by symbol in upper case
	spellings map[string]string // a few real symbols have lower-case letters
	headed    bool              // it starts as Kconfig starts a whole one
}

// grep may have put a file's name or a line number before an option.
var (
	setOption   = lazy.Regexp(`(?i)^\s*(?:[^#\s]+:)?CONFIG_(\w+)\s*=\s*(.*)$`)
	unsetOption = lazy.Regexp(`(?i)^\s*(?:\S+:)?#\s*CONFIG_(\w+) is not set`)
	versionLine = lazy.Regexp(`(?i)^\s*#\s*Linux(?:/\S+| kernel version:)\s+(\d+\.\d\S*)`)
	// editedState is y, m or n as people write it: in quotes, in upper case, or before a comment.
	editedState   = lazy.Regexp(`(?i)^["'“”]?([ymn])["'“”]?\s*(#.*)?$`)
	versionInName = lazy.Regexp(`\d+\.\d+(\.\d+)?`)
)

// ParseConfig reads a .config file, gzipped or not. Its name gives the version if its header does not.
func ParseConfig(name string, data []byte) (*Config, error) {
	if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		if data, err = text.ReadAtMost(packed, MaxConfigSize); err != nil {
			return nil, fmt.Errorf("cannot unpack it: %w", err)
		}
	}
	config := &Config{Path: name, Version: release.Parse(versionInName().FindString(path.Base(name))),
		values: make(map[string]string, bytes.Count(data, []byte("CONFIG_"))), spellings: map[string]string{}}
	for _, line := range text.Lines(data) {
		if symbol, value, ok := plainOption(line); ok {
			config.set(symbol, value)
		} else if match := setOption().FindStringSubmatch(line); match != nil {
			config.set(match[1], match[2])
		} else if match := unsetOption().FindStringSubmatch(line); match != nil {
			config.set(match[1], "n")
		} else if match := versionLine().FindStringSubmatch(line); match != nil {
			config.Version, config.headed = release.Parse(match[1]), true
		}
	}
	if len(config.values) == 0 {
		return nil, errors.New("it is not a kernel config: no line sets a CONFIG_ option")
	}
	return config, nil
}

// Excerpt reports whether the config is only some lines of one, as from grep or head. What it leaves out is then unknown,
// and not off. Even a defconfig, which has no heading, names dozens of options that have nothing to do with RDMA.
func (c *Config) Excerpt() bool {
	const fewestOthers = 40
	others := 0
	for symbol := range c.values {
		if !aboutRDMA().MatchString(symbol) {
			others++
		}
	}
	if !c.headed {
		return others < fewestOthers
	}
	// Kconfig names INFINIBAND, on or off, in every kernel that has a network.
	return others >= fewestOthers && !c.names("INFINIBAND") && c.values["NET"] != "n" && c.values["INET"] != "n"
}

var aboutRDMA = lazy.Regexp(`INFINIBAND|RDMA|MLX|MELLANOX|RDS|NVME|NFS|SCSI|SRP|BNXT|QED|CHELSIO|(^|_)IB(_|$)`)

// plainOption reads a line as Kconfig itself writes it, many times faster than the patterns can.
func plainOption(line string) (symbol, value string, ok bool) {
	if rest, isSet := strings.CutPrefix(line, "CONFIG_"); isSet {
		symbol, value, ok = strings.Cut(rest, "=")
	} else if rest, isUnset := strings.CutPrefix(line, "# CONFIG_"); isUnset {
		value = "n"
		symbol, ok = strings.CutSuffix(rest, " is not set")
	}
	return symbol, strings.TrimSpace(value), ok && symbol != "" && !strings.ContainsFunc(symbol, func(r rune) bool {
		return r != '_' && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
}

func (c *Config) set(symbol, value string) {
	upper := strings.ToUpper(symbol)
	if value != "y" && value != "m" && value != "n" {
		if state := editedState().FindStringSubmatch(value); state != nil {
			value = strings.ToLower(state[1])
		}
	}
	c.values[upper] = value
	if symbol != upper && symbol != strings.ToLower(symbol) {
		c.spellings[upper] = symbol
	}
}

// findConfig looks wherever distributions keep a kernel's config. It returns nil when there is none.
func findConfig(view *host.View, name string) *Config {
	modules := view.ModulesDir(name)
	places := []string{"/boot/config-" + name, "/boot/config-" + name + ".gz", modules + "/config", "/usr/lib/kernel/config-" + name,
		modules + "/build/.config", "/usr/src/kernels/" + name + "/.config", "/usr/src/linux-" + name +
			"/.config", "/etc/kernels/kernel-config-" + name}
	if name == view.KernelRelease() {
		places = append([]string{"/proc/config.gz"}, places...)
	}
	// Gentoo's usual tree may be configured for another kernel than the one asked for.
	if view.Text("/usr/src/linux/include/config/kernel.release") == name {
		places = append(places, "/usr/src/linux/.config")
	}
	for _, place := range places {
		if config, err := readConfig(view, place); err == nil {
			config.Version = release.Parse(name)
			return config
		}
	}
	return nil
}

func readConfig(view *host.View, name string) (*Config, error) {
	data, err := view.Read(name)
	if err != nil {
		return nil, err
	}
	last := lastParsed.Load()
	if last == nil || last.config.Path != name || !bytes.Equal(last.data, data) {
		config, err := ParseConfig(name, data)
		if err != nil {
			return nil, err
		}
		last = &parsedConfig{data, *config}
		lastParsed.Store(last)
	}
	return new(last.config), nil
}

// lastParsed spares a walk, which reads the machine afresh at every step, from parsing the same 10,000 lines each time.
var lastParsed atomic.Pointer[parsedConfig]

type parsedConfig struct {
	data   []byte
	config Config
}

func (c *Config) names(symbol string) bool { return c.values[symbol] != "" }

// with spells the config out with some values replaced.
func (c *Config) with(replaced map[string]string) string {
	values := maps.Clone(c.values)
	maps.Copy(values, replaced)
	var file strings.Builder
	for _, symbol := range slices.Sorted(maps.Keys(values)) {
		if spelling := cmp.Or(c.spellings[symbol], symbol); values[symbol] == "n" {
			fmt.Fprintf(&file, "# CONFIG_%s is not set\n", spelling)
		} else {
			fmt.Fprintf(&file, "CONFIG_%s=%s\n", spelling, values[symbol])
		}
	}
	return file.String()
}

// Value is "y" for an option that is built in, "m" for a module and "n" for one that is left out.
func (c *Config) Value(symbol string) string {
	if value := c.values[symbol]; value == "y" || value == "m" {
		return value
	}
	return "n"
}
