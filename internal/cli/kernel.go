package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps"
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

// selectionFlags say which config to start from, and what is wanted of it.
type selectionFlags struct {
	config            string
	drivers, features []string
}

func (f *selectionFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.config, "config", "", "the kernel config `FILE`, gzipped or not (default: the running kernel's)")
	command.Flags().StringSliceVar(&f.drivers, "driver", nil, "the adapter's `MODULE`, such as mlx5_ib (default: this machine's adapters)")
	command.Flags().StringSliceVar(&f.features, "features", nil, "`all`, or some of: "+strings.Join(featureNames(), ", "))
}

func featureNames() []string {
	var names []string
	for _, feature := range kernel.Optional() {
		names = append(names, feature.Name)
	}
	return names
}

// selection is a config with the features that are wanted of it.
type selection struct {
	config   *kernel.Config
	features []kernel.Feature
	// impossible holds what was asked for by name, and does not exist in a kernel of this version.
	impossible []string
}

func (a *app) selection(flags selectionFlags) (s selection, err error) {
	view, err := a.view()
	if err != nil {
		return s, err
	}
	if err := checkNames("feature", flags.features, append(featureNames(), "core", "verbs", "all")); err != nil {
		return s, err
	}
	if s.config, err = a.readConfig(view, flags.config); err != nil {
		return s, err
	}
	families, err := familiesOf(view, flags, s.config)
	if err != nil {
		return s, err
	}
	s.features = kernel.Required(families)
	infiniBand := slices.ContainsFunc(families, func(f *hw.Family) bool { return slices.Contains(f.Transports, hw.InfiniBand) })
	for _, feature := range kernel.Optional() {
		suits := feature.Suits(families) && s.config.Has(feature)
		byDefault := flags.features == nil && feature.Recommended && (infiniBand || !feature.InfiniBand)
		if slices.Contains(flags.features, feature.Name) || suits && (byDefault || slices.Contains(flags.features, "all")) {
			s.features = append(s.features, feature)
		}
	}
	for _, feature := range s.features {
		if !s.config.Has(feature) && (len(feature.Modules) > 0 || slices.Contains(flags.features, feature.Name)) {
			s.impossible = append(s.impossible, feature.Title)
		}
	}
	return s, nil
}

func (a *app) readConfig(view *host.View, name string) (*kernel.Config, error) {
	if name == "" {
		if config := kernel.Running(view).Config; config != nil {
			return config, nil
		}
		return nil, usagef("the running kernel's config is not in /proc/config.gz, /boot or beside its modules; name one with --config")
	}
	data, err := host.ReadInput(name, a.stdin, kernel.MaxConfigSize)
	if err != nil {
		return nil, usageError{err}
	}
	config, err := kernel.ParseConfig(name, data)
	if err != nil {
		return nil, usagef("%s: %w", name, err)
	}
	return config, nil
}

func familiesOf(view *host.View, flags selectionFlags, config *kernel.Config) ([]*hw.Family, error) {
	var families []*hw.Family
	for _, name := range flags.drivers {
		name = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".ko")
		family := hw.FamilyNamed(name)
		if family == nil {
			return nil, usagef("there is no driver %q; %s", name, text.Suggest(name, steps.DriverNames()))
		}
		families = append(families, config.Spelling(family))
	}
	if flags.drivers == nil {
		for _, adapter := range hw.Adapters(view) {
			families = append(families, config.Spelling(adapter.Family))
		}
	}
	return families, nil
}

func (s selection) impossibility() string {
	return fmt.Sprintf("Linux %s does not have %s.", cmp.Or(s.config.Version.Series(), "today"), text.List(s.impossible, "or"))
}

func (a *app) kernelCheckCommand() *cobra.Command {
	var flags selectionFlags
	command := &cobra.Command{
		Use:   "check",
		Short: "Compare a kernel's options with what RDMA needs",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			s, err := a.selection(flags)
			if err != nil {
				return err
			}
			settings := s.config.Settings(s.features)
			screen := checkScreen(s, settings)
			if a.json {
				err = printJSON(a.stdout, fields{"options": list(settings), "unavailable": list(s.impossible)})
			} else {
				ui.Print(a.stdout, screen)
			}
			if err == nil && screen.Mark == steps.Bad {
				return exitWith(exitFailed)
			}
			return err
		},
	}
	flags.register(command)
	a.rootFlag(command)
	a.jsonFlag(command)
	return command
}

func checkScreen(s selection, settings []kernel.Setting) steps.Screen {
	screen := steps.Screen{Mark: steps.Good, Lead: s.config.Path + " has every option that was asked about."}
	missing := 0
	for _, setting := range settings {
		switch {
		case !setting.OK:
			missing++
			screen.Facts = append(screen.Facts, steps.NewFact(steps.Bad, setting.Symbol, setting.Feature, "off; set it to "+setting.Want+" under "+setting.Menu))
		case !setting.Parent:
			screen.Facts = append(screen.Facts, steps.NewFact(steps.Good, setting.Symbol, setting.Feature, map[string]string{"y": "built in", "m": "module"}[setting.Have]))
		}
	}
	if missing > 0 {
		screen.Mark, screen.Lead = steps.Bad, s.config.Path+" lacks "+text.Count(missing, "option")+"."
		screen.Notes = []string{"With the same flags, \"rdma-setup kernel fragment\" writes them out and \"rdma-setup kernel build\" builds a kernel that has them."}
	}
	if len(s.impossible) > 0 {
		screen.Mark, screen.Lead = steps.Bad, s.impossibility()
	}
	return screen
}

func (a *app) kernelFragmentCommand() *cobra.Command {
	var flags selectionFlags
	command := &cobra.Command{
		Use:   "fragment",
		Short: "Print the options as a file for the kernel's merge_config.sh",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			s, err := a.selection(flags)
			if err != nil {
				return err
			}
			if len(s.impossible) > 0 {
				return fmt.Errorf("%s", strings.TrimSuffix(s.impossibility(), "."))
			}
			_, err = fmt.Fprint(a.stdout, kernel.Fragment(s.config.Settings(s.features)))
			return err
		},
	}
	flags.register(command)
	a.rootFlag(command)
	return command
}
