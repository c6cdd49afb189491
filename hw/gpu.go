package hw

import (
	"slices"
	"strconv"

	"rdma-setup/internal/host"
)

// The makers of GPUs, by their PCI IDs.
const (
	NVIDIA = "10de"
	AMD    = "1002"
)

// isGPU leaves out the plain display adapter that every server has, which on older ones is ATI's.
func isGPU(function host.PCIFunction) bool {
	const display = "0300"
	if function.Vendor == AMD && function.Class == display {
		return function.Driver == "amdgpu"
	}
	return (function.Vendor == NVIDIA || function.Vendor == AMD) &&
		slices.Contains([]string{display, "0302", "0380", "1200"}, function.Class)
}

// GPUs lists the PCI addresses of the machine's GPUs.
func (s *Survey) GPUs() []string { return s.gpus }

// NUMANode is the processor that a device is attached to, or -1 if that is unknown.
func (s *Survey) NUMANode(device Device) int {
	if device.Parent != "" {
		return -1
	}
	node, err := strconv.Atoi(s.Text(device.File("device/numa_node")))
	if err != nil {
		return -1
	}
	return node
}
