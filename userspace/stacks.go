package userspace

import (
	"context"
	"slices"

	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

var (
	// The packages that are built from one release of rdma-core, or against it, under their names on Debian and on RPM systems.
	coreLibraries = []string{"libibverbs1", "libibverbs"}
	coreUsers     = []string{"ibverbs-providers", "librdmacm1", "librdmacm1t64", "librdmacm", "ibverbs-utils", "libibverbs-utils",
		"rdmacm-utils", "librdmacm-utils", "infiniband-diags", "perftest"}
	// NVIDIA's versions have its name, its release's year and month in front, or that release's number behind.
	vendorVersion = lazy.Regexp(`(?i)mlnx|ofed|^(\d+:)?2\d[01]\d\.|\.2\d[01]\d{4}$`)
)

func (e examination) findMixedLibraries(ctx context.Context, found *check.Collector) {
	local := e.Glob("/usr/local/lib*/libibverbs.so.1")
	if len(local) > 0 && len(e.Libraries("/usr", "libibverbs.so.1")) > 0 {
		found.Add(local[0], "Remove one of the two.", "There is a second libibverbs at %s.", local[0])
	}
	said, isBroken := e.library(ctx).complaint(codeMixed)
	versions := pkgmgr.Versions(ctx, e.View, slices.Concat(coreLibraries, coreUsers)...)
	library := coreLibraries[max(slices.IndexFunc(coreLibraries, func(name string) bool { return versions[name] != "" }), 0)]
	isVendors := vendorVersion().MatchString(versions[library])
	// The distribution's programs run on the vendor's newer libraries, but its providers do not.
	odd := slices.DeleteFunc(slices.Clone(coreUsers), func(name string) bool {
		return versions[name] == "" || vendorVersion().MatchString(versions[name]) == isVendors || isVendors && name != "ibverbs-providers"
	})
	switch {
	case versions[library] != "" && len(odd) > 0:
		found.Add(library, "Take them all from one source. Finish the vendor's install, or remove its packages and run rdma-setup.",
			"%s (%s) and %s (%s) come from different stacks: the vendor's and the distribution's.",
			library, versions[library], text.Few(odd), versions[odd[0]]).When(!e.library(ctx).asked, check.Warn).When(isBroken, check.Fail)
	case isBroken:
		found.Add(said.Subject, said.Fix, "ibv_devinfo does not start: %s", said.Line).When(true, check.Fail)
	case isVendors && !e.Exists("/sys/module/mlx_compat") && !e.Exists("/etc/infiniband/info"):
		found.Add(library, "If a job fails with \"Protocol not supported\", use the libraries that go with the host's driver.",
			"%s is the vendor's (%s), and the driver is the kernel's own, which may lack calls that it makes.", library, versions[library])
	}
}
