package jobsettings

import (
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
)

// This file says why a job has left a rail idle.

// NodeUsage is what a job has sent and received on one node.
type NodeUsage struct {
	Node  string     `json:"node"`
	Rails []hw.Usage `json:"rails"`
	// Settings holds the variables that choose a job's ports there.
	Settings map[string]string `json:"settings"`
}

// portChoosers are the variables that list the only ports which a library may use.
var portChoosers = []string{"UCX_NET_DEVICES", "FI_VERBS_IFACE", "NCCL_IB_HCA", "MV2_IBA_HCA"}

// ChosenPorts reads those from the files that every job gets.
func ChosenPorts(view *host.View) map[string]string {
	chosen := map[string]string{}
	for _, file := range []string{"/etc/nccl.conf", "/etc/rccl.conf", "/etc/ucx/ucx.conf", "/etc/libfabric.conf", "/etc/environment"} {
		for name, value := range host.Assignments([]byte(strings.ReplaceAll(view.Text(file), "export ", ""))) {
			if slices.Contains(portChoosers, name) {
				chosen[name] = value
			}
		}
	}
	return chosen
}

// chatter is what a rail may carry, in bytes, with no job on it.
const chatter = 256 << 10

// inBytes is a rough size, for comparing only.
func inBytes(u hw.Usage, amount int64) int64 {
	const usualPacket = 1024
	if u.Unit == hw.Packets {
		return amount * usualPacket
	}
	return amount
}

// CarriedRDMA tells a job's traffic from chatter, and on InfiniBand from the headers of IPoIB's packets.
func CarriedRDMA(u hw.Usage) bool {
	return u.RDMA != nil && inBytes(u, *u.RDMA) > chatter && (!u.InfiniBand || *u.RDMA > u.TCP/5)
}

// CarriedTCP tells a job's traffic from chatter.
func CarriedTCP(u hw.Usage) bool { return inBytes(u, u.TCP) > chatter }

// WhyIdle gives the likely cause for a rail that has carried no RDMA, or "" if it has or that cannot be told.
func (n NodeUsage) WhyIdle(rail hw.Usage) string {
	byTCP := slices.IndexFunc(n.Rails, CarriedTCP)
	switch {
	case rail.Rail == "" || rail.RDMA == nil || CarriedRDMA(rail):
		return ""
	case !rail.Active:
		return "Its port is not ACTIVE."
	case !rail.HasAddress && !rail.InfiniBand:
		return "It has no IP address, which RDMA on Ethernet needs."
	case !slices.ContainsFunc(n.Rails, CarriedRDMA) && byTCP >= 0:
		return "No rail there carried RDMA, and " + n.Rails[byTCP].Interface + " carried TCP, so the job probably fell back to that."
	case !slices.ContainsFunc(n.Rails, CarriedRDMA):
		return "Next to nothing reached or left that node. The job may not have run there, or had little to send."
	}
	for _, name := range portChoosers {
		if value := n.Settings[name]; value != "" && !strings.HasPrefix(value, "^") && value != "all" && !names(value, rail) {
			return name + "=" + value + " leaves it out, if the job goes by that."
		}
	}
	return "It is up, and no setting on file leaves it out. Many programs use one rail unless they are told of more."
}

// names reports whether a list has a rail's device or interface, or the beginning of one, which most libraries take too.
func names(list string, rail hw.Usage) bool {
	words := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune("=,:", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(rail.Rail, word) || rail.Interface != "" && strings.HasPrefix(rail.Interface, word)
	})
}
