package pkgmgr

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

type zypper struct {
	rpmDatabase
	repositories string
}

func newZypper(view *host.View, offline string) zypper {
	z := zypper{rpmDatabase: rpmDatabase{offline: offline}}
	if offline == "" {
		return z
	}
	dirs, kind := rpmRepositories(view, offline), "rpm-md"
	if len(dirs) == 0 {
		dirs, kind = []string{offline}, "plaindir"
	}
	for i, dir := range dirs {
		z.repositories += fmt.Sprintf("[rdma-setup-%d]\nbaseurl=dir:%s\ntype=%s\ngpgcheck=0\n", i, strings.ReplaceAll(dir, " ", "%20"), kind)
	}
	return z
}

func (z zypper) Settings() map[string]string {
	if z.repositories == "" {
		return nil
	}
	return map[string]string{OfflineDir + "/offline.repo": z.repositories,
		signedRepositories + "/offline.repo": strings.ReplaceAll(z.repositories, "\ngpgcheck=0", "\nrepo_gpgcheck=0\npkg_gpgcheck=1")}
}

// args puts the options that choose the repositories where zypper wants them: before its command.
func (z zypper) args(first string, rest ...string) []string {
	args := []string{"zypper", first, "--non-interactive"}
	if z.repositories != "" {
		args = append(args, "--reposd-dir", OfflineDir, "--cache-dir", OfflineDir+"/cache")
	}
	return append(args, rest...)
}

type solvable struct {
	Name    string `xml:"name,attr"`
	Edition string `xml:"edition,attr"`
	Arch    string `xml:"arch,attr"`
}

type zypperReply struct {
	Found     []solvable `xml:"search-result>solvable-list>solvable"`
	Install   []solvable `xml:"install-summary>to-install>solvable"`
	Upgrade   []solvable `xml:"install-summary>to-upgrade>solvable"`
	Downgrade []solvable `xml:"install-summary>to-downgrade>solvable"`
	Remove    []solvable `xml:"install-summary>to-remove>solvable"`
}

func (z zypper) ask(ctx context.Context, view *host.View, args ...string) (reply zypperReply, err error) {
	output, err := query(ctx, view, z.args("--no-refresh", append([]string{"--xmlout"}, args...)...)...)
	if exit, ok := errors.AsType[*host.ExitError](err); ok && slices.Contains(zypperRemarks, exit.Status) {
		err = nil
	}
	if start := strings.Index(output, "<stream>"); start >= 0 {
		if xmlErr := xml.Unmarshal([]byte(output[start:]), &reply); err == nil {
			err = xmlErr
		}
	}
	return reply, orNotOffered(output, err)
}

const zypperFoundNothing = 104

// zypperRemarks are the statuses of work that was done all the same: a reboot or a restart of zypper is due,
// a repository was skipped, or a package's script failed after the package was installed.
var zypperRemarks = []int{102, 103, 106, 107}

func (z zypper) Available(ctx context.Context, view *host.View, names []string) (map[string]string, error) {
	reply, err := z.ask(ctx, view, append([]string{"search", "--match-exact", "--details", "--type=package", "--"}, names...)...)
	if exit, ok := errors.AsType[*host.ExitError](err); ok && exit.Status == zypperFoundNothing {
		err = nil
	}
	versions := map[string]string{}
	for _, found := range slices.Backward(reply.Found) {
		versions[found.Name] = found.Edition
	}
	return versions, err
}

func (z zypper) Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error) {
	reply, err := z.ask(ctx, view, zypperInstall(names, "--dry-run")...)
	keys := func(solvables ...solvable) (keys []string) {
		for _, s := range solvables {
			keys = append(keys, rpmKey(s.Name, s.Edition, s.Arch))
		}
		return keys
	}
	// Even a dry run needs root.
	if exit, ok := errors.AsType[*host.ExitError](err); ok && strings.Contains(exit.Output, "Root privileges") {
		err = host.ErrUnknown
	}
	return Transaction{keys(reply.Install...), keys(append(reply.Upgrade, reply.Downgrade...)...), keys(reply.Remove...)}, err
}

func zypperInstall(names []string, options ...string) []string {
	if slices.ContainsFunc(names, isFile) {
		options = append(options, "--allow-unsigned-rpm") // built here, or brought by the admin
	}
	return slices.Concat([]string{"install", "--no-recommends"}, options, []string{"--"}, names)
}

var zypperEnv = []string{"ZYPP_LOCK_TIMEOUT=600"}

func (z zypper) Refresh() *host.Command {
	// zypper has no option for a timeout, and its own is three minutes for each repository.
	return &host.Command{Args: append([]string{"timeout", "120"}, z.args("--no-color", "refresh")...)}
}

func (z zypper) Unreachable(output string, failed bool) ([]string, bool) {
	errors, _ := z.simple.Unreachable(output, failed)
	return errors, !failed || strings.Contains(output, "Some of the repositories have not been refreshed")
}

func (z zypper) Install(names []string) host.Command {
	return host.Command{Args: z.args("--no-refresh", zypperInstall(names)...), Env: zypperEnv, Uninterruptible: true,
		Harmless: zypperRemarks}
}

func (zypper) Fetch(names []string) string {
	return "zypper --pkg-cache-dir $PWD install --download-only --no-recommends " + host.Quote(names)
}

func (zypper) Rivals() []string { return []string{"zypper", "Zypp-main", "y2base"} }

func (z zypper) Finish(_ *host.View, names []string) []host.Command { return again(z, names) }
