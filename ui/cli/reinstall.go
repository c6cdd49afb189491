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

func (a *app) reinstallCommand() *cobra.Command {
	var (
		flags                        walkFlags
		checking, brief, yes, oldOne bool
	)
	command := &cobra.Command{
		Use:   "reinstall",
		Short: "Bring RDMA back after a kernel upgrade, or prepare the next kernel",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options, err := a.walkOptions(flags)
			options.Repair, options.FallBack = true, oldOne
			switch {
			case err != nil:
				return err
			case checking && (yes || oldOne):
				return usagef("--check changes nothing, so it cannot go with --yes or --old-kernel")
			case checking:
				return a.checkKernels(command.Context(), options.View, brief)
			case yes:
				return a.applyUnattended(command.Context(), options)
			case a.json:
				return a.preview(command.Context(), options)
			}
			return a.wizard(command.Context(), options)
		},
	}
	command.Flags().BoolVar(&checking, "check", false, "only say whether the running and the next kernel have RDMA")
	command.Flags().BoolVar(&brief, "brief", false, "with --check, print only a warning, if there is one")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "repair with no questions")
	command.Flags().BoolVar(&oldOne, "old-kernel", false, "in place of a repair, make the kernel that worked the default")
	a.walkFlags(command, &flags)
	a.rootFlag(command)
	a.jsonFlag(command)
	a.plainFlag(command)
	return command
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
