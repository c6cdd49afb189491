package pkgmgr

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"rdma-setup/internal/host"
)

const listsKeep = 24 * time.Hour

type apt struct{}

func (apt) Name() string { return "apt" }

func (apt) Installed(_ context.Context, view *host.View) map[string]Package {
	return parseDpkgStatus(view.Text("/var/lib/dpkg/status"))
}

// Stale goes by the folder that every update writes to: the lists themselves carry the mirror's dates.
func (apt) Stale(view *host.View) bool {
	if len(view.Glob("/var/lib/apt/lists/*Packages*")) == 0 {
		return true
	}
	info, err := view.Stat("/var/lib/apt/lists/partial")
	return err == nil && time.Since(info.ModTime()) > listsKeep
}

var simulatedChange = regexp.MustCompile(`(?m)^(Inst|Remv|Purg) (\S+)( \[)?`)

func (apt) Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error) {
	output, err := view.Query(ctx, append([]string{"apt-get", "--simulate", "install", "--no-install-recommends", "--"}, names...)...)
	var transaction Transaction
	for _, match := range simulatedChange.FindAllStringSubmatch(output, -1) {
		switch verb, name, hasOldVersion := match[1], match[2], match[3] != ""; {
		case verb != "Inst":
			transaction.Removed = append(transaction.Removed, name)
		case hasOldVersion:
			transaction.Upgraded = append(transaction.Upgraded, name)
		default:
			transaction.Added = append(transaction.Added, name)
		}
	}
	return transaction, err
}

func (apt) Refresh() host.Command {
	// An update changes no package, so it is safe to cancel.
	return host.Command{Args: []string{"apt-get", "update", "-o", "Acquire::http::Timeout=20"}}
}

func (apt) Install(names []string) host.Command {
	return aptGet("install", slices.Concat([]string{"--no-install-recommends", "--"}, names))
}

func (apt) Remove(purged, kept []string) []host.Command {
	if len(kept) == 0 {
		return []host.Command{aptGet("purge", append([]string{"--"}, purged...))}
	}
	// All go together first: alone, a purged library would take a kept package's settings with it.
	commands := []host.Command{aptGet("remove", slices.Concat([]string{"--"}, kept, purged))}
	if len(purged) > 0 {
		commands = append(commands, host.Command{Args: append([]string{"dpkg", "--purge", "--"}, purged...), Env: commands[0].Env, Steadfast: true})
	}
	return commands
}

func aptGet(verb string, rest []string) host.Command {
	return host.Command{
		Args: append([]string{"apt-get", verb, "-y", "-o", "Dpkg::Use-Pty=0", "-o", "DPkg::Lock::Timeout=600",
			"-o", "APT::Get::AutomaticRemove=0", "-o", "Dpkg::Options::=--force-confold"}, rest...),
		// needrestart would otherwise restart the machine's services unasked.
		Env:       []string{"DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", "NEEDRESTART_SUSPEND=1"},
		Steadfast: true,
	}
}

// Progress counts the lines that apt and dpkg print for each package: three to install it, and about two to purge it.
func (apt) Progress(packages int) func(line string) float64 {
	done := 0.0
	return func(line string) float64 {
		verb, _, _ := strings.Cut(strings.Replace(line, ":", " ", 1), " ")
		done += map[string]float64{"Get": 0.2, "Unpacking": 0.5, "Setting": 0.3, "Removing": 0.7, "Purging": 0.3}[verb]
		return min(done/float64(max(packages, 1)), 1)
	}
}
