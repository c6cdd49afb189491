package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
	"rdma-setup/ui/cluster"
)

func (a *app) clusterUndoCommand() *cobra.Command {
	var flags rolloutFlags
	risks := catalog.RiskNames(a.steps.UndoRisks())
	command := &cobra.Command{
		Use:   "undo --nodes SET",
		Short: "Take back every change on the nodes, and leave nothing of rdma-setup there",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := checkNames("risk", flags.Accept, risks); err != nil {
				return err
			}
			if !flags.yes && !flags.PlanOnly && (a.json || !a.canAsk()) {
				return usagef("nobody can be asked here, so give --plan to preview, or --yes to take the changes back")
			}
			return a.clusterUndo(command.Context(), flags)
		},
	}
	a.fleetFlags(command, &flags.fleetFlags)
	set := command.Flags()
	// Which nodes lose their RDMA should never be a matter of default.
	set.Lookup("nodes").Usage = "the `SET` of nodes, such as node[01-08]"
	_ = command.MarkFlagRequired("nodes") // it fails only for a flag that does not exist
	set.BoolVar(&flags.PlanOnly, "plan", false, "only show what each node would take back")
	set.BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	set.StringSliceVar(&flags.Accept, "accept", nil, "accept this `RISK`: "+strings.Join(risks, ", "))
	set.BoolVar(&flags.passwordStdin, "password-stdin", false, "read the password for sudo on the nodes from stdin")
	return command
}

func (a *app) clusterUndo(ctx context.Context, flags rolloutFlags) error {
	var applied cluster.Applied
	fleet, err := a.withFleet(ctx, flags.fleetFlags, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
		var summary step.Screen
		if applied, summary, err = fleet.Undo(ctx, flags.Rollout, nil); err == nil && !flags.PlanOnly {
			summary.Last = true
			_, err = fleet.Front.Ask(ctx, summary)
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.reportRollout(fleet, applied, nil, fields{})
}

// peersOf finds the runs on other nodes that belong to those of this node's runs that have been undone. All are newest first.
func peersOf(peers []cluster.PeerRun, before, after []change.PastRun) map[string][]string {
	runs := map[string][]string{}
	for _, peer := range peers {
		i := slices.IndexFunc(before, func(run change.PastRun) bool { return !run.Time.After(peer.Time) })
		stands := i >= 0 && slices.ContainsFunc(after, func(run change.PastRun) bool { return run.ID == before[i].ID })
		if !stands && (i >= 0 || len(after) == 0) {
			runs[peer.Node] = append(runs[peer.Node], peer.Run)
		}
	}
	return runs
}

// restorePeers offers to take back what this node's wizard has done on others.
func (a *app) restorePeers(ctx context.Context, runs map[string][]string, attended bool) (err error) {
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		fleet := &cluster.Fleet{Steps: a.steps, Machine: host.Local(), Attended: attended}
		if isTerminal(a.stdin) && (!attended || a.lineByLine()) {
			fleet.Password = a.readPassword
		}
		err = errors.Join(err, a.withFront(ctx, attended, "--yes", func(ctx context.Context, front step.Front) error {
			fleet.Front = front
			_, summary, err := fleet.UndoPeer(ctx, name, runs[name])
			summary.Last = true
			if err == nil {
				_, err = front.Ask(ctx, summary)
			}
			if errors.Is(err, step.ErrQuit) {
				err = nil
			}
			return cmp.Or(err, fleetStatus(fleet, nil))
		}))
	}
	return err
}

func peerNote(runs map[string][]string) string {
	return "The wizard also set up " + text.List(slices.Sorted(maps.Keys(runs)), "and") +
		". To take that back too, run: rdma-setup undo --peers"
}
