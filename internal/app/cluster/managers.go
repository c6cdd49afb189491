package cluster

import (
	"context"
	"maps"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/host"
	"rdma-setup/steps"
)

// subnetPort is an InfiniBand port with a link.
type subnetPort struct {
	GUID string
	// Subnet is the lowest GUID that can be seen from the port, which is the same from all over one subnet. It is 0 if unknown.
	Subnet   uint64
	Presence fabric.Presence
}

func surveySubnets(ctx context.Context, view *host.View) (ports []subnetPort, runsManager bool) {
	survey := hw.NewSurvey(view)
	for _, port := range survey.Ports() {
		adapter := survey.AdapterOf(port.Device)
		if !port.InfiniBand || !port.Linked() || adapter.Virtual || adapter.Family != nil && slices.Contains(adapter.Family.Transports, hw.OmniPath) {
			continue
		}
		found := subnetPort{GUID: port.GUID(), Presence: fabric.AskManager(ctx, view, port).Presence}
		if seen := slices.Sorted(maps.Keys(fabric.Discover(ctx, view, port).Nodes)); len(seen) > 0 {
			found.Subnet = seen[0]
		}
		ports = append(ports, found)
	}
	return ports, fabric.LocalManagerRuns(view)
}

// posts holds the ports on which each node is to run a manager.
type posts map[string][]string

type member struct {
	node string
	subnetPort
}

// subnetsOf groups ports. If any port's subnet is unknown they all count as one, since two masters are worse than none.
func subnetsOf(nodes []string, replies map[string]reply) [][]member {
	bySubnet := map[uint64][]member{}
	var all []member
	for _, node := range nodes {
		for _, port := range replies[node].Ports {
			all, bySubnet[port.Subnet] = append(all, member{node, port}), append(bySubnet[port.Subnet], member{node, port})
		}
	}
	if len(bySubnet[0]) > 0 {
		return [][]member{all}
	}
	var subnets [][]member
	for _, id := range slices.Sorted(maps.Keys(bySubnet)) {
		subnets = append(subnets, bySubnet[id])
	}
	return subnets
}

// chooseMasters gives one master to each subnet that is known to have none, and none to any other.
func chooseMasters(nodes []string, replies map[string]reply) posts {
	masters := posts{}
	for _, members := range subnetsOf(nodes, replies) {
		i := slices.IndexFunc(members, func(m member) bool { return m.Presence == fabric.Absent && !replies[m.node].RunsManager })
		if i >= 0 && !slices.ContainsFunc(members, func(m member) bool { return m.Presence == fabric.Present }) {
			masters[members[i].node] = append(masters[members[i].node], members[i].GUID)
		}
	}
	return masters
}

// chooseStandbys gives a standby to each subnet on which exactly one of the nodes runs a manager.
func chooseStandbys(nodes []string, replies map[string]reply) posts {
	standbys := posts{}
	for _, members := range subnetsOf(nodes, replies) {
		running := map[string]bool{}
		for _, m := range members {
			if replies[m.node].RunsManager {
				running[m.node] = true
			}
		}
		if i := slices.IndexFunc(members, func(m member) bool { return m.Presence == fabric.Present && !running[m.node] }); i >= 0 && len(running) == 1 {
			standbys[members[i].node] = append(standbys[members[i].node], members[i].GUID)
		}
	}
	return standbys
}

// placeManagers starts the masters, and then the standbys, which must find their master answering.
func (r *rollout) placeManagers(ctx context.Context) error {
	for _, standby := range []bool{false, true} {
		if standby && !r.Standby {
			break
		}
		replies, err := r.call(ctx, call{request: request{Task: taskSubnets}, nodes: r.Nodes, as: asRoot, doing: "Looking for subnet managers", limit: planLimit})
		if err != nil {
			return err
		}
		chosen := map[bool]func([]string, map[string]reply) posts{false: chooseMasters, true: chooseStandbys}[standby](r.standing(r.Nodes), replies)
		if len(chosen) == 0 {
			continue
		}
		work := request{Answers: r.work.Answers, Only: []string{"subnet"}, Own: map[string]steps.Answers{}}
		for node, ports := range chosen {
			work.Own[replies[node].ID] = steps.ManagerAnswers(standby, ports)
		}
		if err := r.carryThrough(ctx, sorted(slices.Collect(maps.Keys(chosen))), work); err != nil {
			return err
		}
	}
	return nil
}
