package pkgmgr

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

type apt struct {
	offline bool
	options []string // they point apt at an offline source, and away from all others
	sources string
}

func newApt(view *host.View, offline string) apt {
	if offline == "" {
		return apt{}
	}
	a := apt{offline: true}
	a.options = []string{"-o", "Dir::Etc::sourcelist=" + OfflineDir + "/apt.list", "-o", "Dir::Etc::sourceparts=-", "-o",
		"Dir::State::lists=" + OfflineDir + "/lists"}
	uri := "file:" + strings.ReplaceAll(offline, " ", "%20")
	for _, index := range view.Glob(offline + "/dists/*/*/binary-*") {
		suite, component := path.Dir(path.Dir(index)), path.Base(path.Dir(index))
		line := fmt.Sprintf("deb [%s] %s %s %s\n", aptTrust(view, suite), uri, path.Base(suite), component)
		if view.LinkName(suite) == "" && !strings.Contains(a.sources, line) {
			a.sources += line
		}
	}
	if len(view.Glob(offline+"/Packages*")) > 0 {
		a.sources += "deb [" + aptTrust(view, offline) + "] " + uri + " ./\n"
	}
	if a.sources == "" {
		for _, file := range packageFiles(view, offline, ".deb") {
			a.options = append(a.options, "--with-source="+file)
		}
	}
	return a
}

func (a apt) Settings() map[string]string {
	if !a.offline {
		return nil
	}
	return map[string]string{OfflineDir + "/apt.list": "# Written by rdma-setup.\n" + a.sources, OfflineDir + "/lists/partial/.keep": ""}
}

func (apt) Installed(_ context.Context, view *host.View) Packages { return dpkgDatabase(view) }

func dpkgDatabase(view *host.View) Packages {
	// dpkg notes each change in a numbered file first, and merges those into its status only when it ends in good order.
	parts := []string{view.Text(dpkgDir + "/status")}
	for _, update := range view.Glob(dpkgUpdates) {
		parts = append(parts, view.Text(update))
	}
	return packagesIn(strings.Join(parts, "\n\n"))
}

var candidate = lazy.Regexp(`(?m)^(\S+):\n.*\n  Candidate: (?:\d+:)?(\d\S*)`)

func (a apt) Available(ctx context.Context, view *host.View, names []string) (map[string]string, error) {
	// Until its first update, apt would call every package missing.
	if !a.offline && len(view.Glob("/var/lib/apt/lists/*Packages*")) == 0 {
		return nil, host.ErrUnknown
	}
	output, err := query(ctx, view, slices.Concat([]string{"apt-cache", "policy"}, a.options, []string{"--"}, names)...)
	versions := map[string]string{}
	for _, match := range candidate().FindAllStringSubmatch(output, -1) {
		versions[match[1]] = match[2]
	}
	return versions, err
}

var simulatedChange = lazy.Regexp(`(?m)^(Inst|Remv|Purg) (\S+)( \[)?`)

func (a apt) Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error) {
	// Without the option, even a simulation compresses a dump of the package lists into /var/log/apt.
	simulate := []string{"apt-get", "--simulate", "install", "-o", "Dir::Log::Planner="}
	output, err := query(ctx, view, slices.Concat(simulate, a.options, []string{"--no-install-recommends", "--"}, names)...)
	var transaction Transaction
	for _, match := range simulatedChange().FindAllStringSubmatch(output, -1) {
		verb, name, hasOldVersion := match[1], match[2], match[3] != ""
		switch {
		case verb != "Inst":
			transaction.Removed = append(transaction.Removed, name)
		case hasOldVersion:
			transaction.Upgraded = append(transaction.Upgraded, name)
		default:
			transaction.Added = append(transaction.Added, name)
		}
	}
	return transaction, orNotOffered(output, err)
}

// Refresh changes no package, so it is safe to cancel.
func (a apt) Refresh() *host.Command {
	return &host.Command{Args: append([]string{"apt-get", "update", "-o", "Acquire::http::Timeout=15", "-o", "Acquire::Retries=0"},
		a.sourceOptions()...)}
}

func (a apt) sourceOptions() []string {
	return slices.DeleteFunc(slices.Clone(a.options), func(option string) bool { return strings.HasPrefix(option, "--with-source") })
}

var (
	failedFetch = lazy.Regexp(`(?m)^(?:[WE]: Failed to fetch|W: (?:GPG error|OpenPGP signature verification failed):|E:) (.*)$`)
	goodFetch   = lazy.Regexp(`(?m)^(Hit|Get):\d+ .*(Release|Packages) \[|^Hit:\d`)
)

