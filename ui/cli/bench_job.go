package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/jobsettings"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
)

// This file is "bench -- COMMAND", which proves the user's own job.

// exitNotStarted is what a shell gives for a command that it cannot run.
const exitNotStarted = 127

// jobNodes lists the nodes to watch: the named ones or else the cluster's, and always this one.
func (a *app) jobNodes(ctx context.Context, set string) ([]string, error) {
	memory, err := cluster.Recall(host.Local())
	nodes := memory.Nodes
	if set != "" {
		nodes, err = expandNodes(ctx, set)
	}
	if !slices.ContainsFunc(nodes, func(node string) bool { return cluster.IsHere(a.localView(), node) }) {
		nodes = slices.Insert(nodes, 0, a.localView().Hostname())
	}
	return nodes, err
}

// benchJob leaves stdout and the exit status to the command. With --json, stdout has the result, and the command's goes to stderr.
func (a *app) benchJob(ctx context.Context, set string, args []string) error {
	nodes, err := a.jobNodes(ctx, set)
	if err != nil {
		return err
	}
	job := host.OnTerminal(host.Command{Args: args, As: host.SudoCaller()})
	job.SetStdin(a.stdin)
	job.SetStdout(a.stdout)
	job.SetStderr(a.stderr)
	if a.json {
		job.SetStdout(a.stderr)
	}
	fleet := a.newFleet(nodes, false)
	defer fleet.Close()
	fleet.Front = ui.Unattended(io.Discard, a.stderr)

	var jobErr error
	usage, err := fleet.During(ctx, func() { jobErr = passOnStatus(job.Run()) })
	status, hasRun := errors.AsType[exitWith](jobErr)
	switch {
	case err != nil:
		return err
	case jobErr != nil && !hasRun:
		_, _ = fmt.Fprintln(a.stderr, "rdma-setup: cannot run "+text.Safe(args[0]+": "+jobErr.Error()))
		return exitWith(exitNotStarted)
	case a.json:
		err = printJSON(a.stdout, fields{"status": int(status), "nodes": list(usage), "idle": idleRails(usage), "failed": fleet.Troubles()})
	default:
		a.printUsage(usage, fleet.Troubles())
	}
	return cmp.Or(jobErr, err)
}

// idleRail is a rail that carried no RDMA, with the likely cause.
type idleRail struct {
	Node  string `json:"node"`
	Rail  string `json:"rail"`
	Cause string `json:"cause"`
}

func idleRails(usage []jobsettings.NodeUsage) []idleRail {
	idle := []idleRail{}
	for _, node := range usage {
		for _, rail := range node.Rails {
			if cause := node.WhyIdle(rail); cause != "" {
				idle = append(idle, idleRail{node.Node, rail.Rail, cause})
			}
		}
	}
	return idle
}

func (a *app) printUsage(usage []jobsettings.NodeUsage, troubles []cluster.Trouble) {
	table := step.Table{Columns: []string{"Node", "Rail", "Interface", "By RDMA", "By TCP"}}
	for _, node := range usage {
		for _, rail := range node.Rails {
			if rail.Rail != "" || jobsettings.CarriedTCP(rail) {
				table.Rows = append(table.Rows, usageRow(node.Node, rail))
			}
		}
	}
	ui.PrintTable(a.stderr, table)

	var closing step.Screen
	var causes []string
	idle := map[string][]string{}
	for _, rail := range idleRails(usage) {
		if idle[rail.Cause] == nil {
			causes = append(causes, rail.Cause)
		}
		idle[rail.Cause] = append(idle[rail.Cause], rail.Rail+" on "+rail.Node)
	}
	for _, cause := range causes {
		closing.Facts = append(closing.Facts, step.NewFact(step.Caution, "Idle: "+text.Few(idle[cause])+".\n"+cause))
	}
	for _, trouble := range troubles {
		closing.Facts = append(closing.Facts, step.NewFact(step.Bad, trouble.Nodes, trouble.Reason))
	}
	closing.Notes = []string{"This is all that was sent and received while the command ran, so other traffic is counted too."}
	ui.Print(a.stderr, closing)
}

func usageRow(node string, rail hw.Usage) step.Row {
	amount := func(value int64) string {
		if rail.Unit == hw.Packets {
			return text.Count(int(value), "packet")
		}
		return text.Size(value)
	}
	mark, byRDMA := step.Neutral, "not counted"
	switch {
	case rail.Rail == "":
		byRDMA = ""
	case jobsettings.CarriedRDMA(rail):
		mark, byRDMA = step.Good, amount(*rail.RDMA)
	case rail.RDMA != nil:
		mark, byRDMA = step.Caution, amount(*rail.RDMA)
	}
	return step.Row{Mark: mark, Cells: []string{node, cmp.Or(rail.Rail, "no rail"), rail.Interface, byRDMA, amount(rail.TCP)}}
}
