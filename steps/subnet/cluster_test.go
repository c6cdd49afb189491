package subnet

import (
	"encoding/json"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/seeded"
	"rdma-setup/steps/step"
)

func report(node string, survey nodeSurvey) step.NodeReport {
	data, _ := json.Marshal(survey)
	return step.NodeReport{Node: node, JSON: data}
}

func TestEachSubnetGetsOneMasterUnlessItHasOne(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		presence := rapid.SliceOfN(rapid.SampledFrom([]fabric.Presence{fabric.Present, fabric.Absent, fabric.Unknown}), 3, 3).Draw(t, "managers")
		subnetOf, cabled := map[string]int{}, map[int]bool{}
		var nodes []step.NodeReport
		for node := range rapid.IntRange(1, 6).Draw(t, "nodes") {
			var ports []linkedPort
			for i, subnet := range rapid.SliceOfN(rapid.IntRange(0, 2), 0, 2).Draw(t, "ports") {
				guid := fmt.Sprint(node, "/", i)
				subnetOf[guid], cabled[subnet] = subnet, true
				ports = append(ports, linkedPort{guid, uint64(subnet + 1), presence[subnet]})
			}
			nodes = append(nodes, report(fmt.Sprint(node), nodeSurvey{Ports: ports}))
		}
		chosen, err := chooseMasters(nodes)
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
		report("n1", nodeSurvey{Ports: []linkedPort{{"a", 0, fabric.Absent}}}),
		report("n2", nodeSurvey{Ports: []linkedPort{{"b", 7, fabric.Absent}}}),
	})
	if len(chosen) != 1 {
		t.Error(chosen)
	}
}

func TestAStandbyJoinsOnlyALoneManagerOfOurs(t *testing.T) {
	for running, want := range []int{0, 1, 0} {
		var nodes []step.NodeReport
		for i, node := range []string{"n1", "n2", "n3"} {
			nodes = append(nodes, report(node, nodeSurvey{RunsManager: i < running, Ports: []linkedPort{{node, 1, fabric.Present}}}))
		}
		if standbys, _ := chooseStandbys(nodes); len(standbys) != want || standbys["n1"] != nil {
			t.Errorf("with %d running: %v", running, standbys)
		}
	}
}
