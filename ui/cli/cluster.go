package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/oneoff"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
)

// fleetFlags are the flags that the cluster commands share.
type fleetFlags struct {
	nodes              string
	yes, passwordStdin bool
	// quiet is for a command that asks nothing, and shows the nodes' news in its own way.
	quiet bool
}

func (a *app) clusterCommand() *cobra.Command {
	command := &cobra.Command{Use: "cluster", Short: "Set up, examine and measure many nodes, through ClusterShell", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	agent := &cobra.Command{Use: "agent", Hidden: true, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return cluster.Serve(command.Context(), a.steps, host.Local(), a.stdin, a.stdout)
	}}
	prepare := &cobra.Command{Use: "prepare", Hidden: true, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return a.ensureClush(command.Context(), false)
	}}
	a.plainFlag(prepare)
	command.AddCommand(a.rolloutCommand(false), a.addCommand(), a.rolloutCommand(true), a.clusterUndoCommand(),
		a.clusterStatusCommand(), a.clusterDoctorCommand(), a.clusterBenchCommand(), agent, prepare)
	return command
}

func (a *app) fleetFlags(command *cobra.Command, flags *fleetFlags) {
	command.Flags().SortFlags = false
	command.Flags().StringVarP(&flags.nodes, "nodes", "w", "", "the `SET` of nodes, such as node[01-08]; by default, those set up from here")
	a.jsonFlag(command)
	a.plainFlag(command)
}

// expandNodes takes no set at all for the nodes that this one has set up.
func expandNodes(ctx context.Context, set string) ([]string, error) {
	if set == "" {
		memory, err := cluster.Recall(host.Local())
		if err == nil && len(memory.Nodes) == 0 {
			err = usagef("no cluster has been set up from here, so name the nodes with --nodes")
		}
		return memory.Nodes, err
	}
	nodes, err := cluster.Expand(ctx, host.Local(), set)
	if err != nil {
		return nil, usageError{err}
	}
	return nodes, nil
}

// ensureClush offers to install ClusterShell on this node. The others need only sshd.
func (a *app) ensureClush(ctx context.Context, yes bool) error {
	const why = "Working on many nodes takes ClusterShell, on this one only."
	machine := host.Local()
	install := func(ctx context.Context, front step.Front) error {
		return oneoff.Install(ctx, machine, front, oneoff.Package{Name: "clustershell", Why: why, Step: "cluster"})
	}
	var err error
	attended := a.canAsk() && !a.json && !yes
	switch {
	case machine.HasProgram("clush"):
		return nil
	case attended && machine.Privileged():
		err = a.attend(ctx, "", install)
	case attended:
		ui.Print(a.stderr, step.Screen{Lead: why,
			Notes: []string{"It is not installed. To see what installing it would change, sudo needs your password."}})
		err = a.againWithSudo("cluster", "prepare")
	case yes && machine.Privileged():
		err = install(ctx, a.unattended())
	}
	if err == nil && !machine.HasProgram("clush") || errors.Is(err, step.ErrQuit) {
		return errors.New("ClusterShell is not installed; install the package clustershell on this node, or run this on a terminal " +
			"to be offered that")
	}
	return err
}

// withFleet runs work on the nodes: in front of somebody where there is somebody, and unless --yes or --json says otherwise.
func (a *app) withFleet(
	ctx context.Context, flags fleetFlags, work func(context.Context, *cluster.Fleet) error,
) (fleet *cluster.Fleet, err error) {
	fleet = &cluster.Fleet{Steps: a.steps, Machine: host.Local(), Attended: a.canAsk() && !a.json && !flags.yes && !flags.quiet}
	// A plain set is read first, so that a slip in it is met before any install.
	if !cluster.NeedsNodeset(flags.nodes) {
		_, err = expandNodes(ctx, flags.nodes)
	}
	if err == nil {
		err = a.ensureClush(ctx, flags.yes)
	}
	if err == nil {
		fleet.Nodes, err = expandNodes(ctx, flags.nodes)
	}
	if err != nil {
		return nil, err
	}
	if flags.passwordStdin || isTerminal(a.stdin) && (!fleet.Attended || a.lineByLine()) {
		fleet.Password = a.readPassword
	}
	run := func(ctx context.Context, front step.Front) error {
		fleet.Front = front
		return work(ctx, fleet)
	}
	err = a.withFront(ctx, fleet.Attended, "", run)
	if errors.Is(err, step.ErrQuit) {
		err = nil
	}
	return fleet, err
}

// setUpPeer is how the benchmark has a peer set up: as a cluster of one node.
func (a *app) setUpPeer(ctx context.Context, peer step.Peer) (agreed bool, err error) {
	fleet := &cluster.Fleet{Steps: a.steps, Machine: host.Local(), Attended: true}
	if isTerminal(a.stdin) && a.lineByLine() {
		fleet.Password = a.readPassword
	}
	return fleet.SetUpPeer(ctx, peer)
}

func (a *app) readPassword() (string, error) {
	if !isTerminal(a.stdin) {
		data, err := text.ReadAtMost(a.stdin, 4096)
		password, _, _ := strings.Cut(string(data), "\n")
		return strings.TrimSuffix(password, "\r"), err
	}
	_, _ = fmt.Fprint(a.stderr, "Your password for sudo on the nodes: ")
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	_, _ = fmt.Fprintln(a.stderr)
	return string(password), err
}
