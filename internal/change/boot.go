package change

import (
	"cmp"

	"rdma-setup/internal/host"
)

const unitDir = "/etc/systemd/system/"

// AtBoot is something that the machine's service manager is to start at every boot.
type AtBoot struct {
	// Name is a unit's, or under OpenRC a service's.
	Name string
	// WantedBy is the unit that its [Install] section names, if that is not multi-user.target.
	WantedBy string
	// Now starts it at once too. Undo then stops it.
	Now bool
}

// IsEnabled reports whether it will be started.
func (b AtBoot) IsEnabled(view *host.View) bool {
	if view.HasOpenRC() {
		return view.LinkName("/etc/runlevels/default/"+b.Name) != ""
	}
	return view.LinkName(b.link()) != ""
}

func (b AtBoot) link() string {
	return unitDir + cmp.Or(b.WantedBy, "multi-user.target") + ".wants/" + b.Name
}

// Enable plans that, with its inverse.
func (b AtBoot) Enable(view *host.View, summary, undoSummary string) Action {
	switch {
	case view.HasOpenRC() && b.Now:
		return Run(summary, "rc-update", "add", b.Name, "default").AndThen("rc-service", b.Name, "start").
			UndoneBy(Run(undoSummary, "rc-service", b.Name, "stop").AndThen("rc-update", "del", b.Name, "default"))
	case view.HasOpenRC():
		return Run(summary, "rc-update", "add", b.Name, "default").UndoneBy(Run(undoSummary, "rc-update", "del", b.Name, "default"))
	case b.Now:
		return Run(summary, "systemctl", "enable", "--now", b.Name).UndoneBy(Run(undoSummary, "systemctl", "disable", "--now", b.Name))
	}
	return Run(summary, "systemctl", "enable", b.Name).UndoneBy(Run(undoSummary, "systemctl", "disable", b.Name))
}

// Ensure is Enable, unless that has been done.
func (b AtBoot) Ensure(view *host.View, summary, undoSummary string) []Action {
	if b.IsEnabled(view) {
		return nil
	}
	return []Action{b.Enable(view, summary, undoSummary)}
}

// EnsureWanted is for a unit whose own [Install] section does not name WantedBy. Undo leaves its other links alone.
func (b AtBoot) EnsureWanted(view *host.View, summary, undoSummary string) []Action {
	if view.HasOpenRC() || b.IsEnabled(view) {
		return b.Ensure(view, summary, undoSummary)
	}
	unlink := Run(undoSummary, "rm", "-f", b.link()).AndThen("systemctl", "daemon-reload")
	return []Action{Run(summary, "systemctl", "add-wants", cmp.Or(b.WantedBy, "multi-user.target"), b.Name).UndoneBy(unlink)}
}

// After returns the action with a command before its own, such as one that must succeed before a service is enabled.
func (a Action) After(args ...string) Action {
	a.Then, a.Command = a.Commands(), &host.Command{Args: args}
	return a
}
