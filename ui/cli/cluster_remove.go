package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/ui/cluster"
)

func (a *app) removeCommand() *cobra.Command {
	var flags rolloutFlags
	command := &cobra.Command{
		Use:   "remove --nodes SET",
		Short: "Take nodes out of the cluster, after the others have let go of them",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.removeNodes(command.Context(), flags) },
	}
	a.fleetFlags(command, &flags.fleetFlags)
	set := command.Flags()
	set.Lookup("nodes").Usage = "the `SET` of nodes that are to leave, such as node[07-08]"
	_ = command.MarkFlagRequired("nodes") // it fails only for a flag that does not exist
	set.BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	a.acceptFlag(command, &flags.Accept)
	set.BoolVar(&flags.passwordStdin, "password-stdin", false, "read the password for sudo on the nodes from stdin")
	return command
}

func (a *app) removeNodes(ctx context.Context, flags rolloutFlags) error {
	leaving, err := expandNodes(ctx, flags.nodes)
	if err = cmp.Or(err, checkNames("risk", flags.Accept, a.riskNames())); err != nil {
		return err
	}
	if !flags.yes && (a.json || !a.canAsk()) {
		return usagef("nobody can be asked here, so give --yes to remove the nodes")
	}
	members, err := expandNodes(ctx, "")
	if err != nil {
		return err
	}
	for _, node := range leaving {
		if !slices.Contains(members, node) {
			return usagef("%s is not among this cluster's nodes, which are %s", node, text.Few(members))
		} else if cluster.IsHere(a.localView(), node) {
			return usagef("%s is this node, which keeps the cluster's record; \"rdma-setup cluster undo\" takes it all back", node)
		}
	}
	if len(leaving) >= len(members) {
		return usagef("no node would stay; \"rdma-setup cluster undo\" takes a whole cluster back")
	}
	flags.nodes = ""
	var applied cluster.Applied
	fleet, err := a.withFleet(ctx, flags.fleetFlags, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
		var summary step.Screen
		if applied, summary, err = fleet.Remove(ctx, flags.Rollout, leaving); err == nil {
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
