package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui/cluster"
)

// chooseNodes asks which nodes the wizard is for. It returns none where the run is about this one, whatever cluster it is in.
func chooseNodes(ctx context.Context, options *walk.Options) ([]string, error) {
	if options.Machine == nil || options.Repair || options.ResumeAt != "" {
		return nil, nil
	}
	memory, err := cluster.Recall(options.Machine)
	if err != nil {
		return nil, err
	}
	remembered, err := state.Load(options.View)
	if err != nil {
		return nil, err
	}
	peer := cmp.Or(options.Steps.AnswerWith(step.PeerName, options.Answers), options.Steps.AnswerWith(step.PeerName, remembered.Answers))
	known := memory.With(strings.Fields(peer))
	isAlone := len(known) == 0 && (len(options.Only) > 0 || remembered.Unfinished != "")
	if due, err := walk.RepairIsDue(*options); due || isAlone || err != nil {
		return nil, err
	}
	if cluster.IsSetUp(options.Machine) && len(options.Only)+len(options.Skip)+len(options.Answers) == 0 {
		i := slices.IndexFunc(memory.Nodes, func(node string) bool { return cluster.IsHere(options.View, node) })
		return cluster.Memory{Nodes: memory.Nodes[i : i+1]}.With(memory.Nodes), nil
	}
	nodes, err := askNodes(ctx, options.Front, options.View, known)
	if len(nodes) == 1 && len(known) > 0 && len(options.Only) == 0 {
		// Doctor must not go on expecting the others.
		alone := options.Steps.AnswerFor(step.FoundNeighbours)
		maps.Copy(alone, options.Answers)
		maps.Copy(alone, options.Steps.AnswerFor(step.PeerName, ""))
		options.Answers = alone
	}
	return nodes, err
}

// askNodes returns this node, and then the others. The known ones are filled in.
func askNodes(ctx context.Context, front step.Front, view *host.View, known []string) (nodes []string, err error) {
	isHere := func(node string) bool { return cluster.IsHere(view, node) }
	here, _, _ := strings.Cut(view.Hostname(), ".")
	if i := slices.IndexFunc(known, isHere); i >= 0 {
		here = known[i]
	}
	screen := cluster.NodesScreen(step.NewFrame(view), here, slices.DeleteFunc(slices.Clone(known), isHere))
	if !host.Local().Privileged() {
		screen.Notes = append(screen.Notes, "With other nodes, the wizard goes on through sudo.")
	}
	nodes, err = cluster.AskNodes(ctx, front, screen)
	// Nodes keep the order in which they joined, since their addresses follow from it.
	others := slices.DeleteFunc(cluster.Memory{Nodes: known}.With(nodes), func(node string) bool {
		return isHere(node) || !slices.Contains(nodes, node)
	})
	return append([]string{here}, others...), err
}

// walkNodes takes one node through the steps by itself, and several together.
func (a *app) walkNodes(ctx context.Context, options walk.Options, nodes []string) (walk.Outcome, error) {
	switch {
	case len(nodes) < 2:
		return walk.Run(ctx, options)
	case !options.Machine.Privileged():
		return walk.Outcome{Next: walk.NextSudo, Answers: options.Answers}, nil
	}
	fleet := a.newFleet(nodes, true)
	defer fleet.Close()
	fleet.Front = options.Front
	return fleet.Wizard(ctx, options)
}

// offerSetUp opens the wizard for this node and a peer that has turned out to be bare, if the admin wants that.
func (a *app) offerSetUp(ctx context.Context, peer string, reason error) error {
	var answer []string
	screen := step.Screen{Frame: step.NewFrame(a.localView()), Kind: step.Choice, Mark: step.Caution, Lead: step.Describe(reason).Lead,
		Notes: []string{"The wizard can set the two nodes up together, and then measures them. It shows each change first."}}
	screen.Question = step.Offer("Set "+peer+" up?",
		step.Option{Value: step.Yes, Label: "Open the wizard", Recommended: true}, step.Option{Value: step.No, Label: "No"})
	err := a.attend(ctx, "", func(ctx context.Context, front step.Front) (err error) {
		answer, err = front.Ask(ctx, screen)
		return err
	})
	if err != nil || step.First(answer) != step.Yes {
		return cmp.Or(ctx.Err(), reason)
	}
	memory, err := cluster.Recall(host.Local())
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(memory.With([]string{peer}), func(node string) bool { return cluster.IsHere(a.localView(), node) })
	here, _, _ := strings.Cut(a.localView().Hostname(), ".")
	return a.wizardOn(ctx, walk.Options{}, append([]string{here}, others...))
}
