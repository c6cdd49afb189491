package kernel

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/pkgmgr"
	"rdma-setup/internal/system/release"
)

// packaging is a row of assets/kernel-packages.toml, which explains it. A field is empty where there is no such package.
type packaging struct {
	ExtraModules string   `toml:"extra_modules"`
	Headers      string   `toml:"headers"`
	HeadersMeta  string   `toml:"headers_meta"`
	Source       string   `toml:"source"`
	SourceAt     string   `toml:"source_at"`
	DriverTools  []string `toml:"driver_tools"`
	KernelTools  []string `toml:"kernel_tools"`
	Pahole       string   `toml:"pahole"`
	Curses       string   `toml:"curses"`
	Signing      []string `toml:"signing"`
	Format       Format   `toml:"format"`
}

var packagings = assets.Table[map[string]packaging]("kernel-packages.toml")

var flavour = regexp.MustCompile(`-([a-z][a-z0-9-]*)$`)

// packagingOf fills the distribution's names in for one kernel.
func packagingOf(view *host.View, kernel string) packaging {
	platform, _ := pkgmgr.PlatformOf(view) // an unknown one has no packages, and can still build from a folder
	p := pkgmgr.Lookup(platform, *packagings())
	p.Format = cmp.Or(p.Format, Tree)
	fill := strings.NewReplacer("{release}", kernel, "{series}", release.Parse(kernel).Series(),
		"{flavour}", strings.TrimPrefix(flavour.FindString(kernel), "-"))
	for _, name := range []*string{&p.ExtraModules, &p.Headers, &p.HeadersMeta, &p.Source, &p.SourceAt} {
		*name = fill.Replace(*name)
	}
	return p
}

// headerPackages names what provides a kernel's headers now, and what keeps providing them after upgrades.
func (p packaging) headerPackages(ctx context.Context, view *host.View, kernel string) []string {
	var names []string
	if !view.Exists(view.ModulesDir(kernel) + "/build/Makefile") {
		names = append(names, p.Headers)
	}
	// A kernel from backports or a hardware-enablement line has a meta package of its own; follow the installed one.
	meta := p.HeadersMeta
	for name, entry := range installedPackages(ctx, view) {
		if strings.HasPrefix(name, "linux-image-") && entry.Present() &&
			slices.ContainsFunc(entry.Needs, func(need []string) bool { return need[0] == "linux-image-"+kernel }) {
			meta = strings.Replace(name, "image", "headers", 1)
		}
	}
	return append(names, meta)
}

func installedPackages(ctx context.Context, view *host.View) pkgmgr.Packages {
	manager, err := pkgmgr.For(view)
	if err != nil {
		return nil
	}
	return manager.Installed(ctx, view)
}

// ExtraModules names the package that holds the modules which a kernel's config promises and its disk lacks,
// or returns "" where no package is left to try.
func (k *Kernel) ExtraModules(ctx context.Context, view *host.View, lacking []Feature) string {
	name := packagingOf(view, k.Release).ExtraModules
	if !slices.ContainsFunc(lacking, func(f Feature) bool { return k.Feature(f) == FileMissing }) || installedPackages(ctx, view).Has(name) {
		return ""
	}
	return name
}

// HasPackagedSource reports whether the distribution offers this kernel's source in a form that can be installed.
func (k *Kernel) HasPackagedSource(view *host.View) bool {
	return packagingOf(view, k.Release).SourceAt != ""
}

func withoutEmpty(names ...[]string) []string {
	return slices.DeleteFunc(slices.Concat(names...), func(name string) bool { return name == "" })
}
