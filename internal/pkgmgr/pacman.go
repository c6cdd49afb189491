package pkgmgr

import (
	"context"
	"path"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

type pacman struct {
	simple
	offline string
	files   []string
}

var versionBound = lazy.Regexp(`[<>=].*`)

func (pacman) Installed(_ context.Context, view *host.View) Packages {
	packages := Packages{}
	for _, file := range view.Glob("/var/lib/pacman/local/*/desc") {
		sections := map[string][]string{}
		for section := range strings.SplitSeq(view.Text(file), "\n\n") {
			lines := strings.Split(section, "\n")
			sections[lines[0]] = lines[1:]
		}
		entry := Package{Version: strings.Join(sections["%VERSION%"], "")}
		for _, need := range sections["%DEPENDS%"] {
			entry.Needs = append(entry.Needs, []string{versionBound().ReplaceAllString(need, "")})
		}
		for _, provided := range sections["%PROVIDES%"] {
			entry.Provides = append(entry.Provides, versionBound().ReplaceAllString(provided, ""))
		}
		packages[strings.Join(sections["%NAME%"], "")] = entry
	}
	return packages
}

var (
	pacmanFileName = lazy.Regexp(`^(.+)-([^-]+-[^-]+)-\w+\.pkg\.tar`)
	syncEntry      = lazy.Regexp(`(?m)^Name +: (\S+)\nVersion +: (?:\d+:)?(\S+)`)
)

func (p pacman) Available(ctx context.Context, view *host.View, names []string) (map[string]string, error) {
	versions := map[string]string{}
	for _, file := range p.files {
		if match := pacmanFileName().FindStringSubmatch(path.Base(file)); match != nil {
			versions[match[1]] = match[2]
		}
	}
	if p.offline != "" {
		return versions, nil
	}
	if len(view.Glob("/var/lib/pacman/sync/*.db")) == 0 {
		return nil, host.ErrUnknown
	}
	output, err := query(ctx, view, append([]string{"pacman", "--sync", "--info", "--"}, names...)...)
	for _, match := range syncEntry().FindAllStringSubmatch(output, -1) {
		versions[match[1]] = match[2]
	}
	return versions, ranToItsEnd(err)
}

func (p pacman) Simulate(ctx context.Context, view *host.View, names []string) (Transaction, error) {
	output, err := query(ctx, view, append([]string{"pacman", "--print-format", "target %n"}, p.installArgs(names)...)...)
	var transaction Transaction
	installed := p.Installed(ctx, view)
	for line := range strings.Lines(output) {
		name, ok := strings.CutPrefix(strings.TrimSpace(line), "target ")
		switch {
		case ok && installed[name].Present():
			transaction.Upgraded = append(transaction.Upgraded, name)
		case ok:
			transaction.Added = append(transaction.Added, name)
		}
	}
	return transaction, orNotOffered(output, err)
}

// installArgs never removes anything: unasked, pacman answers no to a conflict.
func (p pacman) installArgs(names []string) []string {
	if p.offline != "" {
		return append([]string{"--upgrade", "--needed", "--noconfirm", "--"}, p.files...)
	}
	return append([]string{"--sync", "--needed", "--noconfirm", "--"}, names...)
}

// Refresh only tests the mirrors, into a database of its own. Refreshing the real one without upgrading
// everything would leave Arch partly upgraded, which it does not support.
func (p pacman) Refresh() *host.Command {
	if p.offline != "" {
		return nil
	}
	return &host.Command{Args: []string{"pacman", "--sync", "--refresh", "--dbpath", OfflineDir}}
}

func (p pacman) Settings() map[string]string {
	if p.offline != "" {
		return nil
	}
	return map[string]string{OfflineDir + "/.keep": ""}
}

func (p pacman) Install(names []string) host.Command {
	return host.Command{Args: append([]string{"pacman"}, p.installArgs(names)...), Uninterruptible: true}
}

// Remove keeps an edited setting as NAME.pacsave.
func (p pacman) Remove(view *host.View, purged, kept []string) []host.Command {
	commands := removal([]string{"pacman", "--remove", "--noconfirm", "--"}, purged, kept)
	if p.CutOff(view) {
		return append(p.Finish(view, nil), commands...)
	}
	return commands
}

func (pacman) Fetch(names []string) string {
	return "pacman --sync --downloadonly --cachedir $PWD " + host.Quote(names)
}

func (pacman) Rivals() []string { return []string{"pacman"} }

const pacmanLock = "/var/lib/pacman/db.lck"

func (pacman) CutOff(view *host.View) bool {
	return view.Exists(pacmanLock) && len(view.Processes("pacman")) == 0
}

// Finish deletes the lock, which unlike other managers' outlasts its holder.
func (p pacman) Finish(_ *host.View, names []string) []host.Command {
	return append([]host.Command{{Args: []string{"rm", "-f", pacmanLock}}}, again(p, names)...)
}
