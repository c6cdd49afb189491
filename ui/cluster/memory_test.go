package cluster

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
)

func TestNewcomersAreMeasuredAgainstAllAndNoOtherPairIs(t *testing.T) {
	seeded.Check(t, 100, func(t *rapid.T) {
		var nodes []string
		old, added := rapid.IntRange(1, 12).Draw(t, "old"), rapid.IntRange(1, 4).Draw(t, "added")
		for n := range old + added {
			nodes = append(nodes, fmt.Sprint("node", n))
		}
		met := map[string]bool{}
		for _, round := range RoundsWith(nodes, nodes[old:], false) {
			busy := map[string]bool{}
			for _, pair := range round {
				if busy[pair[0]] || busy[pair[1]] || !slices.Contains(nodes[old:], pair[1]) {
					t.Fatal(round)
				}
				busy[pair[0]], busy[pair[1]], met[fmt.Sprint(min(pair[0], pair[1]), max(pair[0], pair[1]))] = true, true, true
			}
		}
		if len(met) != old*added+added*(added-1)/2 {
			t.Fatal(met)
		}
	})
}

func TestAnEarlierWizardsPeersAreItsCluster(t *testing.T) {
	machine := hosttest.New(t, `/proc/sys/kernel/hostname: a
/var/lib/rdma-setup/cluster.json: {"version": 1, "nodes": null, "peers": [{"node": "b", "run": "1", "time": "2026-01-01T00:00:00Z"}]}`)
	if memory, err := Recall(machine.Machine); err != nil || fmt.Sprint(memory.Nodes) != "[a b]" {
		t.Error(memory, err)
	}
}
