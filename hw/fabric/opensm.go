package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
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
func PlanManager(
	view *host.View, platform pkgmgr.Platform, install []change.Action, ports []hw.Port, priority int,
) ([]change.Action, error) {
	var guids []string
	for _, port := range ports {
		if port.GUID() == "" {
			return nil, fmt.Errorf("cannot read the GUID of %s, by which opensm knows it", port)
		}
		guids = append(guids, port.GUID())
	}
	const name, confFile = "Name opensm's ports and priority", "/etc/opensm/opensm.conf"
	program, rank := view.Program("opensm"), strconv.Itoa(priority)
	// NVIDIA's opensm has a service of another name, which reads none of the distribution's files.
	fromVendor := view.Exists("/etc/init.d/opensmd") || view.Exists("/usr/lib/systemd/system/opensmd.service")
	needsOwnUnit := strings.HasPrefix(program, host.Prefix) || fromVendor
	// The files that an install brings are looked at again once they are there.
	if len(install) > 0 {
		install[len(install)-1].Replan = true
	}
	var actions []change.Action
	var unreadable error
	set := func(summary, file string, pairs ...[2]string) []change.Action {
		write, err := change.SetVariables(view, summary, file, pairs...)
		unreadable = cmp.Or(unreadable, err)
		return write
	}
	configure := func(summary string, lines ...string) []change.Action {
		block := change.Block{File: confFile, Purpose: "run the subnet manager"}
		for _, line := range lines {
			block.Replaces = append(block.Replaces, strings.Fields(line)[0]+" ")
		}
		write, err := block.Plan(view, summary, lines...)
		unreadable = cmp.Or(unreadable, err)
		return write
	}
	switch {
	case !view.HasSystemd() && (needsOwnUnit || !view.HasOpenRC() || len(guids) > 1):
		return nil, fmt.Errorf("this machine's init system cannot be told to run opensm here; run \"opensm --daemon --guid GUID\" "+
			"at boot for each of %s", strings.Join(guids, ", "))
	case !view.HasSystemd() && !platform.Is("debian"):
		actions = thenStart(view, install,
			set(name, "/etc/conf.d/opensm", [2]string{"OSM_OPTIONS", "--guid " + guids[0] + " --priority " + rank}))
	case platform.Is("debian") && !needsOwnUnit:
		if last := len(install) - 1; last >= 0 {
			hold := set("Keep the package from starting a manager on every port as it installs", "/etc/default/opensm",
				[2]string{"PORTS", "NONE"})
			install = slices.Insert(install, last, hold...)
		}
		actions = thenStart(view, install,
			set("Name opensm's ports", "/etc/default/opensm", [2]string{"PORTS", strings.Join(guids, " ")}),
			configure("Set its priority", "sm_priority "+rank), planRetries(view))
	case platform.Is("el") && !needsOwnUnit:
		actions = thenStart(view, install,
			set(name, "/etc/sysconfig/opensm", [2]string{"GUIDS", strings.Join(guids, " ")}, [2]string{"PRIORITY", rank}))
	case platform.Is("suse") && !needsOwnUnit && len(guids) == 1:
		actions = thenStart(view, install, configure(name, "guid "+guids[0], "sm_priority "+rank))
	default:
		actions = slices.Concat(install, change.EnsureFile(view, "Describe opensm to systemd", unitDir+"rdma-setup-opensm@.service",
			assets.Render("opensm.service", cmp.Or(program, "/usr/sbin/opensm")+" --priority "+rank)))
		for _, guid := range guids {
			unit := "rdma-setup-opensm@" + guid + ".service"
			runs := LocalManagerRuns(view) && view.LinkName(unitDir+bootTarget+".wants/"+unit) != ""
			actions = thenStartUnit(view, actions, unit, runs)
		}
	}
	if unreadable != nil {
		return nil, unreadable
	}
	// The risk comes first, so that declining leaves nothing behind.
	risky := slices.IndexFunc(actions, func(a change.Action) bool { return a.Kind == change.RefreshPackages }) + 1
	actions[risky].Risks = append(actions[risky].Risks,
		change.Risk{Name: RiskStartManager, Warning: "This node may take charge of the InfiniBand network, " +
			"and give every port on it an address. It does so if no other manager answers, or none that outranks it. " +
			"A change of manager can disturb running jobs."})
	actions[len(actions)-1].Irreversible = "Undo leaves opensm's logs in /var/log, and its list of addresses in /var/cache/opensm."
	if speed := tooFastForOpenSM(ports); speed != "" && !needsOwnUnit {
		actions[risky].Details = append(actions[risky].Details, "This is an "+speed+" fabric. "+unsuitableManager)
	}
	return actions, nil
}

const unsuitableManager = "The distributions' opensm is older than NDR. Ports come up under it, but large messages have been seen to fail."

// tooFastForOpenSM names a speed of the ports that opensm 3.3 was not made for, or returns "".
func tooFastForOpenSM(ports []hw.Port) string {
	for _, port := range ports {
		if link := widthAndSpeed().FindStringSubmatch(port.Rate); link != nil && (link[2] == "NDR" || link[2] == "XDR") {
			return link[2]
		}
	}
	return ""
}