// Unreachable reads the words, because an update that reached nothing still exits with 0.
func (apt) Unreachable(output string, failed bool) (errors []string, others bool) {
	for _, match := range failedFetch().FindAllStringSubmatch(output, -1) {
		errors = append(errors, strings.Join(strings.Fields(match[1]), " "))
	}
	return errors, goodFetch().MatchString(output) || len(errors) == 0 && !failed
}

func (a apt) Install(names []string) host.Command {
	return aptGet("install", slices.Concat(a.options, []string{"--no-install-recommends", "--"}, names))
}

func (a apt) Remove(view *host.View, purged, kept []string) []host.Command {
	switch {
	case a.CutOff(view):
		return removeWithDpkg(purged, kept)
	case len(purged)+len(kept) == 0:
		return nil
	case len(kept) == 0:
		return []host.Command{aptGet("purge", append([]string{"--"}, purged...))}
	}
	// All go together first: alone, a purged library would take a kept package's settings with it.
	commands := []host.Command{aptGet("remove", slices.Concat([]string{"--"}, kept, purged))}
	if len(purged) > 0 {
		commands = append(commands, dpkg(append([]string{"--purge", "--"}, purged...)...))
	}
	return commands
}

// removeWithDpkg is for packages that are half installed. apt would insist on installing those again first.
func removeWithDpkg(purged, kept []string) []host.Command {
	var commands []host.Command
	if len(kept) > 0 {
		commands = append(commands, dpkg(slices.Concat([]string{"--remove", "--force-remove-reinstreq", "--"}, kept, purged)...))
	}
	if len(purged) > 0 {
		commands = append(commands, dpkg(append([]string{"--purge", "--force-remove-reinstreq", "--"}, purged...)...))
	}
	// Packages that were there before may be waiting for a trigger, or for the end of an upgrade.
	return append(commands, configurePending())
}

// unattendedEnv stops every prompt. needrestart would otherwise restart the machine's services unasked.
var unattendedEnv = []string{"DEBIAN_FRONTEND=noninteractive", "APT_LISTCHANGES_FRONTEND=none", "NEEDRESTART_SUSPEND=1"}

func dpkg(args ...string) host.Command {
	return host.Command{Args: append([]string{"dpkg"}, args...), Env: unattendedEnv, Uninterruptible: true}
}

func configurePending() host.Command { return dpkg("--configure", "--pending", "--force-confold") }

func aptGet(verb string, rest []string) host.Command {
	return host.Command{
		Args: append([]string{"apt-get", verb, "-y", "-o", "Dpkg::Use-Pty=0", "-o", "DPkg::Lock::Timeout=600",
			"-o", "APT::Get::AutomaticRemove=0", "-o", "Dpkg::Options::=--force-confold"}, rest...),
		Env:             unattendedEnv,
		Uninterruptible: true,
	}
}

var halfDone = lazy.Regexp(`(?m)^Status: \S+ (reinstreq|\S+ (half-|unpacked|triggers-))`)

func (apt) CutOff(view *host.View) bool {
	return len(view.Glob(dpkgUpdates)) > 0 || halfDone().MatchString(view.Text(dpkgDir+"/status"))
}

// Finish may remove nothing: that is apt's other way of mending a broken dependency.
func (a apt) Finish(view *host.View, names []string) []host.Command {
	mend := func(names []string, extra ...string) host.Command {
		return aptGet("install", slices.Concat(a.options, extra, []string{"--fix-broken", "--no-remove", "--no-install-recommends", "--"}, names))
	}
	// apt fetches what an unpacked package lacks only when it is given no names.
	commands := []host.Command{configurePending(), mend(nil)}
	// To apt, a package that is unpacked is "already the newest version", even where dpkg refuses to configure it.
	damaged := dpkgDatabase(view)
	maps.DeleteFunc(damaged, func(_ string, entry Package) bool { return !entry.Damaged })
	if len(damaged) > 0 {
		commands = append(commands, mend(slices.Sorted(maps.Keys(damaged)), "--reinstall"))
	}
	if len(names) > 0 {
		commands = append(commands, mend(names))
	}
	return commands
}

func (apt) Fetch(names []string) string {
	return "apt-get install --download-only --no-install-recommends -o Dir::Cache::archives=$PWD " + host.Quote(names)
}

func (apt) Rivals() []string { return []string{"apt", "apt-get", "aptitude", "dpkg"} }

// Progress counts the lines that apt and dpkg print for each package: three to install it, and about two to purge it.
func (apt) Progress(packages int) func(line string) float64 {
	done := 0.0
	return func(line string) float64 {
		verb, _, _ := strings.Cut(strings.Replace(line, ":", " ", 1), " ")
		done += map[string]float64{"Get": 0.2, "Unpacking": 0.5, "Setting": 0.3, "Removing": 0.7, "Purging": 0.3}[verb]
		return min(done/float64(max(packages, 1)), 1)
	}
}
