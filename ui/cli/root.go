// Package cli holds the commands and flags, and connects the fronts to the steps and the lab.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
	"rdma-setup/ui/monitor"
)

// app is one invocation.
type app struct {
	steps          *catalog.Catalog
	stdin          io.Reader
	stdout, stderr io.Writer

	root        string
	json, plain bool
	// started is set once the command line has been understood.
	started bool
	// refuse ends the command over input that turns out to be unreadable only once the command is under way.
	refuse context.CancelCauseFunc
}

// Run runs the program with the given steps, and returns its exit status.
func Run(steps []step.Step, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	declared, err := catalog.New(steps...)
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "rdma-setup: "+err.Error())
		return exitFailed
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Ctrl-C lets the change that is under way end in good order. Pressed again later, it ends the program wherever that waits.
	defer context.AfterFunc(ctx, func() {
		time.Sleep(2 * time.Second)
		signal.Reset(os.Interrupt)
	})()
	// A dropped ssh connection breaks our output, and that must not kill a change halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	a := &app{steps: declared, stdin: stdin, stdout: stdout, stderr: stderr, refuse: refuse}
	root := a.commands()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err = root.ExecuteContext(ctx)
	if refusal, ok := errors.AsType[usageError](context.Cause(ctx)); ok && !errors.Is(err, exitWith(monitor.NagiosUnknown)) {
		err = refusal
	}
	return a.exitStatus(err)
}

// Commands gives the tree of commands, from which the manual page and the completions are made.
func Commands(steps *catalog.Catalog) *cobra.Command { return (&app{steps: steps}).commands() }

func (a *app) commands() *cobra.Command {
	root := a.wizardCommand()
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.PersistentPreRun = func(*cobra.Command, []string) { a.started = true }
	root.AddCommand(a.tourCommand(), a.practiceCommand(), a.detectCommand(), a.statusCommand(), a.watchCommand(),
		a.planCommand(), a.applyCommand(), a.doctorCommand(), a.explainCommand(), a.benchCommand(),
		a.fabricCommand(), a.monitorCommand(), a.firmwareCommand(), a.reportCommand(), a.snapshotCommand(), a.kernelCommand(),
		a.userspaceCommand(), a.reinstallCommand(), a.undoCommand(), a.clusterCommand(), a.guardCommand())
	return root
}

func init() { cobra.EnableCommandSorting = false }

func (a *app) rootFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.root, "root", "", "read `DIR`, or a snapshot, as if it were /; run nothing and change nothing")
}

func (a *app) jsonFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.json, "json", false, "print the result as one JSON object")
}

func (a *app) plainFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.plain, "plain", false, "ask line by line, with no full screen")
}

// view is the machine to look at: the one under --root, or this one.
func (a *app) view() (*host.View, error) {
	if a.root == "" {
		return a.localView(), nil
	}
	return a.openCopy("--root", a.root)
}

// openCopy reads the folder or the snapshot that a flag names.
func (a *app) openCopy(flag, name string) (*host.View, error) {
	view, err := host.Root(name)
	if err != nil {
		return nil, usagef("%s: %w", flag, err)
	}
	view.OnTooLarge(func(cause error) {
		a.stdout = io.Discard // whatever was made of the machine without that file would be false
		a.refuse(usagef("%s %s: %w", flag, name, cause))
	})
	return view, nil
}

// localView is this machine, with the queries that any step has declared.
func (a *app) localView() *host.View { return host.Allow(host.Local().View, a.steps.Queries()...) }
