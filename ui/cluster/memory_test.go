package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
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

func TestANewcomerDoesNotTakeTheAddressOfANodeThatIsDown(t *testing.T) {
	machine := hosttest.New(t, `/var/lib/rdma-setup/cluster.json: {"version": 1, "nodes": ["a", "b"], "first_address": "10.0.0.1/24",`+
		`"addresses": {"a": "10.0.0.1/24", "b": "10.0.0.3/24"}}`)
	all, _ := catalog.New(steps.All()...)
	r := (&Fleet{Steps: all, Machine: machine.Machine, Nodes: []string{"a", "b", "c"}}).newRollout(Rollout{FirstAddress: netip.MustParsePrefix("10.0.0.1/24")})
	r.surveys, r.work.Own = map[string]reply{"c": {ID: "c"}}, map[string]step.Answers{}
	if err := r.giveAddresses(); err != nil || fmt.Sprint(r.work.Own) != "map[c:map[network.address:[10.0.0.4/24]]]" {
		t.Fatal(err, r.work.Own)
	}
	r.Changed["c"] = 1
	err := r.remember()
	if memory, _ := Recall(machine.Machine); err != nil || fmt.Sprint(memory.Nodes, len(memory.Addresses)) != "[a b c] 3" {
		t.Error(err, memory)
	}
}
