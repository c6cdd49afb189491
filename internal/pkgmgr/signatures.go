package pkgmgr

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

const unsignedSource = "trusted=yes"

// aptTrust returns the sources.list option for a folder: check a signed index but ignore its expiry, or trust an unsigned one.
func aptTrust(view *host.View, dir string) string {
	if view.Exists(dir+"/InRelease") || view.Exists(dir+"/Release.gpg") {
		return "check-valid-until=no"
	}
	return unsignedSource
}

// Unchecked goes by the index, since a .deb has no signature of its own.
func (a apt) Unchecked(_ context.Context, _ *host.View, arriving []string) []string {
	if a.offline && (a.sources == "" || strings.Contains(a.sources, unsignedSource)) {
		return arriving
	}
	return nil
}

// goodSignature matches rpm's verdict on a file, from "digests signatures OK" to the older "rsa sha1 (md5) pgp md5 OK".
// What has failed is in capitals, and ends in NOT OK.
var goodSignature = lazy.Regexp(`(?m)^(/.*\.rpm): [a-z0-9() ]*\b(?:signatures|pgp|gpg)\b[a-z0-9() ]* OK$`)

// Unchecked asks rpm about each file that may be an arriving package's.
func (r rpmDatabase) Unchecked(ctx context.Context, view *host.View, arriving []string) []string {
	if r.offline == "" {
		return nil
	}
	files := map[string][]string{}
	view.Walk(view.Resolve(r.offline), func(file string) {
		if match := rpmFileName().FindStringSubmatch(path.Base(file)); match != nil {
			arch := strings.TrimPrefix(path.Ext(strings.TrimSuffix(file, ".rpm")), ".")
			if name := rpmKey(match[1], match[2], arch); slices.Contains(arriving, name) {
				files[name] = append(files[name], file)
			}
		}
	})
	signed := map[string]bool{}
	if all := slices.Concat(slices.Collect(maps.Values(files))...); len(all) > 0 {
		output, _ := query(ctx, view, append([]string{"rpm", "--checksig", "--"}, all...)...)
		for _, match := range goodSignature().FindAllStringSubmatch(output, -1) {
			signed[match[1]] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(arriving), func(name string) bool {
		return len(files[name]) > 0 && !slices.ContainsFunc(files[name], func(file string) bool { return !signed[file] })
	})
}

var neverChecks = lazy.Regexp(`(?m)^\s*LocalFileSigLevel\s*=.*Never`)

// Unchecked knows that pacman checks a file against the signature beside it, and installs all the files.
func (p pacman) Unchecked(_ context.Context, view *host.View, _ []string) (unsigned []string) {
	checksNothing := neverChecks().MatchString(view.Text("/etc/pacman.conf"))
	for _, file := range p.files {
		if checksNothing || !view.Exists(file+".sig") {
			unsigned = append(unsigned, path.Base(file))
		}
	}
	return unsigned
}

// Unchecked names none: Portage checks every source archive against its own tree.
func (emerge) Unchecked(context.Context, *host.View, []string) []string { return nil }

// signedRepositories describes the offline folder to zypper a second time, as one whose packages must be signed.
const signedRepositories = OfflineDir + "/signed"

// InstallSigned is Install for packages that Unchecked has passed. An offline folder's index may lead to other files
// than were looked at, so dnf and zypper are told to check what they really install. The others always do.
func InstallSigned(manager Manager, names []string) host.Command {
	command := manager.Install(names)
	switch m := manager.(type) {
	case dnf:
		if m.repositories != "" {
			command.Args = slices.Insert(command.Args, 1, "--setopt=rdma-setup-*.gpgcheck=1")
		}
	case zypper:
		if i := slices.Index(command.Args, "--reposd-dir"); i >= 0 {
			command.Args[i+1] = signedRepositories
		}
	}
	return command
}
