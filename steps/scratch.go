package steps

import (
	"context"
	"errors"
	"time"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

// RunScratch runs a build that writes only under dir, and so needs neither root nor a journal.
// It returns how long the compiler ran.
func RunScratch(ctx context.Context, machine *host.Machine, front Front, dir string, actions []change.Action) (time.Duration, error) {
	executor, err := change.OpenScratch(machine, dir)
	if err != nil {
		return 0, err
	}
	executor.Lend = front.Lend
	err = executor.Apply(ctx, actions, progressTo(front, Screen{Frame: frameOf(machine.View), Kind: Progress}))
	return executor.Compiling, errors.Join(err, executor.Close())
}
