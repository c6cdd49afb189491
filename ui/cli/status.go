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
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/inventory"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the whole set-up: the ports, the manager, storage, MPI, monitoring and the last measurement",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runStatus(command.Context()) },
	}
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runStatus(ctx context.Context) error {
	view, err := a.view()
	if err != nil {
		return err
	}
	found := inventory.Take(ctx, a.steps, view)
	items := slices.Concat(found.Items, cluster.LastMeasured(view, change.ResultDir(host.Local())))
	if a.json {
		return printJSON(a.stdout, fields{"ports": found.Ports, "setup": publishItems(items)})
	}
	a.printPorts(found.Ports)
	var facts []step.Fact
	for _, item := range items {
		facts = append(facts, step.NewFact(item.Mark, item.Kind, item.What))
	}
	if len(facts) > 0 {
		ui.Print(a.stdout, step.Screen{Facts: facts})
	}
	return nil
}

// publishItems has "works" only for what was seen to work, or not to.
func publishItems(items []step.Item) []fields {
	all := []fields{}
	for _, item := range items {
		one := fields{"step": item.Step, "kind": strings.ToLower(item.Kind), "what": item.What}
		if item.Mark == step.Good || item.Mark == step.Bad {
			one["works"] = item.Mark == step.Good
		}
		all = append(all, one)
	}
	return all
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
	table := step.Table{Columns: []string{"Port", "Role", "State", "Rate", "Interface", "Address", "Firmware", "Board"}}
	for _, g := range groups {
		mark := step.Skipped
		if g.Role == hw.Fabric && g.State == "ACTIVE" {
			mark = step.Good
		} else if g.Role == hw.Fabric {
			mark = step.Bad
		}
		address, _, _ := strings.Cut(g.Address, "/")
		row := step.Row{Mark: mark, Cells: []string{g.Label(), string(g.Role), g.State, g.Rate(), g.Interface, address, g.Firmware, g.BoardID}}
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
		Short: "Show every node's ports, and what is set up on them",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runClusterStatus(command.Context(), options) },
	}
	a.fleetFlags(command, &options.flags)
	command.Flags().StringVar(&options.root, "root", "", "have each node read `DIR`, or a snapshot, as if it were /")
	return command
}

func (a *app) runClusterStatus(ctx context.Context, given clusterStatusOptions) error {
	var nodes []cluster.NodeStatus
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
		published := []fields{}
		for _, node := range nodes {
			published = append(published, fields{"node": node.Node, "ports": list(node.Ports), "setup": publishItems(node.Items)})
		}
		return cmp.Or(printJSON(a.stdout, fields{"nodes": published, "failed": fleet.Troubles()}), status)
	}
	a.printClusterStatus(fleet, nodes)
	return status
}

func (a *app) printClusterStatus(fleet *cluster.Fleet, nodes []cluster.NodeStatus) {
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
	closing.Facts = fleet.Describe(nodes)
	for _, trouble := range fleet.Troubles() {
		closing.Facts = append(closing.Facts, step.NewFact(step.Bad, trouble.Nodes, trouble.Reason))
	}
	ui.Print(a.stdout, closing)
}
