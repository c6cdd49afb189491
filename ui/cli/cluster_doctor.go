package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
)

type clusterDoctorOptions struct {
	flags fleetFlags
	exam  examFlags
	root  string
}

func (a *app) clusterDoctorCommand() *cobra.Command {
	var options clusterDoctorOptions
	command := &cobra.Command{
		Use:   "doctor --nodes SET",
		Short: "Say what is wrong on which nodes, and which differ from the rest",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runClusterDoctor(command.Context(), options) },
	}
	a.fleetFlags(command, &options.flags)
	options.exam.addTo(command)
	command.Flags().StringVar(&options.root, "root", "", "have each node read `DIR`, or a snapshot, as if it were /")
	return command
}

func (a *app) runClusterDoctor(ctx context.Context, given clusterDoctorOptions) error {
	stated, err := given.exam.stated(a.steps)
	if err != nil {
		return err
	}
	var found cluster.Examination
	fleet, err := a.withFleet(ctx, given.flags, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
		found, err = fleet.Doctor(ctx, given.root, stated)
		return err
	})
	if err != nil {
		return err
	}
	return a.printClusterFindings(found, given.exam, len(fleet.Nodes))
}

func (a *app) printClusterFindings(found cluster.Examination, exam examFlags, nodes int) error {
	var status error
	var labelled []check.Finding
	findings, coverage := found.Findings, check.Result{Unexamined: found.Unexamined}
	closing := allClear(coverage, " on "+text.Count(nodes, "node"), "Only \"rdma-setup cluster bench\" proves that RDMA works.")
	for _, finding := range findings {
		if exam.fails(finding.Finding) {
			status = exitWith(exitFailed)
		}
		if finding.Severity != check.Info {
			closing = step.Screen{Lead: "Looked at " + text.Count(nodes, "node") +
				". Where several share a finding, its details are those of the first."}
		}
		finding.Observed = finding.Nodes + ": " + finding.Observed
		labelled = append(labelled, finding.Finding)
	}
	if a.json {
		return cmp.Or(printJSON(a.stdout, fields{"findings": list(findings), "unexamined": list(found.Unexamined),
			"history": found.Histories}), status)
	}
	a.printEach(labelled)
	const mostHistories = 3
	for i, node := range slices.Sorted(maps.Keys(found.Histories)) {
		if i == mostHistories {
			closing.Notes = append(closing.Notes, "\"rdma-setup doctor\" on any other node with a finding says what has changed there.")
			break
		}
		ui.Print(a.stdout, found.Histories[node].Report(node).Screen(step.Frame{}, step.Findings))
	}
	if gaps := coverage.Gaps(); gaps != "" {
		closing.Notes = append(closing.Notes, gaps)
	}
	ui.Print(a.stdout, closing)
	return status
}
