package cli

import (
	"context"

	"github.com/spf13/cobra"

	"rdma-setup/assets"
	"rdma-setup/internal/engine/walk"
	"rdma-setup/internal/system/host"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

func (a *app) tourCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tour",
		Short: "See the wizard on a sample machine; changes nothing",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.tour(command.Context()) },
	}
	a.plainFlag(command)
	return command
}

func (a *app) tour(ctx context.Context) error {
	show := func(ctx context.Context, front step.Front) error {
		sample := host.FromListing(assets.Text("sample/node.txt"))
		_, err := walk.Run(ctx, walk.Options{Steps: a.steps, View: sample, Sample: true, Front: front, Attended: a.canAsk()})
		return err
	}
	if !a.canAsk() {
		return show(ctx, ui.Unattended(a.stdout, a.stdout))
	}
	return a.attend(ctx, "", show)
}
