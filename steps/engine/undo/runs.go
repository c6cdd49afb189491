package undo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

const (
	allRuns = "all"
	lastRun = "last"
)

// ErrNoSuchRun means that undo was asked for a run of which nothing is in place.
var ErrNoSuchRun = errors.New("no run with changes in place has that ID; \"rdma-setup undo --list\" lists them")

// Runs lists the runs whose changes are in place, newest first.
func Runs(steps *catalog.Catalog, machine *host.Machine) ([]change.PastRun, error) {
	if !change.HasJournal(machine.View) {
		return nil, nil
	}
	executor, err := steps.Open(machine, "")
	if err != nil {
		return nil, err
	}
	return executor.Runs(), executor.Close()
}

// chooseRun returns a run's ID, or "" for all.
func (o Options) chooseRun(ctx context.Context, runs []change.PastRun) (run string, err error) {
	run = o.Run
	if run == "" && o.Attended && len(runs) > 1 && len(o.Only) == 0 {
		if run, err = o.askRun(ctx, runs); err != nil {
			return "", err
		}
	}
	switch {
	case run == "" || run == allRuns || run == lastRun && len(runs) == 0:
		return "", nil
	case run == lastRun:
		return runs[0].ID, nil
	case !slices.ContainsFunc(runs, func(past change.PastRun) bool { return past.ID == run }):
		return "", ErrNoSuchRun
	}
	return run, nil
}

func (o Options) askRun(ctx context.Context, runs []change.PastRun) (string, error) {
	options := []step.Option{{Value: allRuns, Label: "Everything"}}
	for _, run := range runs {
		options = append(options, step.Option{
			Value:  run.ID,
			Label:  "The run of " + text.TimeOfDay(run.Time),
			Hint:   text.Count(run.Changes, "change") + ": " + strings.Join(run.Steps, ", "),
			Detail: strings.Join(run.Did, ". ") + ".",
		})
	}
	screen := o.screen(step.Choice, "Changes from "+text.Count(len(runs), "run")+" are in place. "+
		"You will see the details before anything is taken back.")
	screen.Question = step.Offer("What do you want to undo?", options...)
	answer, err := o.Front.Ask(ctx, screen)
	return step.First(answer), err
}

// OnlyHave reports whether some runs have no changes in place but those of the given steps.
func OnlyHave(runs []change.PastRun, steps ...string) bool {
	isOther := func(name string) bool { return !slices.Contains(steps, name) }
	return !slices.ContainsFunc(runs, func(run change.PastRun) bool { return slices.ContainsFunc(run.Steps, isOther) })
}
