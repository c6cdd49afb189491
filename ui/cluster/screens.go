package cluster

import (
	"rdma-setup/assets"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// Trouble is the nodes that dropped out for one reason.
type Trouble struct {
	Nodes  string `json:"nodes"`
	Reason string `json:"reason"`
}

// Troubles lists the nodes that have dropped out so far.
func (f *Fleet) Troubles() []Trouble {
	var alike grouping[string]
	for _, node := range f.Nodes {
		if why := f.troubles[node]; why != "" {
			alike.add(why, node, why)
		}
	}
	troubles := []Trouble{}
	for _, same := range alike.groups {
		troubles = append(troubles, Trouble{fold(same.nodes), same.first})
	}
	return troubles
}

func (f *Fleet) troubleFacts() []step.Fact {
	var facts []step.Fact
	for _, trouble := range f.Troubles() {
		facts = append(facts, about(step.Bad, trouble.Nodes, trouble.Reason))
	}
	return facts
}

// about says something of a node set. A long one would be cut short in a column, so it gets a line to itself.
func about(mark step.Mark, set, what string) step.Fact {
	if len(set) > 24 {
		return step.NewFact(mark, set+"\n"+what)
	}
	return step.NewFact(mark, set, what)
}

func (f *Fleet) screen(kind step.Kind, screen step.Screen) step.Screen {
	if f.frame.Machine == "" {
		f.frame.Machine = text.Count(len(f.Nodes), "node") + " · " + fold(f.Nodes)
	}
	screen.Kind, screen.Frame, screen.Explain = kind, f.frame, assets.Explanation("cluster")
	return screen
}
