// Package kernel reads a kernel's options and modules, and plans what gives it the ones that RDMA needs.
package kernel

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// MaxConfigSize bounds a kernel config, packed or not. Real ones are under 400 KiB.
const MaxConfigSize = 4 << 20

// Config is the options that a kernel was built with.
type Config struct {
	Path   string
	values map[string]string
}

var (
	setOption   = regexp.MustCompile(`(?i)^\s*CONFIG_(\w+)\s*=\s*(.*)$`)
	unsetOption = regexp.MustCompile(`(?i)^\s*#\s*CONFIG_(\w+) is not set`)
)

// ParseConfig reads a .config file, gzipped or not.
func ParseConfig(data []byte) (*Config, error) {
	if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		if data, err = text.ReadAtMost(packed, MaxConfigSize); err != nil {
			return nil, fmt.Errorf("cannot unpack it: %w", err)
		}
	}
	config := &Config{values: map[string]string{}}
	for _, line := range text.Lines(data) {
		if match := setOption.FindStringSubmatch(line); match != nil {
			config.values[strings.ToUpper(match[1])] = match[2]
		} else if match := unsetOption.FindStringSubmatch(line); match != nil {
			config.values[strings.ToUpper(match[1])] = "n"
		}
	}
	if len(config.values) == 0 {
		return nil, errors.New("it is not a kernel config: no line sets a CONFIG_ option")
	}
	return config, nil
}

// findConfig looks wherever distributions keep a kernel's config. It returns nil when there is none.
func findConfig(view *host.View, release string) *Config {
	places := []string{"/boot/config-" + release, "/lib/modules/" + release + "/config", "/lib/modules/" + release + "/build/.config"}
	if release == view.KernelRelease() {
		places = append([]string{"/proc/config.gz"}, places...)
	}
	for _, place := range places {
		data, err := view.Read(place)
		if err != nil {
			continue
		}
		if config, err := ParseConfig(data); err == nil {
			config.Path = place
			return config
		}
	}
	return nil
}

// Value is "y" for an option that is built in, "m" for a module and "n" for one that is left out.
func (c *Config) Value(symbol string) string {
	if value := strings.ToLower(c.values[symbol]); value == "y" || value == "m" {
		return value
	}
	return "n"
}
