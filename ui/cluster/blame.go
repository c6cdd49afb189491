package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/text"
)

// Blame is a switch, a node, or else a pair, that is at fault.
type Blame struct {
	// Nodes are, for a switch, those of the pairs that it has spoilt.
	Nodes  []string `json:"nodes"`
	Reason string   `json:"reason"`
	Switch string   `json:"switch,omitempty"`
	// Cables says what the map finds wrong with the switch's uplinks.
	Cables []string `json:"cables,omitempty"`
}

// Blames lays bad pairs at the door of a switch that they share, and then of each node most of whose pairs are bad.
// The rest stand as pairs. The map may be nil.
func (m Matrix) Blames(cables *topology.Map) []Blame {
	blames, left := m.blameSwitches(cables)
	blames, left = append([]Blame{}, blames...), slices.Clone(left)
	for slices.ContainsFunc(left, PairResult.bad) {
		if len(left) > 1 && !slices.ContainsFunc(left, func(p PairResult) bool { return !p.bad() }) {
			return append(blames, Blame{Nodes: left.nodes(), Reason: "Every pair of these is bad, so suspect what they share. " + left[0].why()})
		}
		node, bad, all := left.worstNode()
		if bad < 2 || 2*bad <= all {
			break
		}
		involved := func(p PairResult) bool { return p.Client == node || p.Server == node }
		example := left[slices.IndexFunc(left, func(p PairResult) bool { return involved(p) && p.bad() })]
		blames = append(blames, Blame{Nodes: []string{node}, Reason: fmt.Sprintf("%d of its %d pairs are bad. %s", bad, all, example.why())})
		left = slices.DeleteFunc(left, involved)
	}
	for _, p := range left {
		if p.bad() {
			blames = append(blames, Blame{Nodes: []string{p.Client, p.Server},
				Reason: "Only this pair is bad, so suspect the path between them. " + p.why()})
		}
	}
	return blames
}

func (p PairResult) why() string {
	if p.Failure != "" {
		return p.Failure
	}
	return strings.TrimSpace(fmt.Sprintf("%s to %s: %s and %s. %s", p.Client, p.Server, text.Rate(p.Gbps),
		text.Measured(p.TypicalUS, "µs"), p.Reason))
}

func (m Matrix) nodes() []string {
	seen := map[string]bool{}
	for _, p := range m {
		seen[p.Client], seen[p.Server] = true, true
	}
	return sorted(slices.Collect(maps.Keys(seen)))
}

func (m Matrix) worstNode() (worst string, worstBad, worstAll int) {
	bad, all := map[string]int{}, map[string]int{}
	for _, p := range m {
		for _, node := range []string{p.Client, p.Server} {
			all[node]++
			if p.bad() {
				bad[node]++
			}
		}
	}
	for _, node := range slices.Sorted(maps.Keys(bad)) {
		ahead := bad[node]*worstAll - worstBad*all[node]
		if worst == "" || ahead > 0 || ahead == 0 && bad[node] > worstBad {
			worst, worstBad, worstAll = node, bad[node], all[node]
		}
	}
	return worst, worstBad, worstAll
}
