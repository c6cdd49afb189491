package catalog

import (
	"cmp"
	"context"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// Open takes the machine's lock, for an executor that lets the steps vet whatever it takes back.
func (c *Catalog) Open(machine *host.Machine, run string) (*change.Executor, error) {
	executor, err := change.OpenRun(machine, cmp.Or(run, change.NewRun()))
	if err != nil {
		return nil, err
	}
	executor.Vet = func(ctx context.Context, inverse change.Action, all []change.Action) ([]change.Action, error) {
		fitted := []change.Action{inverse}
		for _, s := range c.Steps {
			if s.VetUndo == nil {
				continue
			}
			var next []change.Action
			for _, action := range fitted {
				inItsPlace, err := s.VetUndo(ctx, host.Confine(machine.View, s.Queries, nil), action, all)
				if err != nil {
					return nil, err
				}
				next = append(next, inItsPlace...)
			}
			fitted = next
		}
		return fitted, nil
	}
	return executor, nil
}
