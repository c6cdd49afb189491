package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/ui/cluster"
	"rdma-setup/ui/watch"
)

// watchFlags say what to watch, and for how long.
type watchFlags struct {
	nodes    string
	once     bool
	interval time.Duration
}

func (a *app) watchCommand() *cobra.Command {
	var flags watchFlags
	command := &cobra.Command{
		Use:   "watch",
		Short: "Show each port's traffic, trouble and users, live",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.runWatch(command.Context(), command, flags) },
	}
	command.Flags().StringVarP(&flags.nodes, "nodes", "w", "", "watch this `SET` of nodes, worst first, in place of this machine")
	command.Flags().BoolVar(&flags.once, "once", false, "measure for one interval, print that, and end")
	command.Flags().DurationVar(&flags.interval, "interval", time.Second, "without a full screen, print a sample after each such `TIME`")
	a.rootFlag(command)
	a.jsonFlag(command)
	a.plainFlag(command)
	return command
}

func (a *app) runWatch(ctx context.Context, command *cobra.Command, flags watchFlags) error {
	if flags.interval < time.Second/10 || flags.interval > time.Hour {
		return usagef("--interval must be from 100ms to 1h")
	}
	// A program that asks for JSON expects one object, unless it has asked for more.
	flags.once = flags.once || !a.fillsScreen() && !command.Flag("interval").Changed && !a.plain
	if flags.nodes != "" {
		return a.watchCluster(ctx, flags)
	}
	return a.watchHere(ctx, flags)
}

// fillsScreen reports whether a full screen can be shown.
func (a *app) fillsScreen() bool { return a.canAsk() && !a.lineByLine() && !a.json }

func (a *app) watchHere(ctx context.Context, flags watchFlags) error {
	view, err := a.view()
	if err != nil {
		return err
	}
	watcher := watch.Watcher{Survey: func() *hw.Survey { return walk.Survey(a.steps, view.Afresh()) }}
	board := &watch.Dashboard{Frame: step.NewFrame(view)}
	board.Add(watcher.Next(ctx, time.Now(), true))
	if a.fillsScreen() && !flags.once {
		return a.showDashboard(ctx, board, func() { board.Add(watcher.Next(ctx, time.Now(), false)) })
	}
	for host.Pause(ctx, flags.interval) {
		sample := watcher.Next(ctx, time.Now(), true)
		board.Add(sample)
		err := a.printMoment(board, fields{"node": sample.Node, "time": sample.Time, "seconds": sample.Seconds,
			"ports": sample.Ports, "events": sample.Events})
		if err != nil || flags.once {
			return err
		}
	}
	return ctx.Err()
}

func (a *app) showDashboard(ctx context.Context, board *watch.Dashboard, sample func()) error {
	err := ui.RunWizard(ctx, func(ctx context.Context, front step.Front) error {
		screen := board.Screen()
		screen.Refresh = func() step.Screen {
			sample()
			return board.Screen()
		}
		_, err := front.Ask(ctx, screen)
		return err
	})
	// As with top, Ctrl-C is an ordinary way out.
	if errors.Is(err, step.ErrQuit) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (a *app) printMoment(board *watch.Dashboard, result fields) error {
	if a.json {
		return printJSON(a.stdout, result)
	}
	defer board.ForgetEvents()
	return ui.PrintBoard(a.stdout, board.Screen())
}

func (a *app) watchCluster(ctx context.Context, flags watchFlags) error {
	board := &watch.Dashboard{}
	fleet, err := a.withFleet(ctx, fleetFlags{nodes: flags.nodes, quiet: true}, func(ctx context.Context, fleet *cluster.Fleet) error {
		board.Nodes, board.Frame = fleet.Nodes, step.Frame{Machine: flags.nodes + " · " + text.Count(len(fleet.Nodes), "node")}
		if err := fleet.PrepareWatch(ctx, board, a.root); err != nil {
			return err
		}
		if flags.once {
			return fleet.Watch(ctx, board, a.root, flags.interval, true)
		}
		ctx, stop := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- fleet.Watch(ctx, board, a.root, time.Second, false) }()
		err := a.followCluster(ctx, board, flags.interval)
		stop()
		if watchErr := <-ended; !errors.Is(watchErr, context.Canceled) {
			err = errors.Join(err, watchErr)
		}
		return err
	})
	if err != nil || !flags.once {
		return err
	}
	if err := a.printMoment(board, fields{"nodes": list(board.Samples()), "failed": fleet.Troubles()}); err != nil ||
		len(fleet.Troubles()) == 0 {
		return err
	}
	return exitWith(exitFailed)
}

func (a *app) followCluster(ctx context.Context, board *watch.Dashboard, interval time.Duration) error {
	if a.fillsScreen() {
		return a.showDashboard(ctx, board, func() {})
	}
	for host.Pause(ctx, interval) {
		if err := a.printMoment(board, fields{"nodes": list(board.Samples())}); err != nil {
			return err
		}
	}
	return ctx.Err()
}
