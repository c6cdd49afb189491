package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
)

type firmwareOptions struct {
	nodes string
}

func (a *app) firmwareCommand() *cobra.Command {
	var options firmwareOptions
	command := &cobra.Command{
		Use:   "firmware",
		Short: "List each card's board and firmware, and say how to update it; never flashes",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runFirmware(command.Context(), options) },
	}
	command.Flags().StringVarP(&options.nodes, "nodes", "w", "", "compare the cards of this `SET` of nodes")
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runFirmware(ctx context.Context, given firmwareOptions) error {
	if given.nodes != "" {
		return a.clusterFirmware(ctx, given.nodes)
	}
	return a.ownFirmware(ctx)
}

func (a *app) ownFirmware(ctx context.Context) error {
	view, err := a.view()
	if err != nil {
		return err
	}
	cards := hw.NewSurvey(view).Firmware(ctx)
	if a.json {
		return printJSON(a.stdout, fields{"cards": cards})
	}
	groups := cluster.FoldFirmware([]string{"here"}, map[string][]hw.Firmware{"here": cards})
	var rows []cluster.Cards
	for _, card := range cards {
		isOdd := slices.ContainsFunc(groups,
			func(g cluster.Cards) bool { return g.Odd && g.BoardID == card.BoardID && g.Running == card.Running })
		rows = append(rows, cluster.Cards{Nodes: strings.Join(card.Devices, ","), Card: card.Card, BoardID: card.BoardID,
			Running: card.Running, Stored: card.Stored, Odd: isOdd})
	}
	a.printFirmware("Devices", rows, nil)
	return nil
}

func (a *app) clusterFirmware(ctx context.Context, nodes string) error {
	var groups []cluster.Cards
	fleet, err := a.withFleet(ctx, fleetFlags{nodes: nodes, quiet: true}, func(ctx context.Context, fleet *cluster.Fleet) (err error) {
		groups, err = fleet.Firmware(ctx, a.root)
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
		return cmp.Or(printJSON(a.stdout, fields{"groups": list(groups), "failed": fleet.Troubles()}), status)
	}
	a.printFirmware("Nodes", groups, fleet.Troubles())
	return status
}

func (a *app) printFirmware(where string, rows []cluster.Cards, troubles []cluster.Trouble) {
	table := step.Table{Columns: []string{where, "Card", "Board", "Running", "Stored"}}
	closing := step.Screen{Lead: "No two cards of one board run different firmware."}
	for _, row := range rows {
		mark := step.Neutral
		if row.Odd {
			mark, closing.Mark, closing.Lead = step.Caution, step.Caution, "Cards of one board run different firmware."
		}
		if (hw.Firmware{Running: row.Running, Stored: row.Stored}).Waiting() {
			mark = step.Caution
			closing.Facts = append(closing.Facts, step.NewFact(mark, row.Nodes, row.Stored+" is stored, and starts after a power cycle"))
		}
		table.Rows = append(table.Rows, step.Row{Mark: mark,
			Cells: []string{row.Nodes, row.Card, cmp.Or(row.BoardID, "unknown"), cmp.Or(row.Running, "unknown"),
				cmp.Or(row.Stored, "unknown")}})
	}
	for _, trouble := range troubles {
		closing.Facts = append(closing.Facts, step.NewFact(step.Bad, trouble.Nodes, text.Safe(trouble.Reason)))
	}
	if len(rows) == 0 {
		closing.Lead = "No card with firmware was found."
	} else {
		ui.PrintTable(a.stdout, table)
		closing.Notes = []string{
			"rdma-setup never flashes a card. fwupd may have an update. Otherwise get the image for the card's own board ID from " +
				"whoever sold it, and use its maker's tool: mstflint or mlxfwmanager, Broadcom's niccli, or Intel's nvmupdate64e.",
		}
		closing.Commands = []string{"fwupdmgr refresh && fwupdmgr get-updates"}
	}
	ui.Print(a.stdout, closing)
}
