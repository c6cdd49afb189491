package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/workshop"
	"rdma-setup/kernel"
	"rdma-setup/steps/engine/oneoff"
	"rdma-setup/steps/engine/walk"
	kernelstep "rdma-setup/steps/kernel"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

type buildFlags struct {
	selectionFlags
	source, format, dir, headers string
	menuconfig, driverOnly       bool
}

func (a *app) kernelBuildCommand() *cobra.Command {
	var flags buildFlags
	command := &cobra.Command{
		Use:   "build",
		Short: "Build a kernel with RDMA; installs nothing, and needs no root",
		Long: "Build a kernel with RDMA. It installs nothing, and needs no root.\nRun it again with the same flags to continue " +
			"after an interruption.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.runKernelBuild(command.Context(), flags) },
	}
	flags.register(command)
	command.Flags().StringVar(&flags.source, "source", "", "a folder, a tarball or a git `URL#REF` (default: the distribution's source)")
	command.Flags().StringVar(&flags.format, "format", "", "`deb`, rpm or tree (default: the distribution's)")
	command.Flags().StringVar(&flags.dir, "dir", workshop.DefaultBase(), "build under this `DIR`")
	command.Flags().BoolVar(&flags.menuconfig, "menuconfig", false, "open the kernel's own menu before building")
	command.Flags().BoolVar(&flags.driverOnly, "driver-only", false, "build only --driver, against an installed kernel's headers")
	command.Flags().StringVar(&flags.headers, "headers", "", "with --driver-only, the kernel `RELEASE` (default: the running one)")
	a.jsonFlag(command)
	return command
}

func (a *app) runKernelBuild(ctx context.Context, flags buildFlags) (err error) {
	if flags.dir, err = filepath.Abs(flags.dir); err != nil {
		return err
	}
	if flags.source != "" {
		if flags.source, err = absoluteSource(flags.source); err != nil {
			return usagef("--source: %w", err)
		}
	}
	if flags.driverOnly {
		return a.buildDriver(ctx, flags)
	}
	return a.buildKernel(ctx, flags)
}

func (a *app) buildKernel(ctx context.Context, flags buildFlags) error {
	s, err := a.selection(flags.selectionFlags)
	if err == nil && flags.format != "" {
		err = checkNames("format", []string{flags.format}, []string{"deb", "rpm", "tree"})
	}
	if err == nil && flags.menuconfig && (!a.canAsk() || a.json) {
		err = usagef("--menuconfig needs a terminal, and cannot go with --json")
	}
	if err != nil {
		return err
	}
	view := a.localView()
	build, err := kernel.NewBuild(view, kernel.Recipe{Base: s.config, Features: s.features, Source: workshop.Source(flags.source),
		Format: kernel.Format(strings.ToLower(flags.format)), Menuconfig: flags.menuconfig, Under: flags.dir})
	if err != nil {
		return err
	}
	if err := requirePackages(ctx, view, build.Packages()); err != nil {
		return err
	}
	took, err := a.runBuild(ctx, flags.dir, build.Plan(view))
	if err != nil {
		return err
	}
	image, err := build.Image(view)
	if err != nil {
		return err
	}
	screen := step.Screen{Mark: step.Good, Lead: "Kernel " + image.Release + " is built, with every option that you chose.",
		Notes: []string{"It is in " + image.Path + "."}}
	if image.Format != kernel.Tree {
		screen.Notes, screen.Commands = []string{"To try it, here or on a node that you copy it to:"}, []string{"rdma-setup kernel " +
			"install " + host.Quote([]string{image.Path})}
	}
	return a.printBuilt(screen, image.Release, image.Path, took)
}

func (a *app) buildDriver(ctx context.Context, flags buildFlags) error {
	if len(flags.drivers) != 1 {
		return usagef("--driver-only needs one --driver")
	}
	family, err := driverNamed(flags.drivers[0])
	if err != nil {
		return err
	}
	view := a.localView()
	release := cmp.Or(flags.headers, view.KernelRelease())
	actions, module, err := kernel.TrialBuild(view, flags.dir, release, family, workshop.Source(flags.source))
	if err != nil {
		return err
	}
	took, err := a.runBuild(ctx, flags.dir, actions)
	if err != nil {
		return err
	}
	return a.printBuilt(step.Screen{Mark: step.Good, Lead: family.RDMAModule + " builds for " + release + ".", Notes: []string{module}},
		release, module, took)
}

func (a *app) runBuild(ctx context.Context, dir string, actions []change.Action) (took time.Duration, err error) {
	build := func(ctx context.Context, front step.Front) (err error) {
		took, err = oneoff.Build(ctx, host.Local(), front, dir, actions)
		return err
	}
	err = a.withFront(ctx, a.canAsk() && !a.json, "", build)
	return took, err
}

func (a *app) printBuilt(screen step.Screen, release, file string, took time.Duration) error {
	if a.json {
		return printJSON(a.stdout, fields{"release": release, "path": file, "compile_seconds": took.Seconds()})
	}
	ui.Print(a.stdout, screen)
	return nil
}

func (a *app) kernelInstallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "install FILE",
		Short: "Run the wizard, and have it install and try a built kernel",
		Args:  cobra.ExactArgs(1),
		RunE:  func(command *cobra.Command, args []string) error { return a.runKernelInstall(command.Context(), args) },
	}
	a.plainFlag(command)
	return command
}

func (a *app) runKernelInstall(ctx context.Context, args []string) error {
	file, err := filepath.Abs(args[0])
	if err == nil {
		err = kernel.CheckImagePath(file)
	}
	if err == nil {
		_, err = kernel.OpenImage(ctx, a.localView(), file)
	}
	if err != nil {
		return usageError{err}
	}
	return a.wizardOn(ctx, walk.Options{Answers: step.Answers{kernelstep.KeyImage: {file}}}, []string{"localhost"})
}
