// Package pkgmgr speaks to a distribution's package manager: it asks it questions, and words its commands.
package pkgmgr

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Manager is one package manager. It changes nothing itself: the executor runs the commands that it words.
// Its questions fail with host.ErrUnknown where no program can run.
type Manager interface {
	// Installed returns what is on the machine. It is empty where that is unknown.
	Installed(ctx context.Context, view *host.View) Packages
	// Files returns what each of some installed packages has put on the machine.
	Files(ctx context.Context, view *host.View, names []string) map[string]Files
	// Available returns the version on offer of each of the names that the repositories have.
	Available(ctx context.Context, view *host.View, names []string) (map[string]string, error)
	// Simulate says what an install would do.
	Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error)

	// Unchecked names those of some arriving packages that come from an offline folder, with no signature that this machine trusts.
	Unchecked(ctx context.Context, view *host.View, arriving []string) []string

	// Refresh fetches the lists of what is available, and so tests the repositories. It is nil where there is no need.
	Refresh() *host.Command
	// Unreachable reads a refresh's output for the repositories that did not answer, and says whether any other did.
	Unreachable(output string, failed bool) (errors []string, others bool)
	// Settings holds the files that the commands need written first, by path.
	Settings() map[string]string
	Install(names []string) host.Command
	// Remove deletes the purged packages with their settings, and keeps the settings of the others. Both may be empty.
	// It fetches and installs nothing, even if the manager was cut off.
	Remove(view *host.View, purged, kept []string) []host.Command
	// Fetch is the command that downloads packages into the current folder, to type on a connected machine.
	Fetch(names []string) string

	// CutOff reports whether the manager's database shows work that it did not finish.
	CutOff(view *host.View) bool
	// Finish completes such work, and with it the install of the named packages. Only its last command must succeed.
	Finish(view *host.View, names []string) []host.Command
	// Debris lists what a cut-off install has left on disk that belongs to no package, each file before its folder.
	// Ask only when no work is unfinished.
	Debris(view *host.View) []string

	// Rivals names the processes that would hold the manager's lock.
	Rivals() []string
	// Progress follows the output of a command that changes so many packages, and says how far it is from 0 to 1.
	Progress(packages int) func(line string) float64
}

// Packages is a package database, by name. Where several of one name can be installed, the name has more to it.
type Packages map[string]Package

// Package is an entry in the package database.
type Package struct {
	Version  string
	Leftover bool       // removed, but its settings are still there
	Damaged  bool       // its unpacking was cut off, and must be done again
	Needs    [][]string // each inner list is a set of alternatives
	Provides []string
	Settings []SettingsFile
}

// Present reports whether the entry is an installed package. The zero Package is not.
func (p Package) Present() bool { return p.Version != "" && !p.Leftover }

// Has reports whether a package is installed, under this name or as its successor.
// For zypper, "name=version" asks for one build of a kernel's package, whatever number follows that version.
func (p Packages) Has(name string) bool {
	if p[name].Present() {
		return true
	}
	name, version, _ := strings.Cut(name, "=")
	for _, entry := range p {
		if entry.Present() && slices.Contains(entry.Provides, name) && (version == "" || strings.HasPrefix(entry.Version+".", version+".")) {
			return true
		}
	}
	return false
}

// Transaction is what an install would do.
type Transaction struct {
	Added, Upgraded, Removed []string
}

// For finds the machine's package manager.
func For(view *host.View) (Manager, error) { return From(view, "") }

// From finds the package manager, and has it install from a folder of packages or a mounted ISO, if one is named.
func From(view *host.View, offline string) (Manager, error) {
	platform, err := PlatformOf(view)
	if err != nil {
		return nil, err
	}
	switch platform.Manager {
	case "apt":
		return newApt(view, offline), nil
	case "zypper":
		return newZypper(view, offline), nil
	case "pacman":
		return pacman{offline: offline, files: packageFiles(view, offline, ".pkg.tar.zst", ".pkg.tar.xz")}, nil
	case "emerge":
		return emerge{offline: offline}, nil
	default:
		return newDnf(view, platform.Manager, offline), nil
	}
}

// OfflineDir holds the settings that point a package manager at a folder.
const OfflineDir = "/var/cache/rdma-setup/offline"

// packageFiles lists the packages in a folder, and in those just under it.
func packageFiles(view *host.View, dir string, endings ...string) []string {
	var files []string
	for _, ending := range endings {
		if dir != "" {
			files = slices.Concat(files, view.Glob(dir+"/*"+ending), view.Glob(dir+"/*/*"+ending))
		}
	}
	return files
}

// isFile tells a package's path from its name. Gentoo's names have a slash too, but not at the start.
func isFile(name string) bool { return strings.HasPrefix(name, "/") }

// simple is what most managers have in common.
type simple struct{}

func (simple) Settings() map[string]string { return nil }

func (simple) CutOff(*host.View) bool { return false }

func (simple) Debris(*host.View) []string { return nil }

// again is how a manager with whole transactions finishes an install.
func again(manager Manager, names []string) []host.Command {
	if len(names) == 0 {
		return nil
	}
	return []host.Command{manager.Install(names)}
}

func (simple) Unreachable(output string, failed bool) ([]string, bool) {
	if !failed {
		return nil, true
	}
	return []string{(&host.ExitError{Program: "the refresh", Status: 1, Output: output}).Error()}, false
}

var counted = lazy.Regexp(`(\d+)(?:/| of )(\d+)`)

// Progress reads the "3/10" that these managers print as they go. Their later passes count again.
func (simple) Progress(int) func(string) float64 {
	return func(line string) float64 {
		match := counted().FindStringSubmatch(line)
		if match == nil || !strings.Contains(strings.ToLower(line), "installing") && !strings.Contains(line, "Emerging") {
			return 0
		}
		done, _ := strconv.ParseFloat(match[1], 64)
		total, _ := strconv.ParseFloat(match[2], 64)
		return min(done/(total+1), 1)
	}
}

// removal is a command that removes the named packages, or no command if there are none.
func removal(command []string, names ...[]string) []host.Command {
	all := slices.Concat(names...)
	if len(all) == 0 {
		return nil
	}
	return []host.Command{{Args: slices.Concat(command, all), Uninterruptible: true}}
}

// ranToItsEnd drops the error of a program that did run: a dry run that is declined exits as if it had failed.
func ranToItsEnd(err error) error {
	if _, exited := errors.AsType[*host.ExitError](err); exited {
		return nil
	}
	return err
}
