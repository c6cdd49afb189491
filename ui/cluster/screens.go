package cluster

import (
	"cmp"
	"context"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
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
		if why := f.trouble(node); why != "" {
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
	screen.Kind, screen.Frame, screen.Explain = kind, f.frame, cmp.Or(screen.Explain, assets.Explanation("cluster"))
	screen.Machine = f.heading()
	return screen
}

// heading is worked out once, since it is on every screen of progress.
func (f *Fleet) heading() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.title == "" {
		f.title = text.Count(len(f.Nodes), "node") + " · " + fold(f.Nodes)
	}
	return f.title
}

// NodesScreen asks for the nodes besides this one, with some filled in.
func NodesScreen(frame step.Frame, here string, others []string) step.Screen {
	return step.Screen{
		Frame: frame, Kind: step.Text, Explain: assets.Explanation("nodes"),
		Lead: "RDMA happens between nodes, so they are set up together, from " + here + ".",
		Notes: []string{"Name the others as ssh takes them: node2, or alpha,beta, or node[02-08]. " +
			"They need only sshd, and a password will do. You see every change before it is made."},
		Question: step.Question{
			Prompt: "The other nodes (leave it empty for only this one):", Default: []string{fold(others)},
			Check: func(set string) error {
				if strings.TrimSpace(set) == "" || NeedsNodeset(set) {
					return nil
				}
				_, err := Expand(context.Background(), nil, set)
				return err
			},
		},
	}
}

// AskNodes puts such a screen until its answer can be expanded. A group's members are known only once ClusterShell has been asked.
func AskNodes(ctx context.Context, front step.Front, screen step.Screen) ([]string, error) {
	for {
		answer, err := front.Ask(ctx, screen)
		if err != nil || strings.TrimSpace(step.First(answer)) == "" {
			return nil, err
		}
		nodes, mistake := Expand(ctx, host.Local(), step.First(answer))
		if mistake == nil {
			return nodes, nil
		}
		screen.Mark, screen.Lead, screen.Question.Default = step.Bad, text.Sentence(mistake.Error()), answer
	}
}
