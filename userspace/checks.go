package userspace

import (
	"context"
	"io/fs"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
)

// Checks look at what stands between a device and the programs that want it.
func Checks(s *hw.Survey) []check.Check {
	// onceThereIsADevice keeps quiet while the kernel has nothing to offer, or the files are unknown.
	onceThereIsADevice := func(look func(found *check.Collector)) func(context.Context, *check.Collector) {
		return func(_ context.Context, found *check.Collector) {
			if len(s.Devices) > 0 && s.Whole() {
				look(found)
			}
		}
	}
	return []check.Check{{
		Code: "userspace.device-node-missing", Severity: check.Fail, Step: "userspace",
		Why: "Programs reach a device through these files.",
		Look: onceThereIsADevice(func(found *check.Collector) {
			fix := "Run rdma-setup, which makes them again."
			if container := s.Container(); container != "" {
				fix = "This is a container (" + container + "): pass /dev/infiniband in from its host."
			}
			// A container is often given only some of its host's devices.
			if missing := missingNodes(s.View); len(missing) > 0 {
				found.Add(missing[0].path, fix, "The kernel has the device, but %s is missing.", missing[0].path).
					When(s.Container() != "" && len(s.Glob("/dev/infiniband/uverbs*")) > 0, check.Info)
			}
		}),
	}, {
		Code: "userspace.device-node-denied", Severity: check.Warn,
		Why: "RDMA then works for root, and for nobody else.",
		Look: onceThereIsADevice(func(found *check.Collector) {
			for _, node := range s.Glob("/dev/infiniband/uverbs*") {
				if info, err := s.Stat(node); err == nil && info.Mode().Perm()&fs.FileMode(0o066) == 0 {
					found.Add(node, "chmod a+rw "+node, "Only its owner may open %s.", node)
				}
			}
		}),
	}, {
		Code: "userspace.provider-missing", Severity: check.Fail, Step: "userspace", Hides: []string{"userspace.tools-missing"},
		Why: "Without its provider library, programs silently find no device at all.",
		Look: onceThereIsADevice(func(found *check.Collector) {
			families, spare := s.Families()
			for _, f := range families {
				if f.Provider != "" && !hasProvider(s.View, f.Provider) {
					found.Add(f.Provider, "Run rdma-setup, or install ibverbs-providers (Debian) or libibverbs (RPM).",
						"The %s provider is not installed.", f.Provider).When(spare[f], check.Info)
				}
			}
		}),
	}, {
		Code: "userspace.memlock-low", Severity: check.Fail, Step: "userspace",
		Why: "RDMA locks its buffers in memory. Root is not bound by the limit, so a test can pass while jobs fail.",
		Look: onceThereIsADevice(func(found *check.Collector) {
			for _, launcher := range LimitedLaunchers(s.View) {
				found.Add(launcher, "Run rdma-setup, which sets LimitMEMLOCK=infinity for its service; then restart it.",
					"%s, and so every job that it starts, may lock too little memory.", launcher)
			}
			if limit, set := loginLimit(s.View); limit <= lowLimit {
				// The kernel's default of 8 MiB is enough for small programs.
				found.Add("logins", "Run rdma-setup, then log in again.", "Users may lock only %s of memory.", text.Size(limit)).
					When(!set && limit >= 8<<20, check.Warn).When(someUsersUnlimited(s.View), check.Info)
			}
		}),
	}, {
		Code: "userspace.mixed-libraries", Severity: check.Info,
		Why: "Programs load whichever comes first, and each copy works only with its own providers.",
		Look: onceThereIsADevice(func(found *check.Collector) {
			local := s.Glob("/usr/local/lib*/libibverbs.so.1")
			if len(local) > 0 && len(libraries(s.View, "/usr", "libibverbs.so.1")) > 0 {
				found.Add(local[0], "Remove one of the two.", "There is a second libibverbs at %s.", local[0])
			}
		}),
	}, {
		Code: "userspace.tools-missing", Severity: check.Info, Step: "userspace",
		Why: "Without them, nothing here can prove that RDMA works.",
		Look: onceThereIsADevice(func(found *check.Collector) {
			if missing := slices.DeleteFunc([]string{"ibv_devinfo", "ib_write_bw"}, s.HasProgram); len(missing) > 0 {
				found.Add(missing[0], "Run rdma-setup.", "Not installed: %s.", text.List(missing, "and"))
			}
		}),
	}}
}

func libraries(view *host.View, prefix, pattern string) []string {
	return slices.Concat(view.Glob(prefix+"/lib*/"+pattern), view.Glob(prefix+"/lib/*-linux-*/"+pattern))
}

// hasProvider wants the entry and the library under one prefix, since libibverbs looks only under its own.
func hasProvider(view *host.View, provider string) bool {
	for etc, prefix := range map[string]string{"/etc": "/usr", "/usr/local/etc": "/usr/local", host.Prefix + "/etc": host.Prefix} {
		library := "lib" + provider + "-rdmav*.so"
		if view.Exists(etc+"/libibverbs.d/"+provider+".driver") && len(libraries(view, prefix, "libibverbs.so.1")) > 0 &&
			len(libraries(view, prefix, "libibverbs/"+library))+len(libraries(view, prefix, library)) > 0 {
			return true
		}
	}
	return false
}
