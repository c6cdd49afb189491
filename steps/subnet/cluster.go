package subnet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

// nodeSurvey is what a node tells the leader.
type nodeSurvey struct {
	Ports       []linkedPort
	RunsManager bool
}

// linkedPort is an InfiniBand port with a link.
type linkedPort struct {
	GUID string
	// Subnet is the lowest GUID that can be seen from the port, which is the same from all over one subnet. It is 0 if unknown.
	Subnet   uint64
	Presence fabric.Presence
}

func surveyNode(ctx context.Context, survey *hw.Survey) any {
	node := nodeSurvey{RunsManager: fabric.LocalManagerRuns(survey.View)}
	for _, port := range survey.Ports() {
		if !fabric.CanHostManager(survey, port) {
			continue
		}
		found := linkedPort{GUID: port.GUID(), Presence: fabric.AskManager(ctx, survey.View, port).Presence}
		if seen := slices.Sorted(maps.Keys(fabric.Discover(ctx, survey.View, port).Nodes)); len(seen) > 0 {
			found.Subnet = seen[0]
		}
		node.Ports = append(node.Ports, found)
	}
	return node
}

// member is one node's port on a subnet.
type member struct {
	linkedPort
	node        string
	runsManager bool
}

// groupBySubnet sorts the nodes' ports. If any port's subnet is unknown they all count as one, since two masters are worse than none.
func groupBySubnet(nodes []step.NodeReport) ([][]member, error) {
	bySubnet := map[uint64][]member{}
	var all []member
	for _, report := range nodes {
		var survey nodeSurvey
		if err := json.Unmarshal(report.JSON, &survey); err != nil {
			return nil, fmt.Errorf("read the ports of %s: %w", report.Node, err)
		}
		for _, port := range survey.Ports {
			m := member{linkedPort: port, node: report.Node, runsManager: survey.RunsManager}
			all = append(all, m)
			bySubnet[port.Subnet] = append(bySubnet[port.Subnet], m)
		}
	}
	if len(bySubnet[0]) > 0 {
		return [][]member{all}, nil
	}
	var subnets [][]member
	for _, id := range slices.Sorted(maps.Keys(bySubnet)) {
		subnets = append(subnets, bySubnet[id])
	}
	return subnets, nil
}

// chooseMasters gives one master to each subnet that is known to have none, and none to any other.
func chooseMasters(nodes []step.NodeReport) (map[string]step.Answers, error) {
	return place(nodes, false, func(members []member) int {
		if slices.ContainsFunc(members, func(m member) bool { return m.Presence == fabric.Present }) {
			return -1
		}
		return slices.IndexFunc(members, func(m member) bool { return m.Presence == fabric.Absent && !m.runsManager })
	})
}

// chooseStandbys gives a standby to each subnet on which exactly one of the nodes runs a manager.
func chooseStandbys(nodes []step.NodeReport) (map[string]step.Answers, error) {
	return place(nodes, true, func(members []member) int {
		running := map[string]bool{}
		for _, m := range members {
			if m.runsManager {
				running[m.node] = true
			}
		}
		if len(running) != 1 {
			return -1
		}
		return slices.IndexFunc(members, func(m member) bool { return m.Presence == fabric.Present && !m.runsManager })
	})
}

// place gives each subnet's manager to the member that pick returns the index of, or to none for -1.
func place(nodes []step.NodeReport, standby bool, pick func([]member) int) (map[string]step.Answers, error) {
	subnets, err := groupBySubnet(nodes)
	if err != nil {
		return nil, err
	}
	chosen := map[string]step.Answers{}
	for _, members := range subnets {
		if i := pick(members); i >= 0 {
			m := members[i]
			chosen[m.node] = ManagerAnswers(standby, append(chosen[m.node][portsKey.Name], m.GUID))
		}
	}
	return chosen, nil
}

// ManagerAnswers has a node run the master subnet manager, or a standby, on the ports with the given GUIDs.
func ManagerAnswers(standby bool, ports []string) step.Answers {
	part := managerHere
	if standby {
		part = managerStandby
	}
	return step.Answers{managerKey.Name: {part}, portsKey.Name: ports}
}
