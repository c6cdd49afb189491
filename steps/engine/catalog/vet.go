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
	return c.adopt(executor, machine.View), nil
}

// Inspect is Open for a preview, which takes no lock and must run nothing.
func (c *Catalog) Inspect(view *host.View) (*change.Executor, error) {
	executor, err := change.Inspect(view)
	if err != nil {
		return nil, err
	}
	return c.adopt(executor, view), nil
}

func (c *Catalog) adopt(executor *change.Executor, view *host.View) *change.Executor {
	for _, s := range c.Steps {
		if s.Parts.Recognise != nil {
			executor.Attribute(s.Name, s.Parts.Recognise)
		}
	}
	executor.Vet = func(ctx context.Context, inverse change.Action, all []change.Action) ([]change.Action, error) {
		fitted := []change.Action{inverse}
		for _, s := range c.Steps {
			if s.VetUndo == nil {
				continue
			}
			var next []change.Action
			for _, action := range fitted {
				inItsPlace, err := s.VetUndo(ctx, host.Confine(view, s.Queries, nil), action, all)
				if err != nil {
					return nil, err
				}
				next = append(next, inItsPlace...)
			}
			fitted = next
		}
		return fitted, nil
	}
	return executor
}
