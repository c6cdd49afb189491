package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "List the RDMA ports, each with its role, state, rate and address",
		Args:  cobra.NoArgs,
		RunE:  func(_ *cobra.Command, _ []string) error { return a.runStatus() },
	}
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runStatus() error {
	view, err := a.view()
	if err != nil {
		return err
	}
	ports := fabric.Overview(walk.Survey(a.steps, view))
	if a.json {
		return printJSON(a.stdout, fields{"ports": ports})
	}
	a.printPorts(ports)
	return nil
}

func (a *app) printPorts(ports []fabric.PortStatus) {
	if len(ports) == 0 {
		ui.Print(a.stdout, step.Screen{Lead: "This machine has no RDMA port. \"rdma-setup doctor\" says why."})
		return
	}
	groups := fabric.Fold(ports)
	ui.PrintTable(a.stdout, statusTable(groups))
	ui.Print(a.stdout, step.Screen{Facts: reasons(groups)})
}

func statusTable(groups []fabric.PortGroup) step.Table {
	table := step.Table{Columns: []string{"Port", "Role", "State", "Rate", "Address", "Firmware", "Board"}}
	for _, g := range groups {
		mark := step.Skipped
		if g.Role == hw.Fabric && g.State == "ACTIVE" {
			mark = step.Good
		} else if g.Role == hw.Fabric {
			mark = step.Bad
		}
		address, _, _ := strings.Cut(g.Address, "/")
		row := step.Row{Mark: mark, Cells: []string{g.Label(), string(g.Role), g.State, g.Rate(), address, g.Firmware, g.BoardID}}
		if g.Count > 1 {
			row.Cells = []string{g.Label(), string(g.Role), g.What()}
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// reasons has one line for each reason, which names the first port that it holds for.
func reasons(groups []fabric.PortGroup) []step.Fact {
	var facts []step.Fact
	for i, g := range groups {
		alike := func(other fabric.PortGroup) bool { return other.Role == g.Role && other.Reason == g.Reason }
		if slices.ContainsFunc(groups[:i], alike) {
			continue
		}
		g.Count = max(g.Count, len(slices.DeleteFunc(slices.Clone(groups), func(other fabric.PortGroup) bool { return !alike(other) })))
		facts = append(facts, step.NewFact(step.Neutral, string(g.Role), g.Why()))
	}
	return facts
}

type clusterStatusOptions struct {
	flags fleetFlags
	root  string
}

func (a *app) clusterStatusCommand() *cobra.Command {
	var options clusterStatusOptions
	command := &cobra.Command{
		Use:   "status --nodes SET",
		Short: "List every node's RDMA ports, each with its role, state, rate and address",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runClusterStatus(command.Context(), options) },
	}
	a.fleetFlags(command, &options.flags)
	command.Flags().StringVar(&options.root, "root", "", "have each node read `DIR`, or a snapshot, as if it were /")
	return command
}

func (a *app) runClusterStatus(ctx context.Context, given clusterStatusOptions) error {
	var nodes []cluster.NodePorts
	fleet, err := a.withFleet(ctx, given.flags, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
		nodes, err = fleet.Status(ctx, given.root)
		return err
	})
	if err != nil {
		return err
	}
	var status error
	if len(fleet.Troubles()) > 0 {
		status = exitWith(exitFailed)
	}
	if a.json {
		return cmp.Or(printJSON(a.stdout, fields{"nodes": list(nodes), "failed": fleet.Troubles()}), status)
	}
	a.printClusterPorts(nodes, fleet.Troubles())
	return status
}

func (a *app) printClusterPorts(nodes []cluster.NodePorts, troubles []cluster.Trouble) {
	all := step.Table{Columns: append([]string{"Node"}, statusTable(nil).Columns...)}
	var rails fabric.RailCount
	for _, node := range nodes {
		rows := statusTable(fabric.Fold(node.Ports)).Rows
		if len(rows) == 0 {
			rows = []step.Row{{Mark: step.Bad, Cells: []string{"no RDMA port"}}}
		}
		for _, row := range rows {
			row.Cells = append([]string{node.Node}, row.Cells...)
			all.Rows = append(all.Rows, row)
		}
		rails.Add(node.Ports...)
	}
	ui.PrintTable(a.stdout, all)
	closing := step.Screen{Lead: fmt.Sprintf("On %s, %d of %s are ACTIVE.", text.Count(len(nodes), "node"), rails.Active,
		text.Count(rails.All, "rail"))}
	if memory, _ := cluster.Recall(host.Local()); len(memory.Managers) > 0 { // a damaged one is reported by the next change
		closing.Notes = []string{"The subnet managers were placed on " + text.List(memory.Managers, "and") + "."}
	}
	for _, trouble := range troubles {
		closing.Facts = append(closing.Facts, step.NewFact(step.Bad, trouble.Nodes, trouble.Reason))
	}
	ui.Print(a.stdout, closing)
}
