package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/bench"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/seeded"
)

func names(count int) []string {
	nodes := make([]string, count)
	for i := range nodes {
		nodes[i] = fmt.Sprintf("node%04d", i+1)
	}
	return nodes
}

func TestFoldingAndExpandingAreInverses(t *testing.T) {
	seeded.Check(t, 500, func(rt *rapid.T) {
		nodes := rapid.SliceOfN(rapid.StringMatching(`(n|r[12]n|login)(0?[0-2]?[0189])?(-ib)?`), 1, 30).Draw(rt, "nodes")
		if again, err := Expand(t.Context(), nil, fold(nodes)); err != nil || !slices.Equal(again, sorted(nodes)) {
			rt.Fatal(fold(nodes), again, err)
		}
	})
}

func TestNodeSets(t *testing.T) {
	for set, want := range map[string]string{
		"node[08-10]":       "node08 node09 node10",
		"n[9-11,1], login":  "login n1 n9 n10 n11",
		"r[1-2]n[1-3/2]-ib": "r1n1-ib r1n3-ib r2n1-ib r2n3-ib",
		"a a,b":             "a b",
	} {
		if nodes, err := Expand(t.Context(), nil, set); err != nil || strings.Join(nodes, " ") != want {
			t.Errorf("%s: %v, %v", set, nodes, err)
		}
	}
	for _, set := range []string{"", "-oProxyCommand=x", "a,-b", "a;reboot", "$(id)", "n[1-3", "n1]", "n[]", "n[3-1]", "n[1-999999999]",
		"a[1-999]b[1-999]c[1-999]", "n[1-9/0]"} {
		if nodes, err := Expand(t.Context(), nil, set); err == nil {
			t.Errorf("%q: %v, %v", set, nodes, err)
		}
	}
}

func TestEveryPairMeetsOnceInTheFewestRounds(t *testing.T) {
	for count := 2; count <= 41; count++ {
		rounds, met := Rounds(names(count), false), map[Pair]bool{}
		for _, round := range rounds {
			busy := map[string]bool{}
			for _, pair := range round {
				must := expect.In(t, fmt.Sprintf("%d nodes: %v in %v", count, pair, round))
				must.NotHold(busy[pair[0]])
				must.NotHold(busy[pair[1]])
				must.NotHold(pair[0] >= pair[1])
				must.NotHold(met[pair])
				busy[pair[0]], busy[pair[1]], met[pair] = true, true, true
			}
		}
		if len(rounds) != count-1+count%2 || len(met) != count*(count-1)/2 {
			t.Errorf("%d nodes: %d rounds, %d pairs", count, len(rounds), len(met))
		}
	}
}

func TestTheSlowNodeIsBlamedAndNotItsPartners(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		nodes := names(rapid.IntRange(3, 70).Draw(t, "nodes"))
		slow := rapid.SampledFrom(nodes).Draw(t, "slow")
		var matrix Matrix
		for i, pair := range slices.Concat(Rounds(nodes, rapid.Bool().Draw(t, "quick"))...) {
			result := PairResult{Client: pair[0], Server: pair[1], Gbps: 190 + float64(i%7), TypicalUS: 1.5, Grade: bench.Healthy}
			if slices.Contains(pair[:], slow) {
				result.Gbps = 165
			}
			matrix = append(matrix, result)
		}
		matrix.markOutliers()
		if blames := matrix.Blames(nil); len(blames) != 1 || !slices.Equal(blames[0].Nodes, []string{slow}) {
			t.Fatal(blames)
		}
		if chart := matrix.heatMap(nodes); len(chart.Cells) > mapRows || len(chart.Labels) != len(chart.Cells)+1 {
			t.Fatal(chart.Labels)
		}
	})
}

func TestOneBadPathBlamesNoNode(t *testing.T) {
	var matrix Matrix
	for _, pair := range slices.Concat(Rounds(names(5), false)...) {
		matrix = append(matrix, PairResult{Client: pair[0], Server: pair[1]})
	}
	matrix[3].Failure = "No packet arrived."
	blames := matrix.Blames(nil)
	if len(blames) != 1 || len(blames[0].Nodes) != 2 || !strings.Contains(string(matrix.CSV()), ",,,,false,false,No packet arrived.\n") {
		t.Error(blames, string(matrix.CSV()))
	}
}

func BenchmarkFoldAndScheduleAThousandNodes(b *testing.B) {
	replies := map[string]reply{}
	for i, node := range names(1000) {
		answer := reply{Traits: []trait{{"kernel", "kernel", fmt.Sprint(i % 97 / 96)}},
			Findings: []check.Finding{{Code: fmt.Sprint(i % 7)}, {Code: "all"}}}
		for action := range 12 + i%3 {
			answer.Previews = append(answer.Previews, change.Preview{Summary: fmt.Sprint("change ", action)})
		}
		replies[node] = answer
	}
	for b.Loop() {
		nodes, err := Expand(b.Context(), nil, "node[0001-1000]")
		plans, _ := foldPlans(nodes, replies)
		if err != nil || len(plans) != 3 || len(foldFindings(nodes, replies))+len(oddOnesOut(nodes, replies)) != 9 ||
			len(Rounds(nodes, false)) != 999 {
			b.Fatal(err)
		}
	}
}

func TestFoldedChangesKeepEveryNodesOrder(t *testing.T) {
	replies := map[string]reply{
		"n1": {Previews: []change.Preview{{Summary: "load"}, {Summary: "create"}}},
		"n2": {Previews: []change.Preview{{Summary: "build"}, {Summary: "load"}, {Summary: "install"}, {Summary: "create"}}},
	}
	_, changes := foldPlans([]string{"n1", "n2"}, replies)
	var summaries []string
	for _, shared := range changes {
		summaries = append(summaries, labelled(shared, 2).Summary)
	}
	want := []string{"n2: build", "load", "n2: install", "create"}
	if !slices.Equal(summaries, want) {
		t.Error(summaries)
	}
}

func TestNodesThatDifferOnlyInTheirOwnAddressShareAPlan(t *testing.T) {
	replies := map[string]reply{}
	for i, node := range names(2) {
		give := change.Preview{Summary: fmt.Sprint("Give ib0 the address 192.0.2.", i), SharedSummary: "Give ib0 its own address"}
		replies[node] = reply{Previews: []change.Preview{give}}
	}
	plans, changes := foldPlans(names(2), replies)
	if len(plans) != 1 || len(changes) != 1 || labelled(changes[0], 3).Summary != "node[0001-0002]: Give ib0 its own address" {
		t.Fatal(plans)
	}
	if details := labelled(changes[0], 2).Details; !slices.Equal(details, []string{"Shown as it is on node0001."}) {
		t.Error(details)
	}
	replies["node0002"] = replies["node0001"]
	if _, changes := foldPlans(names(2), replies); len(labelled(changes[0], 2).Details) > 0 {
		t.Error("a change that is the same on all nodes is said to be one node's")
	}
}
