// Package oneoff runs changes that belong to a command rather than to a step.
package oneoff

import (
	"context"
	"errors"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// Build runs actions that write only under dir, and so need neither root nor a journal.
// It returns how long the compiler ran.
func Build(ctx context.Context, machine *host.Machine, front step.Front, dir string, actions []change.Action) (time.Duration, error) {
	executor, err := change.OpenScratch(machine, dir)
	if err != nil {
		return 0, err
	}
	executor.Lend = front.Lend
	err = executor.Apply(ctx, actions, screens.Progress(front, step.Screen{Frame: step.NewFrame(machine.View)}))
	return executor.Compiling, errors.Join(err, executor.Close())
}
