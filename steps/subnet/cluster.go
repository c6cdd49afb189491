package subnet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

// nodeSurvey is what a node tells the leader.
type nodeSurvey struct {
	Ports       []linkedPort
	RunsManager bool
	// Subnets lists the GUIDs on each subnet that the node has swept. Only the few nodes that the leader names do that.
	Subnets [][]uint64
}

// linkedPort is one of the fabric's InfiniBand ports that has a link.
type linkedPort struct {
	GUID     string
	Presence fabric.Presence
	// Master is the GUID of the manager that answers there. It is 0 if none does, or if it does not say.
	Master uint64
}

func surveyNode(ctx context.Context, survey *hw.Survey) any {
	node := nodeSurvey{RunsManager: fabric.LocalManagerRuns(survey.View)}
	var unplaced []hw.Port
	for _, port := range survey.Rails() {
		if !fabric.CanHostManager(survey, port) {
			continue
		}
		manager := fabric.AskManager(ctx, survey.View, port)
		node.Ports = append(node.Ports, linkedPort{GUID: port.GUID(), Presence: manager.Presence, Master: manager.GUID})
		if manager.GUID == 0 {
			unplaced = append(unplaced, port)
		}
	}
	for _, subnet := range fabric.Subnets(ctx, survey.View, unplaced) {
		if len(subnet.Nodes) > 0 {
			node.Subnets = append(node.Subnets, slices.Sorted(maps.Keys(subnet.Nodes)))
		}
	}
	return node
}

// member is one node's port on a subnet.
type member struct {
	linkedPort
	node        string
	runsManager bool
	// subnet is the same for all ports of one subnet: the lowest GUID that a sweep saw there, or else the master's. It is 0 if unknown.
	subnet uint64
}

func readMembers(nodes []step.NodeReport) ([]member, error) {
	var members []member
	swept := map[uint64]uint64{} // each GUID's subnet
	for _, report := range nodes {
		var survey nodeSurvey
		if err := json.Unmarshal(report.JSON, &survey); err != nil {
			return nil, fmt.Errorf("read the ports of %s: %w", report.Node, err)
		}
		for _, port := range survey.Ports {
			members = append(members, member{linkedPort: port, node: report.Node, runsManager: survey.RunsManager})
		}
		for _, guids := range survey.Subnets {
			for _, guid := range guids {
				swept[guid] = guids[0]
			}
		}
	}
	for i, m := range members {
		members[i].subnet = cmp.Or(swept[fabric.ParseGUID(m.GUID)], m.Master)
	}
	return members, nil
}

// nextSweeper names the first node with a port whose subnet is still unknown. One sweep usually places them all.
func nextSweeper(nodes []step.NodeReport) string {
	members, _ := readMembers(nodes) // Choose reports that
	if i := slices.IndexFunc(members, func(m member) bool { return m.subnet == 0 }); i >= 0 {
		return members[i].node
	}
	return ""
}

// groupBySubnet sorts the nodes' ports. If any port's subnet is unknown they all count as one, since two masters are worse than none.
func groupBySubnet(nodes []step.NodeReport) ([][]member, error) {
	all, err := readMembers(nodes)
	if err != nil {
		return nil, err
	}
	bySubnet := map[uint64][]member{}
	for _, m := range all {
		bySubnet[m.subnet] = append(bySubnet[m.subnet], m)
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

// rounds puts the standbys second, since they must find the master at work.
func rounds(occasion step.Occasion) []step.Round {
	switch {
	case occasion.Wizard:
		return []step.Round{proposeMasters, chooseEveryNode}
	case occasion.Standby:
		return []step.Round{chooseMasters, chooseStandbys}
	}
	return []step.Round{chooseMasters}
}

// proposeMasters leaves it to the admin whether the manager runs on those nodes, or on a switch.
func proposeMasters(nodes []step.NodeReport, given step.Answers) (map[string]step.Answers, error) {
	chosen, err := chooseMasters(nodes, given)
	for _, own := range chosen {
		delete(own, managerKey.Name)
	}
	return chosen, err
}

// chooseEveryNode has each node see that a manager answers, and start none.
func chooseEveryNode(nodes []step.NodeReport, _ step.Answers) (map[string]step.Answers, error) {
	members, err := readMembers(nodes)
	chosen := map[string]step.Answers{}
	for _, report := range nodes {
		chosen[report.Node] = step.Answers{}
	}
	for _, m := range members {
		if !m.runsManager {
			chosen[m.node][managerKey.Name] = []string{managerElsewhere}
		}
	}
	return chosen, err
}

// chooseMasters gives one master to each subnet that is known to have none, and none to any other.
func chooseMasters(nodes []step.NodeReport, _ step.Answers) (map[string]step.Answers, error) {
	return place(nodes, false, func(members []member) int {
		if slices.ContainsFunc(members, func(m member) bool { return m.Presence == fabric.Present }) {
			return -1
		}
		return slices.IndexFunc(members, func(m member) bool { return m.Presence == fabric.Absent && !m.runsManager })
	})
}

// chooseStandbys gives a standby to each subnet on which exactly one of the nodes runs a manager.
func chooseStandbys(nodes []step.NodeReport, _ step.Answers) (map[string]step.Answers, error) {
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
