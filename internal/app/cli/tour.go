package cli

import (
	"context"

	"github.com/spf13/cobra"

	"rdma-setup/steps"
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
	walk := func(ctx context.Context, front steps.Front) error {
		_, err := steps.Tour(ctx, front, a.canAsk())
		return err
	}
	if !a.canAsk() {
		return walk(ctx, ui.Unattended(a.stdout, a.stdout))
	}
	return a.attend(ctx, "", walk)
}
