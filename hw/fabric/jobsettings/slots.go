package jobsettings

import (
	"fmt"
	"slices"
	"strconv"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

func (j judge) wrongSlots() (flaws []flaw) {
	add := func(name, devices string, parse func(string) selection) {
		for _, s := range j.named(name) {
			// A negative number, like "auto", leaves the choice to the program.
			if slot, err := strconv.Atoi(s.value); err == nil && slot >= 0 {
				flaws = append(flaws, j.judgeSlot(s, slot, j.roceInUse(parse(j.beside(s, devices))))...)
			}
		}
	}
	add("NCCL_IB_GID_INDEX", "NCCL_IB_HCA", ncclSelection)
	add("UCX_IB_GID_INDEX", "UCX_NET_DEVICES", ucxSelection)
	return flaws
}

// roceInUse lists the RoCE ports that a job is meant to use: those that are named, or else the rails.
// One without an address has no slot that would do, and is another check's business.
func (j judge) roceInUse(sel selection) []hw.Port {
	return slices.DeleteFunc(j.taken(sel), func(port hw.Port) bool {
		_, hasAddress := bestGID(port)
		isNamed := len(sel.entries) > 0 && !sel.excludes
		return port.InfiniBand || j.DeviceNamed(port.Device).IWARP || !hasAddress || !isNamed && j.Role(port) != hw.Fabric
	})
}

// bestGID is the one that NCCL would choose: routable, and if possible RoCE v2 and IPv4.
func bestGID(port hw.Port) (best hw.GID, ok bool) {
	bestScore := 0
	for _, gid := range port.GIDs {
		score := 1
		if gid.RoCEv2 {
			score += 2
		}
		if gid.Address.Is4() {
			score++
		}
		if gid.Address.IsGlobalUnicast() && score > bestScore {
			best, bestScore = gid, score
		}
	}
	return best, bestScore > 0
}

// judgeSlot gives one flaw for each way in which the slot is wrong, with the ports on which it is.
func (j judge) judgeSlot(s setting, slot int, ports []hw.Port) (flaws []flaw) {
	const empty, linkLocal, version1, otherFamily = "is empty", "holds a link-local address, which no router passes",
		"holds a RoCE v1 address, which no router passes", "holds an IPv6 address, where other rails have IPv4"
	wrong := map[string][]string{}
	for _, port := range ports {
		best, _ := bestGID(port)
		where := fmt.Sprintf("%s (its address is in slot %d)", port.Name(), best.Index)
		gid, isFilled := gidAt(port, slot)
		switch {
		case !isFilled && j.KnowsGIDs(port):
			wrong[empty] = append(wrong[empty], where)
		case !isFilled:
		case !gid.Address.IsGlobalUnicast():
			wrong[linkLocal] = append(wrong[linkLocal], where)
		case best.RoCEv2 && !gid.RoCEv2:
			wrong[version1] = append(wrong[version1], where)
		case gid.Address.Is6() && slices.ContainsFunc(ports, func(other hw.Port) bool { g, _ := gidAt(other, slot); return g.Address.Is4() }):
			wrong[otherFamily] = append(wrong[otherFamily], where)
		}
	}
	for _, how := range []string{empty, otherFamily, linkLocal, version1} {
		if where := wrong[how]; len(where) > 0 {
			severity := check.Warn
			if how == empty {
				severity = check.Fail
			}
			flaws = append(flaws, flaw{setting: s, severity: severity, observed: "names a slot that " + how + ", on " + text.Few(where)})
		}
	}
	return flaws
}

func gidAt(port hw.Port, slot int) (hw.GID, bool) {
	if i := slices.IndexFunc(port.GIDs, func(gid hw.GID) bool { return gid.Index == slot }); i >= 0 {
		return port.GIDs[i], true
	}
	return hw.GID{}, false
}
