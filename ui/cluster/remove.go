package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw/fabric"
	"rdma-setup/steps/engine/access"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// Remove takes nodes out of the cluster, whose members the fleet has. It previews each phase.
func (f *Fleet) Remove(ctx context.Context, options Rollout, leaving []string) (Applied, step.Screen, error) {
	r := f.newRollout(options)
	err := r.connectAsRoot(ctx)
	var nodes []NodeStatus
	if err == nil {
		nodes, err = r.Status(ctx, "")
	}
	if err == nil {
		err = r.remove(ctx, nodes, leaving)
	}
	screen := step.Screen{Mark: step.Good, Lead: "The cluster is now " + fold(r.Nodes) + ", without " + fold(leaving) + "."}
	r.Stopped = errors.Is(err, errStopped) || errors.Is(err, step.ErrQuit)
	if r.Stopped {
		screen, err = step.Screen{Mark: step.Caution, Lead: "The cluster still has " + fold(leaving) + "."}, nil
	}
	screen.Facts, screen.Notes = r.troubleFacts(), r.Warnings[r.Nodes[0]]
	return r.Applied, r.screen(step.Findings, screen), err
}

// remove first has the others let go of the leaving nodes, then takes their set-up back, and then replaces a manager that has gone.
// A node that does not answer is only forgotten.
func (r *rollout) remove(ctx context.Context, nodes []NodeStatus, leaving []string) error {
	isLeaving := func(node string, _ step.Item) bool { return slices.Contains(leaving, node) }
	dependants := slices.DeleteFunc(dependantsOf(nodes, isLeaving), func(d dependant) bool { return slices.Contains(leaving, d.node) })
	memory, err := r.recall()
	if err != nil {
		return err
	}
	// A node that does not answer cannot say that it was a manager, so one is then looked for anyway.
	mayHaveManaged := len(r.reachable(leaving)) < len(leaving) ||
		slices.ContainsFunc(leaving, func(node string) bool { return slices.Contains(memory.Managers, node) })
	if err := r.confirmRemoval(ctx, nodes, leaving, dependants); err != nil {
		return err
	}
	if err := r.carryOwn(ctx, walk.TakeBack, r.withoutNodes(nodes, leaving)); err != nil {
		return err
	}
	if answering := r.reachable(leaving); len(answering) > 0 {
		if _, err := r.undo(ctx, answering, nil); err != nil {
			return err
		}
	}
	if len(r.Reboot) > 0 {
		return fmt.Errorf("%s must be rebooted into the earlier kernel first; then remove it again", fold(r.Reboot))
	}
	r.setNodes(slices.DeleteFunc(slices.Clone(r.Nodes), func(node string) bool { return slices.Contains(leaving, node) }))
	notes, err := access.Revoke(ctx, r.Machine, leaving)
	r.Warnings[r.Nodes[0]] = union(r.Warnings[r.Nodes[0]], notes)
	err = errors.Join(err, r.amend(ctx, func(m *Memory) { m.forget(leaving) }))
	for _, s := range r.Steps.Steps {
		isLost := mayHaveManaged || slices.ContainsFunc(dependants, func(d dependant) bool { return d.Step == s.Name })
		if err == nil && isLost && s.Cluster.Placement != nil && s.Cluster.Placement.Manages {
			err = r.runStage(ctx, stage{steps: []string{s.Name}, placement: s.Cluster.Placement})
		}
	}
	return err
}

// withoutNodes gives the nodes that stay their answers without those that leave.
func (r *rollout) withoutNodes(nodes []NodeStatus, leaving []string) map[string]step.Answers {
	var names []string
	for _, name := range leaving {
		names = append(names, name[strings.Index(name, "@")+1:])
	}
	for _, node := range nodes {
		for _, port := range node.Ports {
			if address, _, _ := strings.Cut(port.Address, "/"); address != "" && slices.Contains(leaving, node.Node) {
				names = append(names, address)
			}
		}
		// The others know the addresses of a node that does not answer.
		for _, key := range r.Steps.KeysWith(step.FoundNeighbours) {
			for _, answer := range node.Answers[key.Name] {
				if neighbour, err := fabric.ParseNeighbour(answer); err == nil && slices.Contains(leaving, neighbour.Node) {
					names = append(names, neighbour.Address.String())
				}
			}
		}
	}
	own := map[string]step.Answers{}
	for _, node := range nodes {
		changed := answers.WithoutNodes(r.Steps, answers.Chosen(r.Steps, node.Answers), names)
		if len(changed) > 0 && !slices.Contains(leaving, node.Node) {
			own[node.Node] = changed
		}
	}
	return own
}

// confirmRemoval says what the others lose. Unattended, that takes the named risk of each loss.
func (r *rollout) confirmRemoval(ctx context.Context, nodes []NodeStatus, leaving []string, dependants []dependant) error {
	screen := step.Screen{Lead: "This takes " + fold(leaving) + " out of the cluster, and takes back all that rdma-setup has changed there.",
		Notes: []string{"You see each change first. Files in a shared folder stay where they are. " +
			"Last, any ssh key that the wizard has put there is taken off."}}
	var losses grouping[step.Item]
	for _, d := range dependants {
		losses.add(d.Kind+d.What, d.node, d.Item)
	}
	for _, same := range losses.groups {
		loss := fold(same.nodes) + " will lose " + same.first.Part.Title + "."
		if same.first.Part.Key == "" {
			loss = "It runs the " + same.first.Uses + " for " + fold(same.nodes) + ". Another node takes that over afterwards."
		}
		screen.Facts = append(screen.Facts, step.NewFact(step.Caution, loss))
	}
	for _, name := range leaving {
		if !slices.ContainsFunc(nodes, func(node NodeStatus) bool { return node.Node == name }) {
			screen.Facts = append(screen.Facts, step.NewFact(step.Caution, name+" does not answer, so it keeps its set-up, and is only forgotten. "+
				"If it ran the subnet manager, another node takes that over."))
		}
	}
	screen.Question = step.Offer("Go on?", step.Option{Value: step.No, Label: "No"}, step.Option{Value: step.Yes, Label: "Yes, remove it"})
	if !r.Attended {
		screen.Question.Default = []string{step.Yes}
	}
	if answer, err := r.Front.Ask(ctx, r.screen(step.Choice, screen)); step.First(answer) != step.Yes {
		return cmp.Or(err, errStopped)
	}
	for _, same := range losses.groups {
		if err := r.acceptRisk(ctx, catalog.WithdrawalRisk(r.Steps.Steps[r.Steps.Index(same.first.Step)]), fold(same.nodes)); err != nil {
			return err
		}
	}
	return nil
}
