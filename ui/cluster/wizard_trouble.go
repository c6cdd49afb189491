package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rdma-setup/steps/step"
)

// The answers to the guide's own screens.
const (
	answerRetry = "retry"
	answerGoOn  = "go-on"
	answerQuit  = "quit"
)

var (
	retryOption = step.Option{Value: answerRetry, Label: "Try again"}
	quitOption  = step.Option{Value: answerQuit, Label: "Quit"}
)

// askAboutLosses names those of some nodes that have dropped out, and reports whether they are to be tried again.
func (g *guide) askAboutLosses(ctx context.Context, nodes []string) (again bool, err error) {
	lost := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return g.trouble(node) == "" })
	if len(lost) == 0 {
		return false, nil
	}
	screen := step.Screen{Mark: step.Bad, Lead: "Set-up cannot go on with " + fold(lost) + ".", Facts: g.troubleFacts()}
	options := []step.Option{retryOption, quitOption}
	if !slices.Contains(lost, g.Nodes[0]) {
		options = slices.Insert(options, 1, step.Option{Value: answerGoOn, Label: "Go on without", Hint: "a later run can add what is missing"})
	}
	screen.Question = step.Offer("What now?", options...)
	answer, err := g.Front.Ask(ctx, g.screen(step.Choice, screen))
	g.outcome.Failure = errors.New(screen.Lead)
	switch step.First(answer) {
	case answerRetry:
		g.outcome.Failure = nil
		g.forgive(lost)
		return true, nil
	case answerGoOn:
		return false, nil
	}
	return false, cmp.Or(err, step.ErrQuit)
}

// recoverFrom offers the next move after a failure of the leader's own, such as a range that is too small.
func (g *guide) recoverFrom(ctx context.Context, failure error) error {
	if ctx.Err() != nil || errors.Is(failure, step.ErrQuit) || errors.Is(failure, step.ErrBack) || errors.Is(failure, errStopped) {
		return failure
	}
	screen := step.Describe(failure).Screen(g.frame, step.Choice)
	screen.Question = step.Offer("What now?", retryOption,
		step.Option{Value: answerGoOn, Label: "Skip this step", Hint: "later steps may not work"}, quitOption)
	answer, err := g.ask(ctx, screen)
	if step.First(answer) == answerRetry {
		return nil
	}
	g.outcome.Failure = failure
	if step.First(answer) != answerGoOn {
		return cmp.Or(err, step.ErrQuit)
	}
	here := &g.stops[g.at]
	here.mark, here.summaries[g.Nodes[0]] = step.Bad, []step.Fact{step.NewFact(step.Bad, here.Title, screen.Lead)}
	g.at++
	return nil
}

// askReboot returns nil once the other nodes are back, so that the step is tried again. Rebooting is always the admin's choice.
func (g *guide) askReboot(ctx context.Context) error {
	nodes := g.Reboot
	g.Reboot, g.outcome.Reboot = nil, true
	screen := step.Screen{Kind: step.Choice, Mark: step.Caution, Last: true,
		Lead:  "Set-up can go on only after a reboot of " + fold(nodes) + ".",
		Notes: []string{g.waiting[nodes[0]], "Afterwards, run rdma-setup here again. It remembers the nodes, and passes over what is done."}}
	screen.Question = step.Offer("A reboot stops everything that runs there.",
		step.Option{Value: step.No, Label: "I will see to that", Recommended: true},
		step.Option{Value: step.Yes, Label: "Reboot now"})
	if answer, err := g.ask(ctx, screen); step.First(answer) != step.Yes {
		return cmp.Or(err, step.ErrQuit)
	}
	others := slices.DeleteFunc(slices.Clone(nodes), g.leadsFrom)
	if len(others) == len(nodes) {
		g.outcome.Reboot = false
		return g.reboot(ctx, others)
	}
	// This node goes last, and the others come back beside it.
	err := g.remember(ctx)
	for _, batch := range [][]string{others, g.Nodes[:1]} {
		if err == nil {
			_, err = g.call(ctx, call{request: request{Task: taskReboot}, nodes: batch, as: asRoot, doing: "Rebooting " + fold(batch)})
		}
	}
	return cmp.Or(err, step.ErrQuit)
}
