package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"rdma-setup/hw/fabric/cabling"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// renumber gives the rails new addresses in an order that loses no data. First the nodes let go of what they reach by the old ones.
// Then the addresses change. Then the optional steps follow, on the nodes that offer something before the rest.
// If that stops halfway, the steps follow the addresses as they then are.
func (r *rollout) renumber(ctx context.Context, names []string, network work) error {
	nodes, err := r.Status(ctx, "")
	if err != nil {
		return err
	}
	if err := r.checkRenumbering(nodes); err != nil {
		return err
	}
	accepted := r.Accept
	defer func() { r.Accept = accepted }()
	if err := r.acceptRenumbering(ctx, nodes); err != nil {
		return err
	}
	err = r.carryOwn(ctx, walk.TakeBack, r.renumbered(nodes, r.cables.Moves()))
	if err == nil {
		err = r.carry(ctx, names, network)
	}
	made, lookErr := r.movesMade(ctx)
	if lookErr != nil {
		return lookErr
	}
	maps.Copy(orEmpty(r.Answers), answers.Renumbered(r.Answers, spellMoves(made)))
	maps.Copy(orEmpty(r.shared), answers.Renumbered(r.shared, spellMoves(made)))
	if r.guide != nil && err == nil {
		clear(r.guide.aside.summaries) // what was taken back is about to return
	}
	return cmp.Or(r.follow(ctx, nodes, made), err)
}

// checkRenumbering refuses where some user of an old address would not be made to let go of it first.
func (r *rollout) checkRenumbering(nodes []NodeStatus) error {
	memory, err := r.recall()
	if err != nil {
		return err
	}
	present := r.toChange(r.reachable(r.Nodes))
	absent := slices.DeleteFunc(memory.With(r.Nodes), func(name string) bool { return slices.Contains(present, name) })
	moves := spellMoves(r.cables.Moves())
	hasMoved := func(value string) bool { return len(answers.Renumbered(step.Answers{"": {value}}, moves)) > 0 }
	for _, node := range nodes {
		for _, item := range node.Items {
			switch {
			case item.Part.Key == "":
			case len(absent) > 0 && slices.ContainsFunc(item.Offers, hasMoved):
				return fmt.Errorf("%s may be using %s of %s, and is not part of this run, so no address was changed; "+
					"include it, or take it out with \"rdma-setup cluster remove\"", fold(absent), item.Part.Title, node.Node)
			case hasMoved(item.Uses) && !hasMoved(item.Part.Value):
				return fmt.Errorf("on %s, %s goes by a name, which would not follow, so no address was changed; "+
					"remove it first, and attach it again afterwards", node.Node, item.Part.Title)
			}
		}
	}
	return nil
}

// acceptRenumbering asks once, before anything changes, about each risk of taking from a node what it uses on another.
func (r *rollout) acceptRenumbering(ctx context.Context, nodes []NodeStatus) error {
	var users grouping[step.Item]
	for _, node := range nodes {
		for _, item := range node.Items {
			if item.Part.Key != "" && (item.Uses != "" || item.Offers != nil) {
				users.add(item.Step, node.Node, item)
			}
		}
	}
	for _, same := range users.groups {
		s := r.Steps.Steps[r.Steps.Index(same.first.Step)]
		risk := catalog.WithdrawalRisk(s)
		risk.Warning = s.Title + " goes by the fabric's addresses. What rdma-setup has attached is detached first, which stops if it is " +
			"in use, and comes back at the new ones. What you have attached yourself is not, and may be cut off."
		if err := r.acceptRisk(ctx, risk, fold(same.nodes)); err != nil {
			return err
		}
	}
	return nil
}

func spellMoves(moves []cabling.Move) map[string]string {
	spelt := map[string]string{}
	for _, move := range moves {
		spelt[move.From.Addr().String()], spelt[move.From.Masked().String()] = move.To.Addr().String(), move.To.Masked().String()
	}
	return spelt
}

// renumbered gives the nodes whose answers name any of the old addresses those answers with the new ones.
func (r *rollout) renumbered(nodes []NodeStatus, moves []cabling.Move) map[string]step.Answers {
	own := map[string]step.Answers{}
	for _, node := range nodes {
		moved := answers.Renumbered(answers.Chosen(r.Steps, node.Answers), spellMoves(moves))
		maps.DeleteFunc(moved, func(key string, _ []string) bool { return catalog.StepOf(key) == cabledStep(r.Steps) })
		if len(moved) > 0 {
			own[node.Node] = moved
		}
	}
	return own
}

// movesMade asks the nodes, since one may have failed, or the admin may have skipped the change.
func (r *rollout) movesMade(ctx context.Context) ([]cabling.Move, error) {
	described, err := r.describePorts(ctx, r.Nodes)
	return slices.DeleteFunc(r.cables.Moves(), func(move cabling.Move) bool {
		return !slices.Contains(described[move.End.Node].InUse, move.To) &&
			!slices.ContainsFunc(described[move.End.Node].Ports, func(port cabling.Port) bool { return port.Address == move.To })
	}), err
}

func (r *rollout) follow(ctx context.Context, nodes []NodeStatus, made []cabling.Move) error {
	planned, moved := r.renumbered(nodes, r.cables.Moves()), r.renumbered(nodes, made)
	offering, all := map[string]step.Answers{}, map[string]step.Answers{}
	for _, node := range nodes {
		own := step.Answers{}
		for key := range planned[node.Node] {
			own[key] = node.Answers[key]
		}
		maps.Copy(own, moved[node.Node])
		if len(own)+len(node.Answers[step.OptionalKey]) > 0 {
			all[node.Node] = own
		}
		if slices.ContainsFunc(node.Items, func(item step.Item) bool { return item.Offers != nil && item.Part.Key != "" }) {
			offering[node.Node] = r.withoutMovedUses(node, own, made)
		}
	}
	if err := r.carryOwn(ctx, walk.Follow, offering); err != nil {
		return err
	}
	return r.carryOwn(ctx, walk.Follow, all)
}

// withoutMovedUses keeps a node that serves from attaching to another which has not followed yet.
func (r *rollout) withoutMovedUses(node NodeStatus, own step.Answers, made []cabling.Move) step.Answers {
	own = maps.Clone(own)
	for _, item := range node.Items {
		part := item.Part
		if moved := answers.Renumbered(step.Answers{part.Key: {part.Value}}, spellMoves(made)); item.Uses != "" && len(moved) > 0 {
			part.Value = moved[part.Key][0]
			own[part.Key] = answers.Without(r.Steps, own, part)
		}
	}
	return own
}
