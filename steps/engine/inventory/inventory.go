// Package inventory says what is set up on a machine, as each step sees it now.
package inventory

import (
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// Inventory is one machine's.
type Inventory struct {
	Ports []fabric.PortStatus
	Items []step.Item
	// Answers are its saved ones.
	Answers step.Answers
}

// Take reads a machine, and loads no fabric for that. An optional step that does not describe itself is listed by its purpose.
func Take(ctx context.Context, steps *catalog.Catalog, view *host.View) Inventory {
	remembered, _ := state.Load(view) // without it, the machine's own files must do
	survey := walk.Amend(steps, hw.NewSurvey(view), remembered)
	inventory := Inventory{Ports: fabric.Overview(survey), Answers: remembered.Answers}
	for _, s := range steps.Steps {
		var items []step.Item
		if s.Status != nil {
			items = s.Status(ctx, &step.Look{View: host.Confine(view, s.Queries, nil), Survey: func() *hw.Survey { return survey },
				Answers: remembered.Answers, Records: remembered.Records})
		} else if slices.Contains(remembered.Answers[step.OptionalKey], s.Name) {
			items = []step.Item{{Kind: s.Title, What: "chosen, to " + s.Purpose}}
		}
		for _, item := range items {
			item.Step = s.Name
			inventory.Items = append(inventory.Items, item)
		}
	}
	slices.SortStableFunc(inventory.Items, func(a, b step.Item) int { return Order(steps, a, b) })
	return inventory
}

// Order puts items in the order of their steps, with the measurements last.
func Order(steps *catalog.Catalog, a, b step.Item) int {
	place := func(item step.Item) int {
		if slices.Contains(steps.Measuring(), item.Step) {
			return len(steps.Steps)
		}
		return steps.Index(item.Step)
	}
	return place(a) - place(b)
}
