package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rdma-setup/internal/system/change"
)

// Install shows and installs a package that a command needs beside set-up. It is journalled under the given step's name.
// Of the setup it uses the machine and the front. It fails with ErrQuit if the admin declines.
func Install(ctx context.Context, setup Setup, step, name, why string) (err error) {
	executor, err := change.Open(setup.Machine)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	frame := frameOf(setup.Machine.View)
	for {
		actions, err := change.Supply{Refresh: executor.Refresh}.Ensure(ctx, setup.Machine.View, []string{name})
		if err != nil || len(actions) == 0 {
			return err
		}
		if slices.ContainsFunc(actions, func(a change.Action) bool { return len(a.Risks) > 0 }) {
			return errors.New("installing " + name + " would remove packages or bring a kernel, so install it by hand")
		}
		// The first review has shown the install too.
		if !executor.Refresh.Done {
			answer, err := setup.Front.Ask(ctx, Screen{Frame: frame, Kind: Review, Lead: why, Changes: change.Previews(ctx, setup.Machine.View, actions),
				Question: Offer("", Option{Value: answerApply, Label: "Apply"}, Option{Value: answerQuit, Label: "Quit"})})
			if err != nil || first(answer) != answerApply {
				return cmp.Or(err, ErrQuit)
			}
		}
		refresh := slices.IndexFunc(actions, isRefresh)
		if refresh >= 0 {
			actions = actions[:refresh+1]
		}
		for i := range actions {
			actions[i].Step = step
		}
		if err := executor.Apply(ctx, actions, progressTo(setup.Front, Screen{Frame: frame, Kind: Progress})); err != nil {
			return err
		}
		if refresh < 0 {
			return nil
		}
	}
}
