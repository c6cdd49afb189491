package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
	"rdma-setup/ui/cluster"
)

type clusterBenchOptions struct {
	flags           fleetFlags
	planOnly, quick bool
	csv, device     string
	gpu             *int
}

func (a *app) clusterBenchCommand() *cobra.Command {
	var options clusterBenchOptions
	command := &cobra.Command{
		Use:   "bench --nodes SET",
		Short: "Measure every pair of nodes, and name the node that is slow",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runClusterBench(command.Context(), options) },
	}
	a.fleetFlags(command, &options.flags)
	command.Flags().BoolVar(&options.planOnly, "plan", false, "print the rounds, and contact no node")
	command.Flags().BoolVar(&options.quick, "quick", false, "measure a few rounds of pairs, not all")
	command.Flags().StringVar(&options.device, "device", "", "measure only the RDMA device of this `NAME` on each node, not every rail")
	gpuFlag(command.Flags(), &options.gpu)
	command.Flags().StringVar(&options.csv, "csv", "", "also save the results in this new `FILE`")
	return command
}

func (a *app) runClusterBench(ctx context.Context, given clusterBenchOptions) error {
	if given.planOnly {
		return a.printRounds(ctx, given.flags.nodes, given.quick)
	}
	return a.clusterBench(ctx, given.flags, cluster.BenchOptions{Quick: given.quick, Device: given.device, GPU: given.gpu}, given.csv)
}

func (a *app) printRounds(ctx context.Context, set string, quick bool) error {
	nodes, err := expandNodes(ctx, set)
	if err != nil {
		return err
	}
	rounds := cluster.Rounds(nodes, quick)
	if a.json {
		return printJSON(a.stdout, fields{"rounds": rounds})
	}
	out := bufio.NewWriter(a.stdout)
	for i, round := range rounds {
		_, _ = fmt.Fprintf(out, "round %d:", i+1) // Flush reports a failure
		for _, pair := range round {
			_, _ = fmt.Fprint(out, " ", pair[0], ",", pair[1])
		}
		_, _ = fmt.Fprintln(out)
	}
	if len(rounds) == 0 {
		_, _ = fmt.Fprintln(out, "One node makes no pair.")
	}
	return out.Flush()
}

func (a *app) clusterBench(ctx context.Context, flags fleetFlags, options cluster.BenchOptions, csv string) error {
	// Better to hear of that before the measuring than after.
	if err := host.CheckOutput(csv); csv != "" && err != nil {
		return usagef("--csv: %w", err)
	}
	matrix := cluster.Matrix{}
	fleet, err := a.withFleet(ctx, flags, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
		var summary step.Screen
		matrix, summary, err = fleet.Bench(ctx, options)
		if csv != "" && len(matrix) > 0 {
			err = cmp.Or(err, host.SaveOutput(csv, matrix.CSV()))
		}
		summary.Last = true
		if err == nil {
			_, err = fleet.Front.Ask(ctx, summary)
		}
		return err
	})
	if err != nil {
		return err
	}
	status := fleetStatus(fleet, matrix)
	if len(matrix) == 0 {
		status = exitWith(exitFailed)
	}
	if a.json {
		return cmp.Or(printJSON(a.stdout, pairFields(fleet, matrix)), status)
	}
	return status
}
