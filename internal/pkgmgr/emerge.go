package pkgmgr

import (
	"context"
	"path"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// emerge builds from source. Its offline folder holds the source archives.
type emerge struct {
	simple
	offline string
}

// Masked is the version that Available gives for a package that Gentoo has only under a testing keyword.
const Masked = "masked"

var atom = lazy.Regexp(`^([\w+.-]+/[\w+-]+?)-(\d[\w.]*(?:-r\d+)?)(?::|$)`)

// Installed leaves out what each package needs: emerge's own removal keeps whatever is still needed.
func (emerge) Installed(_ context.Context, view *host.View) Packages {
	packages := Packages{}
	for _, dir := range view.Glob("/var/db/pkg/*/*") {
		if match := atom().FindStringSubmatch(strings.TrimPrefix(dir, "/var/db/pkg/")); match != nil {
			packages[match[1]] = Package{Version: match[2]}
		}
	}
	return packages
}

func (emerge) Available(ctx context.Context, view *host.View, names []string) (map[string]string, error) {
	versions := map[string]string{}
	for _, name := range names {
		output, err := query(ctx, view, "portageq", "best_visible", "/", name)
		if err = ranToItsEnd(err); err != nil {
			return nil, err
		}
		if match := atom().FindStringSubmatch(strings.TrimSpace(output)); match != nil {
			versions[name] = match[2]
		} else if len(view.Glob(path.Join("/var/db/repos/*", name, "*.ebuild"))) > 0 {
			versions[name] = Masked
		}
	}
	return versions, nil
}

var mergeLine = lazy.Regexp(`(?m)^\[(ebuild|binary|uninstall)([^\]]*)\] +(\S+)`)

func (emerge) Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error) {
	output, err := query(ctx, view, append([]string{"emerge", "--pretend", "--color=n", "--noreplace", "--changed-use"}, names...)...)
	var transaction Transaction
	for _, line := range mergeLine().FindAllStringSubmatch(output, -1) {
		match := atom().FindStringSubmatch(line[3])
		switch {
		case match == nil:
		case line[1] == "uninstall":
			transaction.Removed = append(transaction.Removed, match[1])
		// A new slot of an installed package cannot be removed by name alone.
		case strings.Contains(line[2], "N") && !strings.Contains(line[2], "S"):
			transaction.Added = append(transaction.Added, match[1])
		default:
			transaction.Upgraded = append(transaction.Upgraded, match[1])
		}
	}
	return transaction, orNotOffered(output, err)
}

// Refresh is left to the admin: a sync changes what every later emerge would do.
func (emerge) Refresh() *host.Command { return nil }

func (e emerge) Install(names []string) host.Command {
	command := host.Command{Args: append([]string{"emerge", "--ask=n", "--color=n", "--quiet-build", "--noreplace", "--changed-use"},
		names...), Uninterruptible: true}
	if e.offline != "" {
		command.Env = []string{"PORTAGE_RO_DISTDIRS=" + e.offline}
	}
	return command
}

func (emerge) Remove(_ *host.View, purged, kept []string) []host.Command {
	return removal([]string{"emerge", "--ask=n", "--color=n", "--depclean"}, purged, kept)
}

func (emerge) Fetch(names []string) string {
	return "DISTDIR=$PWD emerge --fetchonly " + host.Quote(names)
}

func (emerge) Rivals() []string { return []string{"emerge"} }

func (e emerge) Finish(_ *host.View, names []string) []host.Command { return again(e, names) }
