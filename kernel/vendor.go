package kernel

import (
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// VendorStack is NVIDIA's replacement for the kernel's RDMA modules. Nothing else may be mixed with it:
// a module built for the kernel's own core does not load on the vendor's.
type VendorStack struct{ Name string }

// FindVendorStack returns the stack that is installed, or nil.
func FindVendorStack(view *host.View) *VendorStack {
	if !slices.ContainsFunc([]string{"/etc/infiniband/info", "/usr/bin/ofed_info", "/usr/src/ofa_kernel", "/sys/module/mlx_compat"},
		view.Exists) {
		return nil
	}
	if view.Exists("/opt/mellanox/doca") || strings.Contains(view.Text("/usr/bin/ofed_info"), "OFED-internal") {
		return &VendorStack{"DOCA-OFED"}
	}
	return &VendorStack{"MLNX_OFED"}
}

// Covers reports whether the stack has been built for a kernel.
func (*VendorStack) Covers(view *host.View, k *Kernel) bool {
	return k.Module("mlx_compat") <= Unknown ||
		slices.ContainsFunc([]string{"/*/mlnx-ofa_kernel", "/updates/dkms/mlx_compat.ko*"}, func(pattern string) bool {
			return len(view.Glob(view.ModulesDir(k.Release)+pattern)) > 0
		})
}

// NeedsInstaller says how to rebuild a stack that is not under DKMS.
func (s *VendorStack) NeedsInstaller(k *Kernel) error {
	fix := "In the folder of the MLNX_OFED installer, run \"./mlnxofedinstall --add-kernel-support\" under that kernel, then reboot."
	if s.Name == "DOCA-OFED" {
		fix = "Run /opt/mellanox/doca/tools/doca-kernel-support (package doca-extra), install the package that it makes, then reboot."
	}
	return &check.Finding{
		Code: "kernel.vendor-stack-stale", Severity: check.Fail, Subject: s.Name,
		Observed: s.Name + " is installed, but has no modules for kernel " + k.Release + ".",
		Why:      "It replaces the kernel's RDMA modules, and must be built again for each kernel by its own tools.",
		Fix:      fix,
	}
}

// Lacks explains features that cannot be added beside the stack.
func (s *VendorStack) Lacks(titles []string) error {
	return &check.Finding{
		Code: "kernel.mixed-stacks", Severity: check.Fail, Subject: s.Name,
		Observed: s.Name + " runs RDMA on this machine, and it lacks " + text.List(titles, "and") + ".",
		Why:      "A module from anywhere else would not load on its core.",
		Fix:      "Do without, or install " + s.Name + " again with that part (such as --with-nvmf or --with-nfsrdma), or remove it.",
	}
}
