package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/tour"
)

type tourOptions struct {
	gpus, blade, dashboard bool
}

func (a *app) tourCommand() *cobra.Command {
	var options tourOptions
	command := &cobra.Command{
		Use:   "tour",
		Short: "See the wizard on a sample machine; changes nothing",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runTour(command.Context(), options) },
	}
	command.Flags().BoolVar(&options.gpus, "gpus", false, "show a node with eight GPUs and eight RoCE rails")
	command.Flags().BoolVar(&options.dashboard, "watch", false, "show the dashboard, with recorded traffic")
	command.Flags().BoolVar(&options.blade, "blade", false, "show a blade with a ConnectX-2, whose kernel lacks InfiniBand")
	command.MarkFlagsMutuallyExclusive("blade", "gpus")
	command.MarkFlagsMutuallyExclusive("blade", "watch")
	a.plainFlag(command)
	return command
}

func (a *app) runTour(ctx context.Context, given tourOptions) error {
	listing := ""
	if given.gpus {
		listing = tour.GPUNode()
	} else if given.blade {
		listing = tour.Blade()
	}
	if given.dashboard {
		return a.tourDashboard(ctx, cmp.Or(listing, tour.Node()))
	}
	return a.tour(ctx, listing)
}

// tour walks the machine of a listing. With none, it offers a choice.
func (a *app) tour(ctx context.Context, listing string) error {
	show := func(ctx context.Context, front step.Front) (err error) {
		if listing == "" && a.canAsk() {
			listing, err = tour.Choose(ctx, front)
		}
		if err == nil {
			err = tour.Walk(ctx, walk.Options{Steps: a.steps, Front: front, Attended: a.canAsk()}, cmp.Or(listing, tour.Node()))
		}
		if errors.Is(err, step.ErrQuit) {
			return nil
		}
		return err
	}
	if !a.canAsk() {
		return show(ctx, ui.Unattended(a.stdout, a.stdout))
	}
	return a.attend(ctx, "", show)
}

func (a *app) tourDashboard(ctx context.Context, listing string) error {
	if !a.fillsScreen() {
		return usagef("the dashboard needs a terminal")
	}
	board, sample, err := tour.Simulate(listing).Dashboard(ctx, a.steps)
	if err != nil {
		return err
	}
	return a.showDashboard(ctx, board, sample)
}
