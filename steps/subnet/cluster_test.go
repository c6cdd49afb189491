package subnet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/hw/fabric"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps/step"
)

func report(node string, survey nodeSurvey) step.NodeReport {
	data, _ := json.Marshal(survey)
	return step.NodeReport{Node: node, JSON: data}
}

// surveyAll does what the leader does: it has one node after another sweep, until every port's subnet is known.
func surveyAll(ports [][]linkedPort, subnetOf map[string]int) (nodes []step.NodeReport, sweeps int) {
	for node := range ports {
		nodes = append(nodes, report(fmt.Sprint(node), nodeSurvey{Ports: ports[node]}))
	}
	for next := nextSweeper(nodes); next != ""; next = nextSweeper(nodes) {
		node, _ := strconv.Atoi(next)
		survey := nodeSurvey{Ports: ports[node]}
		for _, port := range ports[node] {
			var seen []uint64
			for guid, subnet := range subnetOf {
				if subnet == subnetOf[port.GUID] && port.Master == 0 {
					seen = append(seen, fabric.ParseGUID(guid))
				}
			}
			slices.Sort(seen)
			if len(seen) > 0 {
				survey.Subnets = append(survey.Subnets, seen)
			}
		}
		nodes[node], sweeps = report(next, survey), sweeps+1
	}
	return nodes, sweeps
}

func TestEachSubnetGetsOneMasterUnlessItHasOneAndIsSweptAtMostOnce(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		presence := rapid.SliceOfN(rapid.SampledFrom([]fabric.Presence{fabric.Present, fabric.Absent, fabric.Unknown}), 3, 3).Draw(t, "managers")
		subnetOf, cabled, unmanaged := map[string]int{}, map[int]bool{}, map[int]bool{}
		ports := make([][]linkedPort, rapid.IntRange(1, 6).Draw(t, "nodes"))
		for node := range ports {
			for i, subnet := range rapid.SliceOfN(rapid.IntRange(0, 2), 0, 2).Draw(t, "ports") {
				port := linkedPort{GUID: fmt.Sprintf("0x1%d%d", node, i), Presence: presence[subnet]}
				if port.Presence == fabric.Present {
					port.Master = uint64(subnet + 1)
				} else {
					unmanaged[subnet] = true
				}
				subnetOf[port.GUID], cabled[subnet], ports[node] = subnet, true, append(ports[node], port)
			}
		}
		nodes, sweeps := surveyAll(ports, subnetOf)
		if sweeps > len(unmanaged) {
			t.Fatalf("%d nodes swept %d subnets", sweeps, len(unmanaged))
		}
		chosen, err := chooseMasters(nodes, nil)
		masters := make([]int, 3)
		for _, answers := range chosen {
			for _, guid := range answers[portsKey.Name] {
				masters[subnetOf[guid]]++
			}
		}
		for subnet, count := range masters {
			if err != nil || (count == 1) != (cabled[subnet] && presence[subnet] == fabric.Absent) || count > 1 {
				t.Fatalf("subnet %d has %d masters: %v", subnet, count, err)
			}
		}
	})
}

func TestPortsThatCannotBeToldApartGetOneMaster(t *testing.T) {
	chosen, _ := chooseMasters([]step.NodeReport{
		report("n1", nodeSurvey{Ports: []linkedPort{{GUID: "0xa", Presence: fabric.Absent}}}),
		report("n2", nodeSurvey{Ports: []linkedPort{{GUID: "0xb", Presence: fabric.Absent}}, Subnets: [][]uint64{{0xb}}}),
	}, nil)
	if len(chosen) != 1 {
		t.Error(chosen)
	}
}

func TestAStandbyJoinsOnlyALoneManagerOfOurs(t *testing.T) {
	for running, want := range []int{0, 1, 0} {
		var nodes []step.NodeReport
		for i, node := range []string{"n1", "n2", "n3"} {
			nodes = append(nodes, report(node, nodeSurvey{RunsManager: i < running, Ports: []linkedPort{{node, fabric.Present, 1}}}))
		}
		if standbys, _ := chooseStandbys(nodes, nil); len(standbys) != want || standbys["n1"] != nil {
			t.Errorf("with %d running: %v", running, standbys)
		}
	}
}
