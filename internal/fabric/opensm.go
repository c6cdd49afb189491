package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
)

// RiskStartManager is the name of the risk of starting a subnet manager.
const RiskStartManager = "start-subnet-manager"

// PlanManager plans opensm on the given ports, now and at every boot. install puts its package there, if that is needed.
func PlanManager(view *host.View, platform pkgmgr.Platform, install []change.Action, ports []hw.Port) ([]change.Action, error) {
	var guids []string
	for _, port := range ports {
		if port.GUID() == "" {
			return nil, fmt.Errorf("cannot read the GUID of %s, by which opensm knows it", port)
		}
		guids = append(guids, port.GUID())
	}
	const name = "Name the ports that opensm may manage"
	program := view.Program("opensm")
	built := strings.HasPrefix(program, host.Prefix)
	var actions []change.Action
	switch {
	case !view.HasSystemd() && (built || !view.HasOpenRC() || len(guids) > 1):
		return nil, fmt.Errorf("this machine's init system cannot be told to run opensm here; run \"opensm --daemon --guid GUID\" at boot for each of %s", strings.Join(guids, ", "))
	case !view.HasSystemd():
		actions = slices.Concat(install, setVariable(view, name, "/etc/conf.d/opensm", "OSM_OPTIONS", "--guid "+guids[0], install), startOpenRC(view))
	case platform.Is("debian") && !built:
		// Debian's package starts a manager on every port as it installs, unless this file is there first.
		last := max(len(install)-1, 0)
		actions = slices.Concat(install[:last], setVariable(view, name, "/etc/default/opensm", "PORTS", strings.Join(guids, " "), nil), install[last:], startUnit(view, "opensm.service"))
	case platform.Is("el") && !built:
		actions = slices.Concat(install, setVariable(view, name, "/etc/sysconfig/opensm", "GUIDS", strings.Join(guids, " "), install), startUnit(view, "opensm.service"))
	default:
		actions = slices.Concat(install, change.EnsureFile(view, "Describe opensm to systemd", unitDir+"rdma-setup-opensm@.service",
			assets.Render("opensm.service", cmp.Or(program, "/usr/sbin/opensm"))))
		for _, guid := range guids {
			actions = append(actions, startUnit(view, "rdma-setup-opensm@"+guid+".service")...)
		}
	}
	// Declining must leave nothing behind, and some packages start a manager as they install.
	risky := slices.IndexFunc(actions, func(a change.Action) bool { return a.Kind == change.RefreshPackages }) + 1
	actions[risky].Risks = append(actions[risky].Risks, change.Risk{Name: RiskStartManager, Warning: "This node would take charge of the InfiniBand network, " +
		"and give every port on it an address. If another manager is meant to do that, and is only down for now, the two can disturb running jobs."})
	return actions, nil
}

// setVariable sets one line of a shell-style file, and keeps the rest. A file that an install is about to bring
// is looked at again afterwards.
func setVariable(view *host.View, summary, file, name, value string, install []change.Action) []change.Action {
	if len(install) > 0 {
		install[len(install)-1].Replan = true
	}
	lines := slices.DeleteFunc(strings.Split(view.Text(file), "\n"), func(line string) bool { return strings.HasPrefix(line, name+"=") })
	return change.EnsureFile(view, summary, file, strings.TrimSpace(strings.Join(lines, "\n")+"\n"+name+`="`+value+`"`)+"\n")
}

func startUnit(view *host.View, unit string) []change.Action {
	var actions []change.Action
	if len(view.Glob(unitDir+"*.wants/"+unit)) == 0 {
		actions = append(actions, change.Run("Start opensm at every boot", "systemctl", "enable", unit).
			UndoneBy(change.Run("Stop starting opensm at boot", "systemctl", "disable", unit)))
	}
	return append(actions, change.Run("Start opensm now", "systemctl", "restart", unit).UndoneBy(change.Run("Stop opensm", "systemctl", "stop", unit)))
}

func startOpenRC(view *host.View) []change.Action {
	var actions []change.Action
	if view.LinkName("/etc/runlevels/default/opensm") == "" {
		actions = append(actions, change.Run("Start opensm at every boot", "rc-update", "add", "opensm", "default").
			UndoneBy(change.Run("Stop starting opensm at boot", "rc-update", "del", "opensm", "default")))
	}
	return append(actions, change.Run("Start opensm now", "rc-service", "opensm", "restart").UndoneBy(change.Run("Stop opensm", "rc-service", "opensm", "stop")))
}
