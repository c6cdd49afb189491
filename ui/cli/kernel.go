package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

func (a *app) kernelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "kernel",
		Short: "Check a kernel's options for RDMA, or build one that has them",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("kernel needs one of: check, fragment, build, install")
		},
	}
	command.AddCommand(a.kernelCheckCommand(), a.kernelFragmentCommand(), a.kernelBuildCommand(), a.kernelInstallCommand())
	return command
}

func (a *app) kernelCheckCommand() *cobra.Command {
	var flags selectionFlags
	command := &cobra.Command{
		Use:   "check",
		Short: "Compare a kernel's options with what RDMA needs",
		Args:  cobra.NoArgs,
		RunE:  func(_ *cobra.Command, _ []string) error { return a.runKernelCheck(flags) },
	}
	flags.register(command)
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func (a *app) runKernelCheck(flags selectionFlags) error {
	s, err := a.selection(flags)
	if err != nil {
		return err
	}
	settings := s.config.Settings(s.features)
	var unknown []string
	if s.config.Excerpt() {
		settings, unknown = s.config.Named(settings)
	}
	screen := checkScreen(s, settings, unknown)
	if a.json {
		err = printJSON(a.stdout, fields{"options": list(settings), "unavailable": list(s.impossible), "unknown": list(unknown)})
	} else {
		ui.Print(a.stdout, screen)
	}
	if err == nil && screen.Mark == step.Bad {
		return exitWith(exitFailed)
	}
	return err
}

func checkScreen(s selection, settings []kernel.Setting, unknown []string) step.Screen {
	screen := step.Screen{Mark: step.Good, Lead: s.config.Path + " has every option that was asked about."}
	missing := 0
	for _, setting := range settings {
		switch {
		case !setting.OK:
			missing++
			screen.Facts = append(screen.Facts,
				step.NewFact(step.Bad, setting.Symbol, setting.Feature, "off; set it to "+setting.Want+" under "+setting.Menu))
		case !setting.Parent:
			screen.Facts = append(screen.Facts,
				step.NewFact(step.Good, setting.Symbol, setting.Feature, map[string]string{"y": "built in", "m": "module"}[setting.Have]))
		}
	}
	if len(unknown) > 0 {
		screen.Mark, screen.Lead = step.Neutral, s.config.Path+" is only part of a config, so what it leaves out is unknown."
		screen.Facts = append(screen.Facts, step.NewFact(step.Waiting, "Not named: "+text.Few(unknown)))
		screen.Notes = []string{"For a full answer, give the whole file. It is usually /boot/config-$(uname -r)."}
	}
	if missing > 0 {
		screen.Mark, screen.Lead = step.Bad, s.config.Path+" lacks "+text.Count(missing, "option")+"."
		screen.Notes = []string{"With the same flags, \"rdma-setup kernel fragment\" writes them out and \"rdma-setup kernel " +
			"build\" builds a kernel that has them."}
	}
	if len(s.impossible) > 0 {
		screen.Mark, screen.Lead = step.Bad, s.impossibility()
	}
	return screen
}

func (a *app) kernelFragmentCommand() *cobra.Command {
	var flags selectionFlags
	command := &cobra.Command{
		Use:   "fragment",
		Short: "Print the options as a file for the kernel's merge_config.sh",
		Args:  cobra.NoArgs,
		RunE:  func(_ *cobra.Command, _ []string) error { return a.runKernelFragment(flags) },
	}
	flags.register(command)
	a.rootFlag(command)
	return command
}

func (a *app) runKernelFragment(flags selectionFlags) error {
	s, err := a.selection(flags)
	if err != nil {
		return err
	}
	if len(s.impossible) > 0 {
		return errors.New(strings.TrimSuffix(s.impossibility(), "."))
	}
	_, err = fmt.Fprint(a.stdout, kernel.Fragment(s.config.Settings(s.features)))
	return err
}
