package steps

import (
	"context"
	"slices"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/pkgmgr"
	"rdma-setup/internal/system/text"
	"rdma-setup/internal/system/workshop"
	"rdma-setup/userspace"
)

const (
	keyBuild      = "userspace.build"
	keyBuilt      = "userspace.built"
	keyFormat     = "userspace.format"
	keyDebug      = "userspace.debug"
	keySystemWide = "userspace.system_wide"
)

func sourceKeys() []key {
	yesOrNo := []string{answerYes, answerNo}
	return []key{
		{name: keyBuild, about: "what to build from source, each NAME or NAME=SOURCE", list: true, check: func(spec string) error {
			_, err := userspace.ParseProject(spec)
			return err
		}},
		{name: keyBuilt, about: "files from \"rdma-setup userspace build\" to install", list: true, check: userspace.CheckArtifact},
		{name: keyFormat, about: "how a source build is installed", allowed: []string{string(userspace.Plain), string(userspace.Deb), string(userspace.RPM)}},
		{name: keyDebug, about: "whether to build for a debugger", allowed: yesOrNo},
		{name: keySystemWide, about: "whether every program uses the built libraries", allowed: yesOrNo},
	}
}

// sources is what comes from source builds in place of packages.
type sources struct {
	projects   []string
	builds     []*userspace.Build
	artifacts  []userspace.Artifact
	systemWide bool
}

func (s sources) supplies(project string) bool { return slices.Contains(s.projects, project) }

// chooseSources brings source builds up only where the distribution falls short, or where the answers ask for one.
func chooseSources(l *look, s shelf, p *plan) (chosen sources, err error) {
	if s.vendor != "" {
		p.lead = s.vendor + " supplies RDMA's libraries and tools here, so none of the distribution's will be mixed in."
		p.notes = []string{"If a tool such as perftest is missing, add it with the vendor's own installer."}
		return chosen, nil
	}
	for _, name := range userspace.ProjectNames() {
		if userspace.InstalledID(l.View, name) != "" {
			chosen.projects = append(chosen.projects, name)
		}
	}
	for _, file := range l.answers[keyBuilt] {
		chosen.artifacts = append(chosen.artifacts, userspace.Artifact(file))
		chosen.projects = append(chosen.projects, userspace.Artifact(file).Project())
	}
	recipe := userspace.Recipe{Debug: first(l.answers[keyDebug]) == answerYes, Under: workshop.DefaultBase()}
	for _, spec := range askProjects(l, s, p, chosen) {
		project, err := userspace.ParseProject(spec)
		if err != nil {
			return chosen, err
		}
		// An installed rdma-core is not built again; the others then build against it.
		if !chosen.supplies(project.Name) {
			recipe.Projects, chosen.projects = append(recipe.Projects, project), append(chosen.projects, project.Name)
		}
	}
	if len(recipe.Projects) > 0 {
		recipe.Format = askFormat(l, s.Platform)
		if chosen.builds, err = userspace.NewBuilds(l.View, s.Platform, recipe); err != nil {
			return chosen, err
		}
	}
	if len(chosen.projects) > 0 {
		slices.Sort(chosen.projects)
		p.facts = append(p.facts, NewFact(Neutral, "From source", text.List(slices.Compact(slices.Clone(chosen.projects)), "and")+", under "+host.Prefix))
	}
	chosen.systemWide = chosen.supplies("rdma-core") && l.choose(keySystemWide, "Should other programs, such as MPI, use the built libraries too?",
		Option{Value: answerNo, Label: "No", Hint: "only the built tools use them", Recommended: true},
		Option{Value: answerYes, Label: "Yes", Hint: "they shadow the distribution's for every program"}) == answerYes
	return chosen, nil
}

func askProjects(l *look, s shelf, p *plan, have sources) []string {
	needed := map[string]bool{}
	for _, family := range s.families {
		if reason := userspace.LacksProvider(l.View, s.Platform, s.stackVersion(), family); reason != "" && !have.supplies("rdma-core") {
			p.facts = append(p.facts, NewFact(Bad, "Provider", reason))
			// The distribution's perftest would load the distribution's library.
			needed["rdma-core"], needed["perftest"] = true, true
		}
	}
	given := l.answers[keyBuild]
	noPerftest := s.lacks(userspace.RoleNamed("perftest")) && len(l.supply.Unreachable) == 0 && !have.supplies("perftest")
	if len(needed)+len(given) == 0 && !noPerftest && !slices.Contains(l.answers[keyPackages], answerSource) {
		return nil
	}
	var options []Option
	for _, spec := range slices.Concat(given, userspace.ProjectNames()) {
		project, err := userspace.ParseProject(spec)
		if err == nil && !slices.ContainsFunc(options, func(o Option) bool { return o.Label == project.Name }) {
			options = append(options, Option{Value: spec, Label: project.Name, Hint: project.Source.Place(), Recommended: needed[project.Name],
				Detail: "For another source, put build = [\"" + project.Name + "=SOURCE\"] under [userspace] in an answers file."})
		}
	}
	return l.tick(keyBuild, "Build any of these from source?", options)
}

func askFormat(l *look, platform pkgmgr.Platform) userspace.Format {
	options := []Option{{Value: string(userspace.Plain), Label: "As plain files", Hint: "with a manifest, so that undo can remove them"}}
	if format := pkgmgr.Lookup(platform, map[string]userspace.Format{"debian": userspace.Deb, "el": userspace.RPM, "suse": userspace.RPM}); format != "" {
		options = slices.Insert(options, 0, Option{Value: string(format), Label: "As " + string(format) + " packages", Hint: "the package manager knows them"})
	}
	options[0].Recommended = true
	return userspace.Format(l.choose(keyFormat, "How should they be installed, under "+host.Prefix+"?", options...))
}

// packages names what the builds need from the distribution.
func (s sources) packages(view *host.View, platform pkgmgr.Platform) []string {
	var names []string
	for _, build := range s.builds {
		if len(build.Plan(view)) > 0 {
			names = append(names, build.Tools()...)
		}
		names = append(names, build.Artifact().Runtime(platform)...)
	}
	for _, artifact := range s.artifacts {
		names = append(names, artifact.Runtime(platform)...)
	}
	return names
}

// plan adds the builds to a plan or, once all are built, their installs.
func (s sources) plan(ctx context.Context, l *look, platform pkgmgr.Platform, p plan) (plan, error) {
	var building []change.Action
	artifacts := slices.Clone(s.artifacts)
	for _, build := range s.builds {
		building, artifacts = append(building, build.Plan(l.View)...), append(artifacts, build.Artifact())
	}
	if len(building) > 0 {
		p.actions = append(p.actions, building...)
		return p.thenAgain("What is built is installed afterwards."), nil
	}
	// A package's file can be tried only when what it needs is there.
	if i := slices.IndexFunc(p.actions, func(a change.Action) bool { return a.Kind == change.InstallPackages }); i >= 0 && len(artifacts) > 0 {
		p.actions[i].Replan, p.pending = true, "What was built is installed once the packages that it needs are there."
		return p, nil
	}
	for _, artifact := range artifacts {
		install, err := artifact.PlanInstall(ctx, l.View, platform)
		if err != nil {
			return p, err
		}
		p.actions = append(p.actions, install...)
	}
	if s.systemWide {
		p.actions = append(p.actions, userspace.PlanSystemWide(l.View)...)
	}
	return p, nil
}
