package pkgmgr

import (
	"fmt"
	"log/slog"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/release"
)

// Platform is a row of assets/platforms.toml, which explains it.
type Platform struct {
	IDs      []string `toml:"ids"`
	Manager  string   `toml:"manager"`
	Names    []string `toml:"platforms"`
	RDMACore string   `toml:"rdma_core"`
	release.Span
}

var platforms = assets.Table[struct {
	Rows []Platform `toml:"platform"`
}]("platforms.toml")

var pointRelease = lazy.Regexp(`release (\d+\.\d+)`)

// PlatformOf goes by os-release's ID, and then by ID_LIKE.
func PlatformOf(view *host.View) (Platform, error) {
	distribution := view.Distribution()
	version := release.Parse(distribution.Version)
	// CentOS 7 says only "7" there, and its first point releases differ from the rest.
	match := pointRelease().FindStringSubmatch(view.Text("/etc/redhat-release"))
	if match != nil && len(version) == 1 {
		version = release.Parse(match[1])
	}
	for i, id := range append([]string{distribution.ID}, distribution.Like...) {
		// Of the relatives, only RHEL's rebuilds share its numbering.
		if i > 0 && id != "rhel" && id != "centos" {
			version = nil
		}
		for _, row := range platforms().Rows {
			if slices.Contains(row.IDs, id) && row.Holds(version) {
				slog.Debug("platform", "distribution", distribution, "by_id", id, "names", row.Names, "manager", row.Manager)
				return row, nil
			}
		}
	}
	if distribution.ID == "" {
		return Platform{}, fmt.Errorf("cannot tell the distribution: /etc/os-release is missing or has no ID")
	}
	return Platform{}, fmt.Errorf("rdma-setup does not know the packages of %s; install rdma-core and perftest yourself, and skip "+
		"this step", distribution)
}

// Is reports whether the platform goes by a name.
func (p Platform) Is(name string) bool { return slices.Contains(p.Names, name) }

// Lookup finds the platform's entry in a table, under its most specific name.
func Lookup[T any](p Platform, table map[string]T) (entry T) {
	for _, name := range p.Names {
		if entry, ok := table[name]; ok {
			return entry
		}
	}
	return entry
}
