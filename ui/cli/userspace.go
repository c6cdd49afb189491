package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/workshop"
	"rdma-setup/steps/step"
	"rdma-setup/ui"
	"rdma-setup/userspace"
)

func (a *app) userspaceCommand() *cobra.Command {
	var recipe userspace.Recipe
	format := []string{""}
	build := &cobra.Command{
		Use:   "build NAME[=SOURCE]...",
		Short: "Build " + strings.Join(userspace.ProjectNames(), ", ") + " or another autotools project; installs nothing",
		Long: "Build RDMA libraries and tools from source. It installs nothing, and needs no root.\n\n" +
			"SOURCE is a folder, a tarball, a git URL#REF, or a tarball's URL#sha256=HEX.\nThese have a pinned one: " +
			strings.Join(userspace.ProjectNames(), ", ") + ".",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if err := checkNames("format", format, []string{string(userspace.Plain), string(userspace.Deb), string(userspace.RPM)}); err != nil {
				return err
			}
			recipe.Format = userspace.Format(format[0])
			if recipe.Projects, err = parseProjects(args); err != nil {
				return usageError{err}
			}
			if recipe.Under, err = filepath.Abs(recipe.Under); err != nil {
				return err
			}
			return a.buildUserspace(command.Context(), recipe)
		},
	}
	build.Flags().StringVar(&format[0], "format", string(userspace.Plain), "`prefix` (an archive with a manifest), deb or rpm")
	build.Flags().StringVar(&recipe.Under, "dir", workshop.DefaultBase(), "build under this `DIR`")
	build.Flags().BoolVar(&recipe.Debug, "debug", false, "build without optimisation, and with symbols")
	a.jsonFlag(build)
	command := &cobra.Command{
		Use:   "userspace",
		Short: "Build RDMA libraries and tools from source",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("userspace needs: build") },
	}
	command.AddCommand(build)
	return command
}

func parseProjects(specs []string) ([]userspace.Project, error) {
	var projects []userspace.Project
	for _, spec := range specs {
		if name, source, ok := strings.Cut(spec, "="); ok {
			source, err := absoluteSource(source)
			if err != nil {
				return nil, err
			}
			spec = name + "=" + source
		}
		project, err := userspace.ParseProject(spec)
		if err != nil {
			return nil, err
		}
		projects = append(projects, project)
	}
	return projects, nil
}

// absoluteSource lets a source on the command line be a relative path.
func absoluteSource(source string) (_ string, err error) {
	if !workshop.Source(source).IsRemote() {
		source, err = filepath.Abs(source)
	}
	return source, cmp.Or(err, workshop.CheckSource(source))
}

func (a *app) buildUserspace(ctx context.Context, recipe userspace.Recipe) error {
	view := a.localView()
	platform, _ := pkgmgr.PlatformOf(view) // on an unknown one, the build itself says what it lacks
	builds, err := userspace.NewBuilds(view, platform, recipe)
	if err != nil {
		return err
	}
	var actions []change.Action
	var tools, quoted []string
	results := []fields{}
	for _, build := range builds {
		actions, tools = append(actions, build.Plan(view)...), append(tools, build.Tools()...)
		quoted = append(quoted, strconv.Quote(string(build.Artifact())))
		results = append(results, fields{"name": build.Name, "path": build.Artifact(), "source_rpm": build.SourceRPM()})
	}
	if err := requirePackages(ctx, view, tools); err != nil {
		return err
	}
	if _, err := a.runBuild(ctx, recipe.Under, actions); err != nil {
		return err
	}
	if a.json {
		return printJSON(a.stdout, fields{"builds": results})
	}
	ui.Print(a.stdout, step.Screen{Mark: step.Good, Lead: "Built. To install it, here or on a like node, put this in an answers file:"})
	_, err = fmt.Fprintf(a.stdout, "[userspace]\nbuilt = [\n  %s,\n]\n", strings.Join(quoted, ",\n  "))
	return err
}

// requirePackages names what a build lacks, since these commands install nothing themselves.
func requirePackages(ctx context.Context, view *host.View, names []string) error {
	manager, unknown := pkgmgr.For(view)
	if unknown != nil {
		return nil // the build itself will say
	}
	missing := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(names, manager.Installed(ctx, view).Has))))
	if len(missing) > 0 {
		return fmt.Errorf("the build needs these packages first: %s", strings.Join(missing, " "))
	}
	return nil
}
