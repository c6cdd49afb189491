package hw

import (
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// This file says where the usual cures for a slow bus do harm, or nothing.

// IsArm reports whether the machine has 64-bit Arm processors. There the IOMMU is never bypassed: before Linux 6.11,
// CUDA on Grace fails without it (NVIDIA/NV-Kernels, pull request 22).
func IsArm(view *host.View) bool {
	if arch := view.Text("/proc/sys/kernel/arch"); arch != "" {
		return arch == "aarch64"
	}
	// That file came with Linux 6.1.
	return strings.Contains(view.Text("/proc/cpuinfo"), "CPU implementer") || strings.HasSuffix(view.KernelRelease(), "aarch64")
}

// HasDataDirect reports whether a ConnectX-8 has a function of its own beside the GPUs. Some bridges must then redirect
// and others must not, as compute_acs in rdma-core's kernel-boot/rdma_topo works out.
func HasDataDirect(view *host.View) bool {
	return slices.ContainsFunc(view.PCI(), func(f host.PCIFunction) bool { return f.Vendor == "15b3" && f.Device == "2100" })
}

// RefusesPCIWrites reports whether the kernel is locked down (LOCKDOWN_PCI_ACCESS in drivers/pci/pci-sysfs.c).
// setpci then changes nothing, and still exits with 0 (pciutils, lib/sysfs.c).
func RefusesPCIWrites(view *host.View) bool {
	mode := view.Text("/sys/kernel/security/lockdown")
	return mode != "" && !strings.Contains(mode, "[none]")
}

// HowToStopRedirects is the advice for ACS between a GPU and its adapter.
func HowToStopRedirects(view *host.View) string {
	const unless = "Unless virtual machines use these devices, switch ACS off"
	if RefusesPCIWrites(view) {
		return unless + " in the firmware's settings, or boot with pci=disable_acs_redir= and the bridges. A locked-down kernel refuses setpci."
	}
	return unless + ": in the firmware's settings, or with the GPU step."
}
