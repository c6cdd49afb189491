package pkgmgr

import (
	"cmp"
	"context"
	"runtime"
	"strings"

	"rdma-setup/internal/host"
)

// rpmDatabase is what dnf, yum and zypper share.
type rpmDatabase struct {
	simple
	offline string
}

const rpmFormat = `%{NAME}\t%{VERSION}-%{RELEASE}\t%{ARCH}\t[%{REQUIRENAME}|]\t[%{PROVIDENAME}|]\n`

func (rpmDatabase) Installed(ctx context.Context, view *host.View) Packages {
	output, _ := query(ctx, view, "rpm", "--query", "--all", "--queryformat", rpmFormat)
	packages := Packages{}
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 5 || fields[0] == "gpg-pubkey" {
			continue
		}
		names := func(field string) []string { return strings.FieldsFunc(field, func(r rune) bool { return r == '|' }) }
		entry := Package{Version: fields[1], Provides: names(fields[4])}
		for _, need := range names(fields[3]) {
			entry.Needs = append(entry.Needs, []string{need})
		}
		packages[rpmKey(fields[0], fields[1], fields[2])] = entry
	}
	return packages
}

// rpmKey names a package so that erasing it takes no other: several kernels, or two architectures, share a name.
func rpmKey(name, version, arch string) string {
	if _, plain, hasEpoch := strings.Cut(version, ":"); hasEpoch {
		version = plain
	}
	switch {
	case strings.HasPrefix(name, "kernel"):
		return name + "-" + version + "." + arch
	case arch == "i686":
		return name + "." + arch
	}
	return name
}

// Remove uses rpm itself, which needs no repository, and refuses rather than take another package along.
// It keeps an edited setting as NAME.rpmsave.
func (rpmDatabase) Remove(_ *host.View, purged, kept []string) []host.Command {
	return removal([]string{"rpm", "--erase", "--"}, purged, kept)
}

// rpmRepositories lists the indexed folders of a folder or ISO.
func rpmRepositories(view *host.View, offline string) []string {
	var dirs []string
	for _, pattern := range []string{"", "/*"} {
		for _, index := range view.Glob(offline + pattern + "/repodata/repomd.xml") {
			dirs = append(dirs, strings.TrimSuffix(index, "/repodata/repomd.xml"))
		}
	}
	return dirs
}

// RPMArch is this processor's name in RPM's packages.
func RPMArch() string {
	return cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH], runtime.GOARCH)
}
