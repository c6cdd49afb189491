package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
	"rdma-setup/ui/cluster"
)

type rolloutFlags struct {
	fleetFlags
	cluster.Rollout
	answers, addresses string
	quick, adds        bool
}

func (a *app) addCommand() *cobra.Command {
	command := a.commandFor(rolloutFlags{adds: true})
	command.Use, command.Short = "add --nodes SET", "Add nodes to the cluster: set up those alone, and measure only their pairs"
	_ = command.MarkFlagRequired("nodes") // it fails only for a flag that does not exist
	return command
}

func (a *app) rolloutCommand(repair bool) *cobra.Command {
	return a.commandFor(rolloutFlags{Rollout: cluster.Rollout{Repair: repair}})
}

func (a *app) commandFor(flags rolloutFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "apply --nodes SET",
		Short: "Set the nodes up as this one was, and measure them against each other",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.rollOut(command.Context(), flags) },
	}
	a.fleetFlags(command, &flags.fleetFlags)
	set := command.Flags()
	if flags.Repair {
		command.Use, command.Short = "reinstall --nodes SET", "Bring RDMA back on the nodes after a kernel upgrade"
	} else {
		answersFlag(command, &flags.answers)
		set.StringVar(&flags.addresses, "addresses", "", "give the nodes addresses that count up from `FIRST`, such as 192.168.100.1/24")
		set.BoolVar(&flags.Standby, "standby", false, "give each subnet manager on these nodes a standby")
	}
	set.BoolVar(&flags.PlanOnly, "plan", false, "only show what each node would change")
	set.BoolVarP(&flags.yes, "yes", "y", false, "make the changes with no questions")
	a.acceptFlag(command, &flags.Accept)
	set.StringSliceVar(&flags.Skip, "skip", nil, "leave out this `STEP`")
	set.IntVar(&flags.RebootBatch, "reboot", 0, "reboot the nodes that need it, `N` at a time")
	set.BoolVar(&flags.quick, "quick", false, "measure a few rounds of pairs, not all")
	set.BoolVar(&flags.passwordStdin, "password-stdin", false, "read the password for sudo on the nodes from stdin")
	return command
}

func (a *app) readRollout(flags *rolloutFlags) (err error) {
	err = errors.Join(checkNames("step", flags.Skip, a.steps.Names()), checkNames("risk", flags.Accept, a.riskNames()))
	switch {
	case err != nil:
		return err
	case !flags.yes && !flags.PlanOnly && (a.json || !a.canAsk()):
		return usagef("nobody can be asked here, so give --plan to preview, or --yes to make the changes")
	case flags.RebootBatch < 0 || slices.Contains(flags.Accept, catalog.RiskReboot):
		return usagef("nodes are rebooted in batches, so give --reboot with the size of one")
	case flags.passwordStdin && (flags.answers == "-" || !flags.yes && !flags.PlanOnly):
		return usagef("--password-stdin needs stdin to itself, so it needs --yes or --plan, and the answers in a file")
	}
	if flags.addresses != "" {
		if flags.FirstAddress, err = fabric.ParseAddress(flags.addresses); err != nil {
			return usagef("--addresses: %w", err)
		}
	}
	if flags.answers != "" {
		flags.Stated = true
		flags.Answers, err = a.readAnswers(flags.answers)
	} else if !flags.Repair {
		flags.Answers, err = answers.Saved(a.steps, host.Local().View)
	}
	return err
}

func (a *app) rollOut(ctx context.Context, flags rolloutFlags) error {
	if err := a.readRollout(&flags); err != nil {
		return err
	}
	memory, err := cluster.Recall(host.Local())
	if err != nil {
		return err
	}
	if flags.adds && len(memory.Nodes) == 0 {
		return usagef("no cluster has been set up from here, so begin with \"rdma-setup cluster apply\"")
	}
	if flags.nodes == "" && len(memory.Nodes) == 0 && a.canAsk() && !a.json && !flags.yes {
		err := a.attend(ctx, "--nodes", func(ctx context.Context, front step.Front) error {
			nodes, err := askNodes(ctx, front, a.localView(), nil)
			flags.nodes = strings.Join(nodes, ",")
			return err
		})
		if errors.Is(err, step.ErrQuit) {
			return nil
		} else if err != nil {
			return err
		}
	}
	var applied cluster.Applied
	matrix := cluster.Matrix{}
	fleet, err := a.withFleet(ctx, flags.fleetFlags, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
		var summary step.Screen
		if flags.adds {
			flags.Newcomers, fleet.Nodes = fleet.Nodes, memory.With(fleet.Nodes)
			flags.FirstAddress = cmp.Or(flags.FirstAddress, memory.FirstAddress)
		}
		applied, summary, err = fleet.Apply(ctx, flags.Rollout)
		if err != nil || flags.PlanOnly {
			return err
		}
		measure := slices.ContainsFunc(a.steps.Measuring(), func(name string) bool { return !slices.Contains(flags.Skip, name) })
		if measure && fleet.Ready(applied) >= 2 {
			set := summary
			if matrix, summary, err = fleet.Bench(ctx, cluster.BenchOptions{Quick: flags.quick, Newcomers: flags.Newcomers}); err != nil {
				return err
			}
			summary = cluster.Together(set, summary)
		}
		summary.Last = true
		_, err = fleet.Front.Ask(ctx, summary)
		return err
	})
	if err != nil {
		return err
	}
	return a.reportRollout(fleet, applied, matrix, pairFields(fleet, matrix))
}

func (a *app) reportRollout(fleet *cluster.Fleet, applied cluster.Applied, matrix cluster.Matrix, result fields) error {
	status, changed := fleetStatus(fleet, matrix), 0
	for _, count := range applied.Changed {
		changed += count
	}
	if len(applied.Reboot) > 0 {
		status = cmp.Or[error](status, exitWith(exitReboot))
	}
	if !a.json {
		return status
	}
	result["plans"], result["changed"] = list(applied.Plans), changed
	result["warnings"] = applied.Warnings
	result["reboot_needed"], result["failed"] = list(applied.Reboot), fleet.Troubles()
	return cmp.Or(printJSON(a.stdout, result), status)
}

func pairFields(fleet *cluster.Fleet, matrix cluster.Matrix) fields {
	return fields{"pairs": matrix, "blamed": matrix.Blames(fleet.Cables), "apart": list(fleet.Apart), "failed": fleet.Troubles()}
}

func fleetStatus(fleet *cluster.Fleet, matrix cluster.Matrix) error {
	if len(fleet.Troubles())+len(matrix.Blames(fleet.Cables)) > 0 {
		return exitWith(exitFailed)
	}
	return nil
}
