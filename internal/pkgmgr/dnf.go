package pkgmgr

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// dnf is also yum, which takes the same commands and prints the same tables.
type dnf struct {
	rpmDatabase
	program      string
	options      []string
	repositories string
	files        []string // a folder with no index
	version5     bool
}

func newDnf(view *host.View, program, offline string) dnf {
	d := dnf{rpmDatabase: rpmDatabase{offline: offline}, program: program, version5: view.Exists("/usr/bin/dnf5")}
	if offline == "" {
		return d
	}
	for i, dir := range rpmRepositories(view, offline) {
		d.repositories += fmt.Sprintf("[rdma-setup-%d]\nname=%s\nbaseurl=file://%s\ngpgcheck=0\n", i, dir, strings.ReplaceAll(dir, " ", "%20"))
	}
	d.options = []string{"--setopt=reposdir=" + OfflineDir}
	if d.repositories == "" {
		d.options, d.files = []string{"--disablerepo=*"}, packageFiles(view, offline, ".rpm")
	}
	return d
}

func (d dnf) Settings() map[string]string {
	if d.repositories == "" {
		return nil
	}
	return map[string]string{OfflineDir + "/offline.repo": d.repositories}
}

// unwrapped joins the rows that these programs break after a long name.
func unwrapped(output string) string { return wrappedRow().ReplaceAllString(output, "$1 ") }

var (
	wrappedRow  = lazy.Regexp(`(?m)^( ?\S+)\n {4,}`)
	listedRow   = lazy.Regexp(`(?m)^(\S+)\.\w+ +(?:\d+:)?(\d\S*) +\S+`)
	rpmFileName = lazy.Regexp(`^(.+)-([^-]+-[^-]+)\.\w+\.rpm$`)
)

func (d dnf) Available(ctx context.Context, view *host.View, names []string) (map[string]string, error) {
	versions := map[string]string{}
	if d.files != nil {
		for _, file := range d.files {
			if match := rpmFileName().FindStringSubmatch(path.Base(file)); match != nil {
				versions[match[1]] = match[2]
			}
		}
		return versions, nil
	}
	output, err := query(ctx, view, slices.Concat([]string{d.program, "--cacheonly", "list", "--quiet"}, d.options, names)...)
	for _, match := range listedRow().FindAllStringSubmatch(unwrapped(output), -1) {
		versions[match[1]] = match[2]
	}
	if strings.Contains(strings.ToLower(output), "no matching packages") {
		err = nil
	}
	return versions, err
}

var transactionRow = lazy.Regexp(`^ (\S+) +(\w+) +(\d\S*) +\S+ +[\d.]+ `)

func (d dnf) Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error) {
	output, err := query(ctx, view, append([]string{d.program, "--assumeno"}, d.installArgs(names)...)...)
	var transaction Transaction
	var section *[]string
	for line := range strings.Lines(unwrapped(output)) {
		words := strings.Fields(line)
		row := transactionRow().FindStringSubmatch(line)
		switch {
		case len(words) > 1 && words[0] == "replacing" && section != &transaction.Upgraded:
			transaction.Removed = append(transaction.Removed, strings.TrimSuffix(words[1], path.Ext(words[1])))
		case row != nil && section != nil:
			*section = append(*section, rpmKey(row[1], row[3], row[2]))
		case strings.HasSuffix(strings.TrimSpace(line), ":") && !strings.HasPrefix(line, " "):
			section = map[string]*[]string{"Installing": &transaction.Added, "Upgrading": &transaction.Upgraded, "Updating": &transaction.Upgraded,
				"Downgrading": &transaction.Upgraded, "Removing": &transaction.Removed}[strings.TrimSuffix(words[0], ":")]
		}
	}
	if strings.Contains(output, "Transaction Summary") {
		err = ranToItsEnd(err)
	}
	return transaction, orNotOffered(output, err)
}

// installArgs gives a folder with no index whole, since nothing else could tell which of its files are needed.
func (d dnf) installArgs(names []string) []string {
	if d.files != nil && !slices.ContainsFunc(names, isFile) {
		names = d.files
	}
	return slices.Concat([]string{"install", "--setopt=install_weak_deps=0", "--setopt=timeout=15"}, d.options, names)
}

func (d dnf) Refresh() *host.Command {
	if d.files != nil {
		return nil
	}
	return &host.Command{Args: append([]string{d.program, "makecache", "--assumeyes", "--setopt=timeout=15", "--setopt=retries=1",
		"--setopt=metadata_expire=0"}, d.options...)}
}

var skippedRepository = lazy.Regexp(`(?m)^Ignoring repositories: .*`)

func (d dnf) Unreachable(output string, failed bool) ([]string, bool) {
	if !failed {
		return skippedRepository().FindAllString(output, -1), true
	}
	return d.simple.Unreachable(output, failed)
}

func (d dnf) Install(names []string) host.Command {
	return host.Command{Args: append([]string{d.program, "--assumeyes"}, d.installArgs(names)...), Uninterruptible: true}
}

func (d dnf) Fetch(names []string) string {
	if d.version5 {
		return "dnf5 download --resolve --destdir=$PWD " + host.Quote(names)
	}
	return d.program + " install --downloadonly --downloaddir=$PWD " + host.Quote(names)
}

func (dnf) Rivals() []string { return []string{"dnf", "dnf5", "dnf-automatic", "yum", "yum-cron"} }

func (d dnf) Finish(_ *host.View, names []string) []host.Command { return again(d, names) }
