package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
)

func (a *app) clusterDoctorCommand() *cobra.Command {
	var flags fleetFlags
	var exam examFlags
	var root string
	command := &cobra.Command{
		Use:   "doctor --nodes SET",
		Short: "Say what is wrong on which nodes, and which differ from the rest",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			stated, err := exam.stated(a.steps)
			if err != nil {
				return err
			}
			var found cluster.Examination
			fleet, err := a.withFleet(command.Context(), flags, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
				found, err = fleet.Doctor(ctx, root, stated)
				return err
			})
			if err != nil {
				return err
			}
			return a.printClusterFindings(found, exam, len(fleet.Nodes))
		},
	}
	a.fleetFlags(command, &flags)
	exam.addTo(command)
	command.Flags().StringVar(&root, "root", "", "have each node read `DIR`, or a snapshot, as if it were /")
	return command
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
		return cmp.Or(printJSON(a.stdout, fields{"findings": list(findings), "unexamined": list(found.Unexamined)}), status)
	}
	a.printEach(labelled)
	if gaps := coverage.Gaps(); gaps != "" {
		closing.Notes = append(closing.Notes, gaps)
	}
	ui.Print(a.stdout, closing)
	return status
}
