package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/release"
)

// packaging is a row of assets/kernel-packages.toml, which explains it. A field is empty where there is no such package.
type packaging struct {
	ExtraModules string            `toml:"extra_modules"`
	Headers      string            `toml:"headers"`
	HeadersMeta  string            `toml:"headers_meta"`
	Source       string            `toml:"source"`
	SourceAt     string            `toml:"source_at"`
	SourceTrees  string            `toml:"source_trees"`
	SourceSeries map[string]string `toml:"source_series"`
	SourceAdvice string            `toml:"source_advice"`
	Git          string            `toml:"git"`
	DriverTools  []string          `toml:"driver_tools"`
	KernelTools  []string          `toml:"kernel_tools"`
	Pahole       string            `toml:"pahole"`
	Curses       string            `toml:"curses"`
	Signing      []string          `toml:"signing"`
	Format       Format            `toml:"format"`

	kernel string // the release that the names are filled in for
}

var packagings = assets.Table[map[string]packaging]("kernel-packages.toml")

// flavour follows a hyphen, or a plus sign in the RHEL family.
var flavour = lazy.Regexp(`-([a-z][a-z0-9-]*)$|\+(64k|rt|debug)(-\w+)?$`)

// packagingOf fills the distribution's names in for one kernel.
func packagingOf(view *host.View, kernel string) packaging {
	platform, _ := pkgmgr.PlatformOf(view) // an unknown one has no packages, and can still build from a folder
	p := pkgmgr.Lookup(platform, *packagings())
	p.kernel = kernel
	p.Format, p.Git = cmp.Or(p.Format, Tree), cmp.Or(p.Git, "git")
	ending := flavour().FindString(kernel)
	fill := strings.NewReplacer("{release}", kernel, "{series}", release.Parse(kernel).Series(), "{flavour}", strings.TrimLeft(ending, "-+"),
		"{build}", strings.TrimSuffix(kernel, ending), "{kernel}", rpmName(kernel, ending), "{arch}", pkgmgr.RPMArch())
	for _, name := range []*string{&p.ExtraModules, &p.Headers, &p.HeadersMeta, &p.Source, &p.SourceAt, &p.SourceAdvice} {
		*name = fill.Replace(*name)
	}
	return p
}

// rpmName is the name of a kernel's package in the RHEL family.
func rpmName(kernel, ending string) string {
	switch {
	case strings.Contains(kernel, "uek."):
		return "kernel-uek"
	case strings.HasPrefix(ending, "+"):
		return "kernel-" + ending[1:]
	case strings.Contains(kernel, ".rt"):
		return "kernel-rt"
	}
	return "kernel"
}

// rebased matches the kernels of RHEL and SLES, as far as the number of the minor release or service pack.
var rebased = lazy.Regexp(`^(\d+\.\d+\.\d+-\d+)\.(?:[\d.]*el\d+(?:_\d+)?\.[^e])|^(\d+\.\d+\.\d+-1[56]\d{4})\.`)

// SourceSeries names the kernels whose drivers build from one source. RHEL and SLES keep their Linux version for years,
// but take newer RDMA code with each minor release.
func SourceSeries(kernel string) string {
	if match := rebased().FindStringSubmatch(kernel); match != nil {
		return cmp.Or(match[1:]...)
	}
	return release.Parse(kernel).Series()
}

// headerPackages names what provides a kernel's headers now, and what keeps providing them after upgrades. Either may be "".
func (p packaging) headerPackages(ctx context.Context, view *host.View, kernel string) (now, later string) {
	if !view.Exists(view.ModulesDir(kernel) + "/build/Makefile") {
		now = p.Headers
	}
	// A kernel from backports or a hardware-enablement line has a meta package of its own; follow the installed one.
	if line := kernelLineOf(ctx, view, kernel); line != "" {
		return now, "linux-headers-" + line
	}
	return now, p.HeadersMeta
}

// kernelLineOf names the line of kernels that a Debian-family machine follows, such as amd64 or virtual-hwe-22.04, or returns "".
func kernelLineOf(ctx context.Context, view *host.View, kernel string) string {
	for name, entry := range installedPackages(ctx, view) {
		line, isImage := strings.CutPrefix(name, "linux-image-")
		if isImage && entry.Present() && slices.ContainsFunc(entry.Needs, func(need []string) bool { return need[0] == "linux-image-"+kernel }) {
			return line
		}
	}
	return ""
}

// PlanExtraModules installs the package that ExtraModules names. On Ubuntu that serves one kernel only, so it also installs
// the meta package that brings the next one's, unless that would bring a new kernel now.
func (k *Kernel) PlanExtraModules(ctx context.Context, view *host.View, supply change.Supply, name string) ([]change.Action, error) {
	alone, err := supply.Ensure(ctx, view, []string{name})
	if err != nil || !strings.HasPrefix(name, "linux-modules-extra-") {
		return alone, err
	}
	line := cmp.Or(kernelLineOf(ctx, view, k.Release), strings.TrimPrefix(flavour().FindString(k.Release), "-"))
	meta := "linux-modules-extra-" + line
	if rest, isGeneric := strings.CutPrefix(strings.Replace(line, "virtual", "generic", 1), "generic"); isGeneric {
		meta = "linux-image-extra-virtual" + rest
	}
	offered := supply.Available(ctx, view, []string{name, meta})
	both, err := supply.Ensure(ctx, view, []string{name, meta})
	bringsKernel := slices.ContainsFunc(both, func(a change.Action) bool { return a.Carries(change.RiskNewKernel) })
	if err == nil && !bringsKernel && (offered == nil || offered[meta] != "") {
		return both, nil
	}
	if last := len(alone) - 1; last >= 0 && bringsKernel {
		alone[last].Details = append(alone[last].Details, "This serves only kernel "+k.Release+". With your next upgrade, install "+meta+" too.")
	}
	return alone, nil
}

// ensureWithHeaders plans the install of some packages and of a kernel's headers.
func (p packaging) ensureWithHeaders(
	ctx context.Context, view *host.View, supply change.Supply, kernel string, names ...string,
) ([]change.Action, error) {
	now, later := p.headerPackages(ctx, view, kernel)
	actions, err := supply.Ensure(ctx, view, withoutEmpty(names, []string{now, later}))
	// Since Debian 13, the newest headers bring their kernel along. A driver is no reason to change kernels.
	if later != "" && slices.ContainsFunc(actions, func(a change.Action) bool { return a.Carries(change.RiskNewKernel) }) {
		actions, err = supply.Ensure(ctx, view, withoutEmpty(names, []string{now}))
	}
	if lacking, ok := errors.AsType[*pkgmgr.NotOfferedError](err); ok && slices.Contains(lacking.Names, now) {
		err = fmt.Errorf("%w; the headers of an old kernel leave the mirrors, so upgrade the kernel, reboot, and try again", err)
	}
	return actions, err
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

func withoutEmpty(names ...[]string) []string {
	return slices.DeleteFunc(slices.Concat(names...), func(name string) bool { return name == "" })
}
