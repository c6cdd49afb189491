package kernel

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/release"
	"rdma-setup/internal/workshop"
)

// origin is kernel source, with the packages that must be installed before it can be read.
type origin struct {
	workshop.Source
	packages []string
}

// findSource takes the source that the admin named, or else the distribution's.
func (p packaging) findSource(view *host.View, named workshop.Source) (origin, error) {
	if tree := p.treeWithCode(view); named == "" && tree != "" {
		return origin{Source: workshop.Source(tree)}, nil
	}
	switch {
	case named.IsGit():
		return origin{named, []string{p.Git}}, nil
	case named != "":
		err := named.Find(view)
		if err != nil || named.IsTarball() || view.Exists(string(named)+"/drivers/infiniband") {
			return origin{Source: named}, err
		}
		return origin{}, fmt.Errorf("%s is not a kernel's source: it has no folder drivers/infiniband", named)
	case p.SourceAt == "":
		return origin{}, fmt.Errorf("%s has no package that installs the kernel's source; name a folder, a tarball or a git URL",
			view.Distribution())
	case p.sourceIsInstalled(view):
		return origin{Source: workshop.Source(p.SourceAt)}, nil
	case p.SourceTrees != "" && installedPackages(context.Background(), view).Has(p.Source):
		return origin{}, fmt.Errorf("%s is installed, but no folder %s has the kernel's code; name the source", p.Source, p.SourceTrees)
	}
	return origin{workshop.Source(p.SourceAt), []string{p.Source}}, nil
}

func hasCode(view *host.View, tree string) bool {
	return view.Exists(tree + "/drivers/infiniband/core/device.c")
}

// treeWithCode chooses among several installed trees where the usual link leads to none with code, as beside Gentoo's
// ready-made kernel. It takes the kernel's own version, or else the newest of its series, or else the newest. It may return "".
func (p packaging) treeWithCode(view *host.View) string {
	if p.SourceTrees == "" || hasCode(view, p.SourceAt) {
		return ""
	}
	trees := slices.DeleteFunc(view.Glob(p.SourceTrees), func(tree string) bool { return !hasCode(view, tree) })
	version := func(tree string) string { return strings.TrimPrefix(path.Base(tree), "linux-") }
	slices.SortFunc(trees, func(a, b string) int { return slices.Compare(numbersIn(version(b)), numbersIn(version(a))) })
	for _, suits := range []func(tree string) bool{
		func(tree string) bool { return slices.Equal(numbersIn(version(tree)), numbersIn(p.kernel)) },
		func(tree string) bool {
			return release.Parse(version(tree)).Series() == release.Parse(p.kernel).Series()
		},
		func(string) bool { return true },
	} {
		if i := slices.IndexFunc(trees, suits); i >= 0 {
			return trees[i]
		}
	}
	return ""
}

// sourceIsInstalled looks inside a folder, since SUSE's headers fill the same one with all but the code.
func (p packaging) sourceIsInstalled(view *host.View) bool {
	return view.Exists(p.SourceAt) && (!view.Exists(p.SourceAt+"/drivers/infiniband/core/Makefile") || hasCode(view, p.SourceAt))
}

// SourceOnOffer reports whether the distribution has this kernel's source in a form that can be installed.
// If it has not, the advice says where to get it, where that is known.
func (k *Kernel) SourceOnOffer(ctx context.Context, view *host.View, supply change.Supply) (has bool, advice string) {
	p := packagingOf(view, k.Release)
	sure := p.SourceSeries[view.Distribution().Version]
	if p.SourceAt == "" || p.SourceSeries == nil || sure == release.Parse(k.Release).Series() || p.sourceIsInstalled(view) {
		return p.SourceAt != "", p.SourceAdvice
	}
	if offered := supply.Available(ctx, view, []string{"make", p.Source}); offered != nil {
		return offered[p.Source] != "", p.SourceAdvice
	}
	return sure == "", p.SourceAdvice
}
