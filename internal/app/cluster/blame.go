package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/system/text"
)

// Blame is a node, or else a pair, that is at fault.
type Blame struct {
	Nodes  []string `json:"nodes"`
	Reason string   `json:"reason"`
}

// Blames lays bad pairs at a node's door when most of its pairs are bad, worst node first. The rest stand as pairs.
func (m Matrix) Blames() []Blame {
	blames, left := []Blame{}, slices.Clone(m)
	for slices.ContainsFunc(left, PairResult.bad) {
		if len(left) > 1 && !slices.ContainsFunc(left, func(p PairResult) bool { return !p.bad() }) {
			return append(blames, Blame{left.nodes(), "Every pair of these is bad, so suspect what they share. " + left[0].why()})
		}
		node, bad, all := left.worstNode()
		if bad < 2 || 2*bad <= all {
			break
		}
		involved := func(p PairResult) bool { return p.Client == node || p.Server == node }
		example := left[slices.IndexFunc(left, func(p PairResult) bool { return involved(p) && p.bad() })]
		blames, left = append(blames,
			Blame{[]string{node}, fmt.Sprintf("%d of its %d pairs are bad. %s", bad, all, example.why())}), slices.DeleteFunc(left, involved)
	}
	for _, p := range left {
		if p.bad() {
			blames = append(blames, Blame{[]string{p.Client, p.Server}, "Only this pair is bad, so suspect the path between them. " + p.why()})
		}
	}
	return blames
}

func (p PairResult) why() string {
	if p.Failure != "" {
		return p.Failure
	}
	return strings.TrimSpace(fmt.Sprintf("%s to %s: %s Gb/s and %s µs. %s", p.Client, p.Server, text.Figure(p.Gbps),
		text.Figure(p.TypicalUS), p.Reason))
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
