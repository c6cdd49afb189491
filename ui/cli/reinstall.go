package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	kernelstep "rdma-setup/steps/kernel"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

type reinstallOptions struct {
	flags                        walkFlags
	checking, brief, yes, oldOne bool
}

func (a *app) reinstallCommand() *cobra.Command {
	var options reinstallOptions
	command := &cobra.Command{
		Use:   "reinstall",
		Short: "Bring RDMA back after a kernel upgrade, or prepare the next kernel",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runReinstall(command.Context(), options) },
	}
	command.Flags().BoolVar(&options.checking, "check", false, "only say whether the running and the next kernel have RDMA")
	command.Flags().BoolVar(&options.brief, "brief", false, "with --check, print only a warning, if there is one")
	command.Flags().BoolVarP(&options.yes, "yes", "y", false, "repair with no questions")
	command.Flags().BoolVar(&options.oldOne, "old-kernel", false, "in place of a repair, make the kernel that worked the default")
	a.walkFlags(command, &options.flags)
	a.rootFlag(command)
	a.jsonFlag(command)
	a.plainFlag(command)
	return command
}

func (a *app) runReinstall(ctx context.Context, given reinstallOptions) error {
	options, err := a.walkOptions(given.flags)
	options.Repair, options.FallBack = true, given.oldOne
	switch {
	case err != nil:
		return err
	case given.checking && (given.yes || given.oldOne):
		return usagef("--check changes nothing, so it cannot go with --yes or --old-kernel")
	case given.checking:
		return a.checkKernels(ctx, options.View, given.brief)
	case given.yes:
		return a.applyUnattended(ctx, options)
	case a.json:
		return a.preview(ctx, options)
	}
	return a.wizard(ctx, options)
}

func (a *app) checkKernels(ctx context.Context, view *host.View, brief bool) error {
	losses := kernelstep.Losses(ctx, hw.NewSurvey(view))
	var status error
	if len(losses) > 0 {
		status = exitWith(exitFailed)
	}
	switch {
	case a.json:
		return cmp.Or(printJSON(a.stdout, fields{"findings": list(losses)}), status)
	case brief && len(losses) > 0:
		_, _ = fmt.Fprintf(a.stdout, "rdma-setup: WARNING: %s\nrdma-setup: To mend it, run: sudo rdma-setup reinstall\n",
			text.Safe(losses[0].Observed))
	case brief:
	case len(losses) > 0:
		a.printEach(losses)
		ui.Print(a.stdout, step.Screen{Notes: []string{"To mend it, run:"}, Commands: []string{"sudo rdma-setup reinstall"}})
	default:
		ui.Print(a.stdout, step.Screen{Mark: step.Good,
			Lead: "Neither the running kernel nor the one that boots next lacks a module that RDMA needs here."})
	}
	return status
}
