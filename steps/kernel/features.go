package kernel

import (
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// wantedFamilies are the machine's own drivers, and those that the answers add.
func wantedFamilies(look *step.Look) []*hw.Family {
	families := look.Survey().Drivers()
	for _, name := range driversKey.Values(look) {
		if family := hw.FamilyNamed(name); family != nil && !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	return families
}

// chooseFeatures asks for the optional features, and returns them after the required ones.
func chooseFeatures(look *step.Look, running *kernel.Kernel) (all []kernel.Feature, required int) {
	survey, families := look.Survey(), wantedFamilies(look)
	all = kernel.Required(families)
	// A card that its driver has taken needs no further switch, whatever the config says.
	if !slices.ContainsFunc(survey.Adapters, func(a hw.Adapter) bool { return a.Driver == "" }) && !look.IsImage() {
		all = slices.DeleteFunc(all, func(f kernel.Feature) bool { return f.Driver != "" })
	}
	if survey.HasInfiniBand() {
		all = append(all, kernel.Management())
	}
	notBuilt := slices.DeleteFunc(slices.Clone(all), func(f kernel.Feature) bool { return running.Feature(f) != kernel.NotBuilt })
	buildsKernel := len(notBuilt) > 0 && (!running.BuildsAlone(notBuilt) || routeKey.Value(look) == routeKernel)
	offered := slices.DeleteFunc(kernel.Optional(), func(f kernel.Feature) bool {
		useless := f.InfiniBand && !survey.HasInfiniBand() || !f.Suits(families)
		impossible := !running.Known().Has(f) && running.Feature(f) >= kernel.Unknown
		isRequired := slices.ContainsFunc(all, f.Is)
		return useless || impossible || isRequired
	})
	var options []step.Option
	for _, feature := range offered {
		options = append(options, featureOption(running, feature, buildsKernel))
	}
	key := featuresKey
	key.Routine = !buildsKernel // what a new kernel lacks takes another build
	names := look.Tick(key, "Do you want any of these as well? Most people can just press Enter.", options)
	chosen := slices.DeleteFunc(offered, func(f kernel.Feature) bool { return !slices.Contains(names, f.Name) })
	return append(all, chosen...), len(all)
}

func featureOption(running *kernel.Kernel, feature kernel.Feature, buildsKernel bool) step.Option {
	option := step.Option{
		Value: feature.Name, Label: feature.Title, Hint: feature.Purpose,
		Recommended: feature.Recommended,
	}
	if state := running.Feature(feature); state.Lacking() {
		option.Label, option.Detail = option.Label+" ("+state.String()+")", whereInMenu(running, feature)
		// A package is cheap enough to recommend; a build is not, unless there is one anyway.
		option.Recommended = option.Recommended && (state == kernel.FileMissing || buildsKernel)
	}
	return option
}

// ownSettings lists a feature's kernel options, without those that it only depends on.
func ownSettings(running *kernel.Kernel, feature kernel.Feature) []kernel.Setting {
	return slices.DeleteFunc(running.Known().Settings([]kernel.Feature{feature}), func(s kernel.Setting) bool {
		return s.Parent || slices.Contains(feature.Also, s.Symbol)
	})
}

func whereInMenu(running *kernel.Kernel, feature kernel.Feature) string {
	var places []string
	for _, setting := range ownSettings(running, feature) {
		places = append(places, setting.Symbol+": "+setting.Menu)
	}
	return strings.Join(places, "\n")
}

func titles(features []kernel.Feature) []string {
	var names []string
	for _, feature := range features {
		names = append(names, feature.Title)
	}
	return names
}

func describeKernel(running *kernel.Kernel, required, lacking []kernel.Feature) step.Report {
	shown := slices.Clone(required)
	for _, feature := range lacking {
		if !slices.Contains(titles(shown), feature.Title) {
			shown = append(shown, feature)
		}
	}
	report := step.Report{Lead: "Your kernel has everything that RDMA needs.", Facts: featureFacts(running, shown)}
	if len(lacking) > 0 {
		report.Lead = "Your kernel has everything except: " + text.List(titles(lacking), "and") + "."
	} else if slices.ContainsFunc(report.Facts, func(f step.Fact) bool { return f.Mark == step.Caution }) {
		report.Lead = "The list of this kernel's modules cannot be read, so some of this is unknown."
	}
	report.Explain = "Where these options are in the kernel's own menu (make menuconfig):"
	for _, feature := range shown {
		report.Explain += "\n\n" + whereInMenu(running, feature)
	}
	return report
}

func featureFacts(running *kernel.Kernel, features []kernel.Feature) []step.Fact {
	var facts []step.Fact
	for _, feature := range features {
		state, mark, symbol := running.Feature(feature), step.Good, feature.Options[0]
		if state.Lacking() {
			mark = step.Bad
		} else if state == kernel.Unknown {
			mark = step.Caution
		}
		for _, setting := range ownSettings(running, feature) {
			if !slices.Contains(feature.Options, setting.Symbol) || len(feature.Also) > 0 {
				symbol = setting.Symbol
			}
		}
		facts = append(facts, step.NewFact(mark, feature.Title, symbol, state.String()))
	}
	return facts
}
