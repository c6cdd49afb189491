package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/access"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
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
			if err := cmp.Or(checkNames("risk", flags.Accept, risks), checkNames("step", flags.Only, a.steps.Names())); err != nil {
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
	set.StringSliceVar(&flags.Only, "only", nil, "take back only this `STEP`")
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

// peersOf finds the runs on other nodes that belong to one of this node's runs, which are newest first, or for "" to any.
func peersOf(peers []cluster.PeerRun, runs []change.PastRun, run string) map[string][]string {
	found := map[string][]string{}
	for _, peer := range peers {
		// An earlier release gave the peer's run an ID of its own, so it goes by the time.
		i := slices.IndexFunc(runs, func(own change.PastRun) bool { return !own.Time.After(peer.Time) })
		if run == "" || i >= 0 && runs[i].ID == run {
			found[peer.Node] = append(found[peer.Node], peer.Run)
		}
	}
	return found
}

// restorePeers offers to take back what this node's wizard has done on others, and returns the screen that says how that went.
func (a *app) restorePeers(ctx context.Context, front step.Front, runs map[string][]string, attended bool) (step.Screen, error) {
	fleet := a.newFleet(slices.Sorted(maps.Keys(runs)), attended)
	defer fleet.Close()
	fleet.Front = front
	_, summary, err := fleet.Undo(ctx, cluster.Rollout{}, runs)
	return summary, cmp.Or(err, fleetStatus(fleet, nil))
}

// peersFirst has an undo begin with the other nodes, which may be this one's clients. Without somebody to ask, it only names them.
// The way in to them stays for as long as one of them has something to take back.
func (a *app) peersFirst(options undo.Options, notes *[]string) func(context.Context, string, []change.PastRun) ([]string, error) {
	outstanding := func() []cluster.PeerRun {
		memory, _ := cluster.Recall(options.Machine) // a damaged one must not stand in the way of this node's own undo
		return memory.Peers
	}
	return func(ctx context.Context, run string, runs []change.PastRun) (keep []string, err error) {
		if peers := peersOf(outstanding(), runs, run); len(peers) > 0 && options.Attended {
			summary, _ := a.restorePeers(ctx, options.Front, peers, true) // the screen says what went wrong, and the note what is left
			if _, err := options.Front.Ask(ctx, summary); err != nil {
				return nil, err
			}
		}
		if peers := peersOf(outstanding(), runs, run); len(peers) > 0 {
			*notes = append(*notes, "The wizard also set up "+text.Few(slices.Sorted(maps.Keys(peers)))+
				". To take that back too, run: rdma-setup undo --peers")
		}
		if len(outstanding()) > 0 {
			keep = []string{access.Step}
		}
		return keep, nil
	}
}

func (a *app) undoOnlyPeers(ctx context.Context, flags undoFlags) error {
	machine := host.Local()
	memory, err := cluster.Recall(machine)
	switch {
	case err != nil:
		return err
	case a.json || flags.run != "" || len(flags.only) > 0:
		return usagef("--peers takes none of --json, --run and --only")
	case len(memory.Peers) == 0:
		ui.Print(a.stdout, step.Screen{Lead: "No other node is on record as set up by the wizard here."})
		return nil
	}
	return a.withFront(ctx, !flags.yes, "--yes", func(ctx context.Context, front step.Front) error {
		summary, err := a.restorePeers(ctx, front, peersOf(memory.Peers, nil, ""), !flags.yes)
		summary.Last = true
		if _, askErr := front.Ask(ctx, summary); askErr != nil || err != nil {
			return err
		}
		// An earlier undo has left the way in for this.
		memory, _ = cluster.Recall(machine)
		if runs, _ := undo.Runs(a.steps, machine); len(memory.Peers) == 0 && len(runs) > 0 && undo.OnlyHave(runs, access.Step) {
			_, err = undo.Run(ctx, undo.Options{Steps: a.steps, Machine: machine, Front: front, Attended: !flags.yes, Run: "all"})
		}
		return err
	})
}
