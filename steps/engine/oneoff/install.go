package oneoff

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// Package is a package that a command needs beside set-up.
type Package struct {
	Name string
	// Why is shown above the changes.
	Why string
	// Step is the name under which the journal lists the install.
	Step string
}

// Install shows and installs a package. It fails with step.ErrQuit if the admin declines.
func Install(ctx context.Context, machine *host.Machine, front step.Front, wanted Package) (err error) {
	executor, err := change.Open(machine)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	frame := step.NewFrame(machine.View)
	for {
		actions, err := change.Supply{Refresh: executor.Refresh}.Ensure(ctx, machine.View, []string{wanted.Name})
		if err != nil || len(actions) == 0 {
			return err
		}
		if slices.ContainsFunc(actions, func(a change.Action) bool { return len(a.Risks) > 0 }) {
			return errors.New("installing " + wanted.Name + " would remove packages or bring a kernel, so install it by hand")
		}
		// The review before the refresh has shown the install too.
		if !executor.Refresh.Done {
			review := step.Screen{Frame: frame, Lead: wanted.Why, Changes: change.Previews(ctx, machine.View, actions)}
			if err := screens.ApplyOrQuit(ctx, front, review); err != nil {
				return err
			}
		}
		batch := change.InStep(wanted.Step, change.UpToReplan(actions))
		err = executor.Apply(ctx, batch, screens.Progress(front, step.Screen{Frame: frame}))
		if err != nil || len(batch) == len(actions) {
			return err
		}
	}
}
