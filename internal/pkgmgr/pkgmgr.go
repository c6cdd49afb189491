// Package pkgmgr speaks to a distribution's package manager: it asks it questions, and words its commands.
package pkgmgr

import (
	"context"
	"fmt"

	"rdma-setup/internal/host"
)

// Manager is one package manager. It changes nothing itself: the executor runs the commands that it words.
type Manager interface {
	Name() string
	// Installed returns what is on the machine, by name. It is empty where that is unknown.
	Installed(ctx context.Context, view *host.View) map[string]Package
	// Stale reports whether the lists of available packages are too old to install from.
	Stale(view *host.View) bool
	// Simulate says what an install would do, or fails with host.ErrUnknown.
	Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error)
	Refresh() host.Command
	Install(names []string) host.Command
	// Remove deletes the purged packages with their settings, and keeps the settings of the others.
	Remove(purged, kept []string) []host.Command
	// Progress follows the output of a command that changes so many packages, and says how far it is from 0 to 1.
	Progress(packages int) func(line string) float64
}

// Package is an entry in the package database.
type Package struct {
	Version  string
	Leftover bool       // removed, but its settings are still there
	Needs    [][]string // each inner list is a set of alternatives
	Provides []string
	Settings []string // configuration files
}

// Present reports whether the entry is an installed package. The zero Package is not.
func (p Package) Present() bool { return p.Version != "" && !p.Leftover }

// Transaction is what an install would do.
type Transaction struct {
	Added, Upgraded, Removed []string
}

// For finds the machine's package manager.
func For(view *host.View) (Manager, error) {
	distribution := view.Distribution()
	if distribution.Is("debian") || distribution.Is("ubuntu") {
		return apt{}, nil
	}
	return nil, fmt.Errorf("rdma-setup does not know the package manager of %s", distribution)
}
