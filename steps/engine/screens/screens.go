// Package screens holds the screens that several parts of the engine show: a risk, a review's buttons, and progress.
package screens

import (
	"context"
	"fmt"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

// AskRisk asks on the given screen whether a risk is accepted, with no as the default. The nodes may be empty.
func AskRisk(ctx context.Context, front step.Front, screen step.Screen, risk step.Risk, nodes, refusal string) (bool, error) {
	if nodes != "" {
		nodes = " on " + nodes
	}
	screen.Mark, screen.Lead = step.Caution, "This has a risk"+nodes+", called "+risk.Name+"."
	screen.Notes = []string{risk.Warning}
	screen.Question = step.Offer("Do you accept it?",
		step.Option{Value: step.No, Label: refusal, Hint: "changes nothing", Recommended: true},
		step.Option{Value: step.Yes, Label: "Yes, go ahead"})
	answer, err := front.Ask(ctx, screen)
	return step.First(answer) == step.Yes, err
}

// ApplyOrQuit shows a screen's changes for review. It fails with step.ErrQuit if they are declined.
func ApplyOrQuit(ctx context.Context, front step.Front, screen step.Screen) error {
	const apply = "apply"
	screen.Kind = step.Review
	screen.Question = step.Offer("", step.Option{Value: apply, Label: "Apply"}, step.Option{Value: "quit", Label: "Quit"})
	answer, err := front.Ask(ctx, screen)
	if err == nil && step.First(answer) != apply {
		return step.ErrQuit
	}
	return err
}

// Progress returns a function that shows the executor's news on a screen.
func Progress(front step.Front, screen step.Screen) func(change.Update) {
	screen.Kind = step.Progress
	return func(update change.Update) {
		screen.Work.Doing, screen.Work.Done, screen.Work.Line = update.Doing, update.Done, update.Line
		front.Show(screen)
	}
}

// WhatNext are commands for a closing screen, which work as they stand. The last says what the wizard is good for now.
func WhatNext(wizard string) (lines []string) {
	for _, move := range [][2]string{
		{"doctor", "when something is wrong"}, {"watch", "the traffic, live"}, {"reinstall", "after a kernel upgrade"}, {"", wizard},
	} {
		lines = append(lines, fmt.Sprintf("rdma-setup %-10s # %s", move[0], move[1]))
	}
	return lines
}

// EndTour makes a closing screen that of the tour.
func EndTour(screen *step.Screen) {
	screen.Mark, screen.Lead = step.Neutral, "That was the tour. It was all a sample, and nothing was changed."
	screen.Notes = []string{"Next, see the dashboard, try Soft-RoCE on two throwaway virtual machines, or set up your nodes."}
	screen.Commands = []string{"rdma-setup tour --watch", "rdma-setup practice", "rdma-setup"}
	screen.Explain = assets.Explanation("tour")
}

// AskPassword asks on the given screen. A front that cannot hide what is typed has read, which is otherwise nil, ask in its place.
func AskPassword(ctx context.Context, front step.Front, screen step.Screen, read func(prompt string) (string, error)) (string, error) {
	if read != nil {
		return read(screen.Lead + " Password: ")
	}
	screen.Kind = step.Text
	screen.Question = step.Question{Prompt: "Password:", Secret: true, Check: func(string) error { return nil }}
	answer, err := front.Ask(ctx, screen)
	return step.First(answer), err
}
