package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw/fabric/cabling"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const (
	pictureWidth = 74
	// mostNetworksShown keeps the picture on one screen.
	mostNetworksShown = 11
)

// picture draws a cluster's networks, one a line. A few nodes each have a column, and many are folded into a set.
func picture(plan cabling.Plan) (facts []step.Fact) {
	networks := slices.Clone(plan.Networks)
	// The fabric comes first, and then what may be a fault.
	order := []step.Mark{step.Good, step.Caution, step.Skipped}
	slices.SortStableFunc(networks, func(a, b cabling.Network) int {
		return slices.Index(order, markOf(plan, a)) - slices.Index(order, markOf(plan, b))
	})
	widths, fits := columnWidths(plan, networks)
	if fits {
		heading := ""
		for i, node := range plan.Nodes {
			heading += fmt.Sprintf("%-*s", widths[i], node.Name)
		}
		facts = append(facts, step.NewFact(step.Neutral, strings.TrimSpace(heading)))
	}
	for _, network := range networks[:min(len(networks), mostNetworksShown)] {
		line := foldedLine(plan.Map, network) + "  "
		if fits {
			line = cableLine(plan.Map, network, widths)
		}
		facts = append(facts, step.NewFact(markOf(plan, network), line+verdictOn(plan, network)))
	}
	if more := len(networks) - mostNetworksShown; more > 0 {
		facts = append(facts, step.NewFact(step.Neutral, fmt.Sprintf("and %d more", more)))
	}
	return facts
}

func markOf(plan cabling.Plan, network cabling.Network) step.Mark {
	switch {
	case network.Unproved && (network.LeftAlone == "" || plan.IsSuspect(network)):
		return step.Caution
	case plan.Uses(network):
		return step.Good
	}
	return step.Skipped
}

// verdictOn gives a network's ranges, or says why it has none.
func verdictOn(plan cabling.Plan, network cabling.Network) string {
	ranges := spell(plan.PrefixesOf(network))
	verdict := cmp.Or(text.Few(ranges), "no IP addresses")
	switch {
	case network.LeftAlone != "":
		return network.LeftAlone
	case !plan.Uses(network):
		return "is not the first rail"
	case network.Unproved:
		return verdict + "; cables not seen"
	}
	return verdict
}

// portsOn names one node's ports on a network.
func portsOn(m *cabling.Map, network cabling.Network, node int) string {
	var names []string
	for _, end := range network.Ends {
		if end.Node == node {
			names = append(names, m.Port(end).Name())
		}
	}
	if len(names) > 2 {
		return text.Count(len(names), "port")
	}
	return strings.Join(names, "+")
}

// columnWidths leaves room between two nodes for a length of cable.
func columnWidths(plan cabling.Plan, networks []cabling.Network) (widths []int, fits bool) {
	const cable, gap, mostColumns = 6, 3, 6
	if len(plan.Nodes) > mostColumns {
		return nil, false
	}
	total := 0
	for _, network := range networks {
		total = max(total, len(verdictOn(plan, network)))
	}
	for i, node := range plan.Nodes {
		width := len(node.Name)
		for _, network := range networks {
			width = max(width, len(portsOn(plan.Map, network, i)))
		}
		width += gap
		if i < len(plan.Nodes)-1 {
			width += cable - gap
		}
		widths, total = append(widths, width), total+width
	}
	return widths, total <= pictureWidth
}

// cableLine joins the ports that reach each other. The cable runs on past a node that is not on it.
func cableLine(m *cabling.Map, network cabling.Network, widths []int) (line string) {
	first, last := network.Ends[0].Node, network.Ends[len(network.Ends)-1].Node
	for node, width := range widths {
		ports := portsOn(m, network, node)
		switch {
		case network.Unproved || node < first || node >= last:
			line += fmt.Sprintf("%-*s", width, ports)
		case ports == "":
			line = strings.TrimSuffix(line, " ") + strings.Repeat("─", width) + " "
		default:
			line += ports + " " + strings.Repeat("─", width-len(ports)-2) + " "
		}
	}
	return line
}

// foldedLine names each port once, with the nodes on which it is part of the network.
func foldedLine(m *cabling.Map, network cabling.Network) string {
	var alike grouping[string]
	for i, end := range network.Ends {
		if i == 0 || network.Ends[i-1].Node != end.Node {
			ports := portsOn(m, network, end.Node)
			alike.add(ports, m.Nodes[end.Node].Name, ports)
		}
	}
	var parts []string
	for _, same := range alike.groups {
		parts = append(parts, same.first+" on "+fold(same.nodes))
	}
	return strings.Join(parts, " ── ")
}

// fewPairs lists the first of some pairs, each of which is worded with its own "and".
func fewPairs(pairs []string) string {
	const most = 3
	if len(pairs) > most {
		return strings.Join(pairs[:most], "; ") + fmt.Sprintf("; and %d more", len(pairs)-most)
	}
	return strings.Join(pairs, "; ")
}
