package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw/fabric/topology"
	"rdma-setup/hw/fabric/topology/topologytest"
)

func TestBadPairsAreTracedToWhatTheyShare(t *testing.T) {
	leaf := func(node int) int { return (node-1)/4 + 1 }
	leaves := func(a, b, which int) bool { return leaf(a) != leaf(b) && (leaf(a) == which || leaf(b) == which) }
	for name, c := range map[string]struct {
		hosts  int
		narrow bool
		isBad  func(a, b int) bool
		want   string
	}{
		"uplinks":              {16, false, func(a, b int) bool { return leaves(a, b, 2) }, "leaf2: 48 of the 48 pairs that leave it"},
		"one uplink of many":   {16, true, func(a, b int) bool { return leaves(a, b, 4) && (a+b)%4 == 0 }, "leaf4: 12 of the 48|leaf4 port 6 to spine2 port 4 has lost lanes"},
		"the switch":           {16, false, func(a, b int) bool { return leaf(a) == 3 || leaf(b) == 3 }, "leaf3: |the switch itself"},
		"one node":             {16, false, func(a, b int) bool { return a == 6 || b == 6 }, "[node6]: 15 of its 15"},
		"two nodes of a leaf":  {16, false, func(a, b int) bool { return a == 6 || b == 6 || a == 7 || b == 7 }, "[node6]: |[node7]: "},
		"a node and an uplink": {16, false, func(a, b int) bool { return a == 1 || leaves(a, b, 2) }, "leaf2: |[node1]: "},
		"either of two leaves": {8, false, func(a, b int) bool { return leaves(a, b, 1) }, "between it and leaf2"},
		"everything":           {16, false, func(int, int) bool { return true }, "Every pair"},
	} {
		fabric := topologytest.FatTree(c.hosts, 1, 4, 2)
		if c.narrow {
			fabric[len(fabric)-1].Rate = "1xHDR"
		}
		cables, _ := topology.Parse([]byte(fabric.Long()))
		var matrix Matrix
		for a := 1; a <= c.hosts; a++ {
			for b := a + 1; b <= c.hosts; b++ {
				matrix = append(matrix, PairResult{Client: fmt.Sprint("node", a), Server: fmt.Sprint("node", b), Gbps: 9, Outlier: c.isBad(a, b)})
			}
		}
		got, blames := "", matrix.Blames(cables)
		for _, blame := range blames {
			got += cmp.Or(blame.Switch, fmt.Sprint(blame.Nodes)) + ": " + blame.Reason + "\n"
		}
		if len(blames) != max(strings.Count(c.want, ": "), 1) || slices.ContainsFunc(strings.Split(c.want, "|"), func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}
