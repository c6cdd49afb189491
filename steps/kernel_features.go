package steps

import (
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/text"
	"rdma-setup/kernel"
)

// chooseFeatures asks for the optional features, and returns them after the required ones.
func chooseFeatures(l *look, running *kernel.Kernel) (all []kernel.Feature, required int) {
	s := l.subject()
	families := s.families()
	for _, name := range l.answers[keyDrivers] {
		if family := hw.FamilyNamed(name); family != nil && !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	all = kernel.Required(families)
	// A card that its driver has taken needs no further switch, whatever the config says.
	if !slices.ContainsFunc(s.adapters, func(a hw.Adapter) bool { return a.Driver == "" }) {
		all = slices.DeleteFunc(all, func(f kernel.Feature) bool { return f.Driver != "" })
	}
	offered := slices.DeleteFunc(kernel.Optional(), func(f kernel.Feature) bool {
		return f.InfiniBand && !s.infiniBand() || !f.Suits(families) || !running.Known().Has(f) && running.Feature(f) >= kernel.Unknown ||
			slices.ContainsFunc(all, func(have kernel.Feature) bool { return have.Name == f.Name })
	})
	var options []Option
	for _, feature := range offered {
		option := Option{Value: feature.Name, Label: feature.Title, Hint: feature.Purpose, Recommended: feature.Recommended}
		if state := running.Feature(feature); state.Lacking() {
			// A package is cheap enough to recommend; a build is not.
			option.Label, option.Recommended = option.Label+" ("+state.String()+")", option.Recommended && state == kernel.FileMissing
		}
		option.Detail = whereInMenu(running, feature)
		options = append(options, option)
	}
	chosen := l.tick(keyFeatures, "Do you want any of these as well?", options)
	return append(all, slices.DeleteFunc(offered, func(f kernel.Feature) bool { return !slices.Contains(chosen, f.Name) })...), len(all)
}

// ownSettings leaves out the parents.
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

func describeKernel(running *kernel.Kernel, required, lacking []kernel.Feature) report {
	r := report{lead: "Your kernel has everything that RDMA needs."}
	shown := slices.Clone(required)
	for _, feature := range lacking {
		if !slices.Contains(titles(shown), feature.Title) {
			shown = append(shown, feature)
		}
	}
	r.facts = featureFacts(running, shown)
	if len(lacking) > 0 {
		r.lead = "Your kernel has everything except: " + text.List(titles(lacking), "and") + "."
	} else if slices.ContainsFunc(r.facts, func(f Fact) bool { return f.Mark == Caution }) {
		r.lead = "The list of this kernel's modules cannot be read, so some of this is unknown."
	}
	r.explain = "Where these options are in the kernel's own menu (make menuconfig):"
	for _, feature := range shown {
		r.explain += "\n\n" + whereInMenu(running, feature)
	}
	return r
}

func featureFacts(running *kernel.Kernel, features []kernel.Feature) []Fact {
	var facts []Fact
	for _, feature := range features {
		state, mark, symbol := running.Feature(feature), Good, feature.Options[0]
		if state.Lacking() {
			mark = Bad
		} else if state == kernel.Unknown {
			mark = Caution
		}
		for _, setting := range ownSettings(running, feature) {
			if !slices.Contains(feature.Options, setting.Symbol) || len(feature.Also) > 0 {
				symbol = setting.Symbol
			}
		}
		facts = append(facts, NewFact(mark, feature.Title, symbol, state.String()))
	}
	return facts
}
