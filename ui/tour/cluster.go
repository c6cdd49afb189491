package tour

import (
	"context"
	"errors"
	"strings"

	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui/cluster"
)

// The sample cluster is two of the usual machine.
const firstNode, secondNode = "node01", "node02"

// Walk takes the machine of a listing through the wizard. The usual one is offered a second node.
func Walk(ctx context.Context, options walk.Options, listing string) error {
	first := Simulate(listing)
	options.View, options.Sample, options.Pretend = first.View(), true, first.Pretend
	if listing != Node() {
		_, err := walk.Run(ctx, options)
		return err
	}
	frame := step.NewFrame(options.View)
	frame.Banner = "sample machine"
	screen := cluster.NodesScreen(frame, firstNode, []string{secondNode})
	screen.Question.Check = func(set string) error {
		if set != "" && set != secondNode {
			return errors.New("the tour has only " + secondNode)
		}
		return nil
	}
	others, err := options.Front.Ask(ctx, screen)
	if err == nil && step.First(others) == "" {
		_, err = walk.Run(ctx, options)
	} else if err == nil {
		err = walkBoth(ctx, options, first)
	}
	return err
}

func walkBoth(ctx context.Context, options walk.Options, first *Simulation) error {
	first.neighbour = Simulate(strings.NewReplacer("hostname: "+firstNode, "hostname: "+secondNode, "1000:0001", "1000:0002").Replace(Node()))
	fleet := &cluster.Fleet{Steps: options.Steps, Nodes: []string{firstNode, secondNode}, Front: options.Front}
	fleet.Agents = map[string]*cluster.Agent{
		firstNode:  {Steps: options.Steps, Sample: first},
		secondNode: {Steps: options.Steps, Sample: first.neighbour},
	}
	defer fleet.Close()
	_, err := fleet.Wizard(ctx, options)
	return err
}
