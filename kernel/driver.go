package kernel

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/workshop"
)

// dkmsPrefix starts the name of every DKMS package that we make.
const dkmsPrefix = "rdma-setup-"

// BuildsAlone reports whether each lacking feature is a driver that can be added to this kernel as it stands.
func (k *Kernel) BuildsAlone(lacking []Feature) bool {
	config := k.Known()
	return config.values["MODULES"] != "n" && !slices.ContainsFunc(lacking, func(feature Feature) bool {
		family := feature.family()
		return family == nil || family.Source == "" || !family.Holds(config.Version) ||
			k.Config != nil && slices.ContainsFunc(config.Settings([]Feature{feature}), func(s Setting) bool { return s.Parent && !s.OK })
	})
}

// PlanDrivers plans the build of the lacking drivers under DKMS, which builds them again after a kernel upgrade.
func (k *Kernel) PlanDrivers(
	ctx context.Context, view *host.View, supply change.Supply, lacking []Feature, named workshop.Source,
) ([]change.Action, error) {
	p := packagingOf(view, k.Release)
	source, err := p.findSource(view, named)
	if err != nil {
		return nil, err
	}
	packages := slices.Concat(p.DriverTools, source.packages)
	if lock := ReadLockdown(view); lock.SecureBoot {
		packages = append(packages, p.Signing...)
	} else if lock.Reason != "" {
		return nil, lock.finding(k.Release)
	}
	actions, err := p.ensureWithHeaders(ctx, view, supply, k.Release, packages...)
	if _, explained := errors.AsType[*check.Finding](err); explained {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("cannot get what a driver build needs: %w", err)
	}
	if last := len(actions) - 1; last >= 0 && p.SourceTrees != "" && slices.Contains(source.packages, p.Source) {
		actions[last].Replan = true // which folder has the code is known only once it is there
	}
	if source.IsRemote() || source.Checksum() != "" {
		clone := workshop.New(workshop.DefaultBase(), "linux", source.Stamp(view))
		actions, source.Source = append(actions, clone.Fetch(view, source.Source)...), workshop.Source(clone.Tree())
	}
	for _, feature := range lacking {
		actions = append(actions, k.planDKMS(view, feature.family(), source.Source)...)
	}
	return actions, nil
}

func (k *Kernel) planDKMS(view *host.View, family *hw.Family, source workshop.Source) []change.Action {
	name, series := dkmsPrefix+family.RDMAModule, SourceSeries(k.Release)
	dir, building := "/usr/src/"+name+"-"+series, "/var/lib/dkms/"+name+"/"+series+"/build"
	// DKMS reads its file as a shell script, and fills in these two variables.
	makeLine := strings.ReplaceAll(host.Quote(driverMake(family, "@headers@", "@tree@")), "@tree@", "${dkms_tree}/"+name+"/"+series+"/build")
	actions := change.EnsureFile(view, "Tell DKMS how to build "+family.RDMAModule+" for Linux "+series, dir+"/dkms.conf",
		assets.Render("dkms.conf", map[string]string{
			"Name": name, "Series": series, "SeriesPattern": regexp.QuoteMeta(series), "Module": family.RDMAModule, "Folder": family.Source,
			"Make": strings.ReplaceAll(makeLine, "@headers@", "${kernel_source_dir}"),
		}))

	unpack := change.Action{Kind: change.RunCommand, Summary: "Take the driver's folder out of the kernel's source",
		Running: change.Running{Command: new(source.CopyTo(dir, driverFolders(family)...))}}
	build := k.dkmsInstall(family.RDMAModule, dkmsPackage{name: name, version: series})
	build.Watch = watchDriver(building, family)
	// After an upgrade within the series the source is there, and the builds for other kernels must stay.
	if view.Exists(dir+"/"+family.Source) && view.Exists("/var/lib/dkms/"+name+"/"+series) {
		return append(actions, build.UndoneBy(change.Run("Remove that build of "+family.RDMAModule, "dkms", "unbuild", "-m", name, "-v",
			series, "-k", k.Release)))
	}
	return append(actions,
		unpack.UndoneBy(change.Run("Delete the driver's source", "rm", "-rf", dir+"/drivers")),
		build.UndoneBy(change.Run("Remove "+family.RDMAModule+" from DKMS and from every kernel", "dkms", "remove", "-m", name, "-v",
			series, "--all")))
}

func driverFolders(family *hw.Family) []string {
	return append([]string{family.Source}, family.Borrows...)
}

// driverMake builds one driver against a kernel's headers. Its Makefile looks for borrowed headers in the
// kernel's tree, where an installed kernel has none.
func driverMake(family *hw.Family, headers, tree string) []string {
	args := []string{"make", "-C", headers, "M=" + tree + "/" + family.Source, "CONFIG_" + family.Options[0] + "=m"}
	if len(family.Borrows) > 0 {
		args = append(args, "KCFLAGS=-I"+tree+"/"+strings.Join(family.Borrows, " -I"+tree+"/"))
	}
	return append(args, "modules")
}

func watchDriver(tree string, family *hw.Family) func(*host.View) float64 {
	return watchObjects(func(view *host.View) []string {
		return expectedObjects(view, tree+"/"+family.Source, func(symbol string) bool { return symbol == family.Options[0] })
	})
}

// TrialBuild compiles one driver against an installed kernel's headers, and installs nothing.
// It returns the actions and the module file that they make.
func TrialBuild(view *host.View, base, kernel string, family *hw.Family, named workshop.Source) ([]change.Action, string, error) {
	p, headers := packagingOf(view, kernel), view.ModulesDir(kernel)+"/build"
	source, err := p.findSource(view, named)
	switch {
	case family.Source == "":
		return nil, "", fmt.Errorf("%s cannot be built apart from its kernel", family.RDMAModule)
	case err != nil:
		return nil, "", err
	case !view.Exists(headers + "/Makefile"):
		return nil, "", fmt.Errorf("kernel %s has no headers at %s; install %s", kernel, headers, p.Headers)
	case !source.IsGit() && len(source.packages) > 0:
		return nil, "", fmt.Errorf("the kernel's source is not here; install %s, or name another source", source.packages[0])
	}
	shop := workshop.New(base, family.RDMAModule, source.Stamp(view), kernel)
	compile := shop.Run("Build "+family.RDMAModule+" for "+kernel, append(driverMake(family, headers, shop.Tree()), workshop.Jobs())...)
	compile.Kind, compile.Watch = change.Compile, watchDriver(shop.Tree(), family)
	module := shop.Tree() + "/" + family.Source + "/" + family.RDMAModule + ".ko"
	return append(shop.Fetch(view, source.Source, driverFolders(family)...), compile), module, shop.CheckRoom(view, 100<<20)
}

// DriverTools names what any DKMS build for this kernel needs.
func (k *Kernel) DriverTools(ctx context.Context, view *host.View) []string {
	p := packagingOf(view, k.Release)
	now, later := p.headerPackages(ctx, view, k.Release)
	return withoutEmpty(p.DriverTools, []string{now, later})
}
