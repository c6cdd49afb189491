package kernel

import (
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// CheckUsable says why RDMA cannot be set up from where we run, or returns nil.
func CheckUsable(view *host.View) error {
	hasCore := view.Exists("/sys/class/infiniband")
	release := view.KernelRelease()
	finding := &check.Finding{Code: "kernel.no-modules", Severity: check.Fail, Subject: release}
	container := view.Container()
	switch {
	case container != "" && len(view.List("/dev/infiniband")) == 0:
		finding.Code, finding.Subject = "kernel.container", container
		finding.Observed = "This is a container (" + container + "), and it has been given no RDMA device."
		finding.Why = "A container borrows its host's kernel, so drivers cannot be set up from inside it."
		finding.Fix = "Run rdma-setup on the host, then pass /dev/infiniband into the container."
	case hasCore || !view.Whole() || release == "":
		return nil
	case !view.Exists("/proc/modules"):
		finding.Observed = "Kernel " + release + " has no RDMA built in, and cannot load modules."
		finding.Why = "It was built without module support, so no driver can be added to it."
		finding.Fix = "Install and boot your distribution's standard kernel, or make one with \"rdma-setup kernel build\"."
	case !view.Exists(view.ModulesDir(release)):
		finding.Observed = "Kernel " + release + " is running, but its modules are not on this disk."
		finding.Why = "The folder /lib/modules/" + release + " is missing: an upgrade has replaced it, or the kernel comes from a hypervisor."
		finding.Fix = "Reboot into an installed kernel, or install the package that this kernel came from."
	default:
		return nil
	}
	return finding
}
