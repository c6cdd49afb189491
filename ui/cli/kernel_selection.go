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
)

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
	isExcerpt := s.config.Excerpt()
	recommended := s.config.Recommended(families)
	for _, feature := range kernel.Optional() {
		suits := feature.Suits(families) && s.config.Has(feature)
		byDefault := flags.features == nil && slices.ContainsFunc(recommended, feature.Is)
		// An excerpt was made by searching for something, so what it has switched on is of interest.
		searched := isExcerpt && flags.features == nil && len(feature.Options) > 0 && s.config.Value(feature.Options[0]) != "n"
		if searched || slices.Contains(flags.features, feature.Name) || suits && (byDefault || slices.Contains(flags.features, "all")) {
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

func driverNamed(name string) (*hw.Family, error) {
	name = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".ko")
	if family := hw.FamilyNamed(name); family != nil {
		return family, nil
	}
	return nil, usagef("there is no driver %q; %s", name, text.Suggest(name, hw.RDMAModules()))
}

func familiesOf(view *host.View, flags selectionFlags, config *kernel.Config) ([]*hw.Family, error) {
	var families []*hw.Family
	for _, name := range flags.drivers {
		family, err := driverNamed(name)
		if err != nil {
			return nil, err
		}
		families = append(families, config.Spelling(family))
	}
	if flags.drivers == nil {
		for _, adapter := range hw.NewSurvey(view).Adapters {
			families = append(families, config.Spelling(adapter.Family))
		}
	}
	return families, nil
}

func (s selection) impossibility() string {
	return fmt.Sprintf("Linux %s does not have %s.", cmp.Or(s.config.Version.Series(), "today"), text.List(s.impossible, "or"))
}
