package cluster

import (
	"cmp"
	"context"
	"slices"

	"rdma-setup/hw"
)

// Cards are those with the same board and the same firmware.
type Cards struct {
	Card    string `json:"card"`
	BoardID string `json:"board_id"`
	Running string `json:"running"`
	Stored  string `json:"stored"`
	Count   int    `json:"count"`
	Nodes   string `json:"nodes"`
	// Odd means that at least as many cards of this board run another version.
	Odd bool `json:"odd"`

	nodes []string
}

// Firmware asks every node for its cards' firmware. With a root, each reads that folder in place of itself.
func (f *Fleet) Firmware(ctx context.Context, root string) ([]Cards, error) {
	replies, err := f.call(ctx, call{request: request{Task: taskFirmware, Root: root}, nodes: f.Nodes, as: asRootIfCan,
		doing: "Asking the cards"})
	byNode := map[string][]hw.Firmware{}
	for node, told := range replies {
		byNode[node] = told.Firmware
	}
	return FoldFirmware(f.reachable(f.Nodes), byNode), err
}

// FoldFirmware puts like cards together, and compares versions only within one board.
func FoldFirmware(nodes []string, byNode map[string][]hw.Firmware) []Cards {
	groups := []Cards{}
	running := map[string]map[string]int{} // how many cards of a board run each version
	for _, node := range nodes {
		for _, card := range byNode[node] {
			i := slices.IndexFunc(groups, func(g Cards) bool {
				return g.Card == card.Card && g.BoardID == card.BoardID && g.Running == card.Running && g.Stored == card.Stored
			})
			if i < 0 {
				i, groups = len(groups), append(groups, Cards{Card: card.Card, BoardID: card.BoardID, Running: card.Running, Stored: card.Stored})
			}
			groups[i].Count++
			groups[i].nodes = slices.Compact(append(groups[i].nodes, node))
			if running[card.BoardID] == nil {
				running[card.BoardID] = map[string]int{}
			}
			running[card.BoardID][card.Running]++
		}
	}
	for i, g := range groups {
		groups[i].Nodes = fold(g.nodes)
		for version, count := range running[g.BoardID] {
			isRival := version != g.Running && version != "" && count >= running[g.BoardID][g.Running]
			groups[i].Odd = groups[i].Odd || isRival && g.BoardID != "" && g.Running != ""
		}
	}
	slices.SortStableFunc(groups, func(a, b Cards) int { return cmp.Or(cmp.Compare(a.BoardID, b.BoardID), b.Count-a.Count) })
	return groups
}
