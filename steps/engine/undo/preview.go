package undo

import (
	"context"

	"rdma-setup/internal/change"
)

// Preview shows what undoing some runs would do, or all if none is named. The first change carries the risks.
func Preview(ctx context.Context, options Options, runs []string) ([]change.Preview, error) {
	if !change.HasJournal(options.Machine.View) {
		return nil, nil
	}
	executor, err := options.Steps.Open(options.Machine, "")
	if err != nil {
		return nil, err
	}
	var actions []change.Action
	if runs == nil || len(runs) > 0 {
		actions, _ = executor.UndoPlan(ctx, options.selection(runs))
	}
	previews := change.Previews(ctx, options.Machine.View, actions)
	if len(previews) > 0 {
		previews[0].Risks = append(previews[0].Risks, options.openRisks(actions)...)
	}
	return previews, executor.Close()
}
