package userspace

import (
	"context"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
	"rdma-setup/internal/workshop"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// sources is what comes from source builds in place of packages.
type sources struct {
	projects   []string
	builds     []*userspace.Build
	artifacts  []userspace.Artifact
	systemWide bool
}

func (s sources) supplies(project string) bool { return slices.Contains(s.projects, project) }

// chooseSources brings source builds up only where the distribution falls short, or where the answers ask for one.
func chooseSources(look *step.Look, inventory *packages.Inventory, report *step.Report) (chosen sources, err error) {
	if inventory.Vendor != "" {
		report.Lead = inventory.Vendor + " supplies RDMA's libraries and tools here, so none of the distribution's will be mixed in."
		report.Notes = []string{"If a tool such as perftest is missing, add it with the vendor's own installer."}
		return chosen, nil
	}
	chosen = alreadyBuilt(look)
	recipe := userspace.Recipe{Debug: debugKey.Value(look), Under: workshop.DefaultBase()}
	for _, spec := range askProjects(look, inventory, report, chosen) {
		project, err := userspace.ParseProject(spec)
		if err != nil {
			return chosen, err
		}
		// An installed rdma-core is not built again; the others then build against it.
		if !chosen.supplies(project.Name) {
			recipe.Projects = append(recipe.Projects, project)
			chosen.projects = append(chosen.projects, project.Name)
		}
	}
	if len(recipe.Projects) > 0 {
		recipe.Format = askFormat(look, inventory.Platform)
		if chosen.builds, err = userspace.NewBuilds(look.View, inventory.Platform, recipe); err != nil {
			return chosen, err
		}
	}
	if len(chosen.projects) > 0 {
		slices.Sort(chosen.projects)
		chosen.projects = slices.Compact(chosen.projects)
		report.Add(step.Neutral, "From source", text.List(chosen.projects, "and")+", under "+host.Prefix)
	}
	if chosen.supplies("rdma-core") {
		chosen.systemWide = look.Confirm(systemWideKey, "Should other programs, such as MPI, use the built libraries too?",
			step.Option{Value: step.No, Label: "No", Hint: "only the built tools use them", Recommended: true},
			step.Option{Value: step.Yes, Label: "Yes", Hint: "they shadow the distribution's for every program"})
	}
	return chosen, nil
}

// alreadyBuilt lists the builds that are installed, and the files that the answers bring.
func alreadyBuilt(look *step.Look) (have sources) {
	for _, name := range userspace.ProjectNames() {
		if userspace.InstalledID(look.View, name) != "" {
			have.projects = append(have.projects, name)
		}
	}
	for _, file := range builtKey.Values(look) {
		artifact := userspace.Artifact(file)
		have.artifacts = append(have.artifacts, artifact)
		have.projects = append(have.projects, artifact.Project())
	}
	return have
}

func askProjects(look *step.Look, inventory *packages.Inventory, report *step.Report, have sources) []string {
	needed := map[string]bool{}
	for _, family := range look.Survey().Drivers() {
		reason := userspace.LacksProvider(look.View, inventory.Platform, inventory.StackVersion(), family)
		if reason != "" && !have.supplies("rdma-core") {
			report.Add(step.Bad, "Provider", reason)
			// The distribution's perftest would load the distribution's library.
			needed["rdma-core"], needed["perftest"] = true, true
		}
	}
	given := buildKey.Values(look)
	noPerftest := inventory.Lacks(userspace.RoleNamed("perftest")) && len(look.Supply.Unreachable) == 0 && !have.supplies("perftest")
	if len(needed)+len(given) == 0 && !noPerftest && !slices.Contains(packagesKey.Values(look), fromSource) {
		return nil
	}
	var options []step.Option
	for _, spec := range slices.Concat(given, userspace.ProjectNames()) {
		project, err := userspace.ParseProject(spec)
		if err != nil || slices.ContainsFunc(options, func(o step.Option) bool { return o.Label == project.Name }) {
			continue
		}
		options = append(options, step.Option{
			Value: spec, Label: project.Name, Hint: project.Source.Place(), Recommended: needed[project.Name],
			Detail: "For another source, put build = [\"" + project.Name + "=SOURCE\"] under [userspace] in an answers file.",
		})
	}
	return look.Tick(buildKey, "Build any of these from source?", options)
}

var packageFormats = map[string]userspace.Format{"debian": userspace.Deb, "el": userspace.RPM, "suse": userspace.RPM}

func askFormat(look *step.Look, platform pkgmgr.Platform) userspace.Format {
	var options []step.Option
	if format := string(pkgmgr.Lookup(platform, packageFormats)); format != "" {
		options = append(options, step.Option{Value: format, Label: "As " + format + " packages", Hint: "the package manager knows them"})
	}
	options = append(options, step.Option{
		Value: string(userspace.Plain), Label: "As plain files", Hint: "with a manifest, so that undo can remove them",
	})
	options[0].Recommended = true
	return userspace.Format(look.Choose(formatKey, "How should they be installed, under "+host.Prefix+"?", options...))
}

// packages names what the builds need from the distribution.
func (s sources) packages(view *step.View, platform pkgmgr.Platform) []string {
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
func (s sources) plan(ctx context.Context, view *step.View, platform pkgmgr.Platform, p step.Plan) (step.Plan, error) {
	var building []step.Action
	artifacts := slices.Clone(s.artifacts)
	for _, build := range s.builds {
		building = append(building, build.Plan(view)...)
		artifacts = append(artifacts, build.Artifact())
	}
	if len(building) > 0 {
		p.Actions = append(p.Actions, building...)
		return p.ThenAgain("What is built is installed afterwards."), nil
	}
	// A package's file can be tried only when what it needs is there.
	install := slices.IndexFunc(p.Actions, func(a step.Action) bool { return a.Kind == change.InstallPackages })
	if install >= 0 && len(artifacts) > 0 {
		p.Actions[install].Replan = true
		p.Pending = "What was built is installed once the packages that it needs are there."
		return p, nil
	}
	for _, artifact := range artifacts {
		actions, err := artifact.PlanInstall(ctx, view, platform)
		if err != nil {
			return p, err
		}
		p.Actions = append(p.Actions, actions...)
	}
	if s.systemWide {
		p.Actions = append(p.Actions, userspace.PlanSystemWide(view)...)
	}
	return p, nil
}

// shareBuilds has the other nodes install what was built here, in place of building it again.
func shareBuilds(view *step.View, answers step.Answers) {
	specs, given := answers[buildKey.Name]
	if !given {
		return
	}
	stillToBuild := []string{}
	for _, spec := range specs {
		project, _ := userspace.ParseProject(spec) // it was vetted as it was read
		if built := userspace.InstalledArtifact(view, workshop.SystemBase, project.Name); built != "" {
			answers[builtKey.Name] = append(answers[builtKey.Name], string(built))
		} else {
			stillToBuild = append(stillToBuild, spec)
		}
	}
	answers[buildKey.Name] = stillToBuild
}
