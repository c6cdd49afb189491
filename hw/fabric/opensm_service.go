package fabric

import (
	"path"
	"slices"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/unit"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// bootTarget is started at every boot of a server. The targets that the distributions' opensm units name are not:
// network-online.target, which is Debian's choice, starts only if some other unit happens to want it.
const bootTarget = "multi-user.target"

// thenStart follows the changes to opensm's settings with the start of the distribution's own service, now and at every boot.
func thenStart(view *host.View, settings ...[]change.Action) []change.Action {
	actions := slices.Concat(settings...)
	if view.HasSystemd() {
		return thenStartUnit(view, actions, "opensm.service", LocalManagerRuns(view))
	}
	actions = append(actions, startAtBoot(view, "opensm")...)
	return thenRestart(actions, LocalManagerRuns(view), func(verb string) []string { return []string{"rc-service", "opensm", verb} })
}

func thenStartUnit(view *host.View, settings []change.Action, unit string, runs bool) []change.Action {
	command := func(verb string) []string { return []string{"systemctl", verb, unit} }
	return thenRestart(append(settings, startAtBoot(view, unit)...), runs, command)
}

// thenRestart has undo stop a manager that it starts. One that was running must go on, with its earlier settings.
func thenRestart(settings []change.Action, runs bool, command func(verb string) []string) []change.Action {
	if !runs {
		return append(settings, change.Run("Start opensm now", command("restart")...).UndoneBy(change.Run("Stop opensm", command("stop")...)))
	}
	restart := change.Run("Restart opensm", command("restart")...)
	ifRunning := change.Run("Restart opensm, if it runs", command("try-restart")...) // undo must not start a manager
	if restart.Command.Args[0] == "systemctl" {
		restart, ifRunning = restart.After("systemctl", "daemon-reload"), ifRunning.After("systemctl", "daemon-reload")
	} else {
		ifRunning.Command.Args = []string{"rc-service", "--ifstarted", "opensm", "restart"}
	}
	return append(change.ThenReload(settings, ifRunning)[:len(settings)], restart)
}

func startAtBoot(view *host.View, name string) []change.Action {
	return change.AtBoot{Name: name, WantedBy: bootTarget}.EnsureWanted(view, "Start opensm at every boot", "Stop starting opensm at boot")
}

// planRetries is for Debian's unit, which gives up for good if opensm starts before the card's driver is ready.
func planRetries(view *host.View) []change.Action {
	if !view.HasSystemd() {
		return nil
	}
	return change.EnsureFile(view, "Have systemd start it again if it ends", unitDir+"opensm@.service.d/rdma-setup.conf",
		assets.Text("templates/opensm-retries.conf"))
}

// managerLinks are the links by which other units want an opensm.
func managerLinks(view *host.View) []string { return view.Glob(unitDir + "*.wants/*opensm*") }

// ManagerStartsAtBoot reports whether something will start opensm at the next boot.
func ManagerStartsAtBoot(view *host.View) bool {
	return len(view.Glob("/etc/runlevels/*/opensm")) > 0 ||
		slices.ContainsFunc(view.Glob("/etc/rc[35].d/S[0-9][0-9]*opensm*"), func(link string) bool { return initScriptRuns(view, link) }) ||
		slices.ContainsFunc(managerLinks(view), func(link string) bool {
			return startsAtBoot(view, strings.TrimSuffix(path.Base(path.Dir(link)), ".wants"))
		})
}

// initScriptRuns knows that systemd passes over an init script that has a unit of the same name, as Debian's opensm does.
func initScriptRuns(view *host.View, link string) bool {
	unit := path.Base(link)[len("S01"):] + ".service"
	return !view.HasSystemd() || !view.Exists("/usr/lib/systemd/system/"+unit) && !view.Exists("/lib/systemd/system/"+unit)
}

// startsAtBoot knows that the network's targets start only when a service that is enabled wants them.
func startsAtBoot(view *host.View, target string) bool {
	if !strings.HasPrefix(target, "network") {
		return true
	}
	for _, link := range view.Glob(unitDir + bootTarget + ".wants/*") {
		options, _ := systemd.DeserializeOptions(strings.NewReader(view.Text(link) + "\n")) // a damaged unit starts nothing
		for _, option := range options {
			if (option.Name == "Wants" || option.Name == "Requires") && slices.Contains(strings.Fields(option.Value), target) {
				return true
			}
		}
	}
	return false
}

// PlanManagerAtBoot mends an opensm that is enabled, and that nothing will start. It leaves the running one alone.
func PlanManagerAtBoot(view *host.View) []change.Action {
	if ManagerStartsAtBoot(view) {
		return nil
	}
	var actions []change.Action
	for _, link := range managerLinks(view) {
		actions = append(actions, startAtBoot(view, path.Base(link))...)
	}
	return actions
}

func findManagerNotAtBoot(found *check.Collector, s *hw.Survey) {
	if !slices.ContainsFunc(s.Ports(), func(p hw.Port) bool { return p.InfiniBand }) || !LocalManagerRuns(s.View) ||
		ManagerStartsAtBoot(s.View) {
		return
	}
	if links := managerLinks(s.View); len(links) > 0 {
		found.Add("opensm", "systemctl add-wants "+bootTarget+" "+path.Base(links[0]),
			"opensm is enabled, but only for %s, which nothing here starts.", strings.TrimSuffix(path.Base(path.Dir(links[0])), ".wants"))
		return
	}
	fix := "Have your init system start it."
	if s.HasSystemd() {
		fix = "systemctl add-wants " + bootTarget + " opensm.service"
	}
	// A boot script of the admin's own, or NVIDIA's UFM, may start it.
	found.Add("opensm", fix, "opensm is running, but no service is set to start it at boot.").ByHand().When(true, check.Info)
}
