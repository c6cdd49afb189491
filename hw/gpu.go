package hw

import (
	"slices"

	"rdma-setup/internal/system/host"
)

// isGPU leaves out the plain display adapter that every server has.
func isGPU(function host.PCIFunction) bool {
	const nvidia, amd = "10de", "1002"
	return (function.Vendor == nvidia || function.Vendor == amd) && slices.Contains([]string{"0300", "0302", "0380", "1200"}, function.Class)
}

// GPUs lists the PCI addresses of the machine's GPUs.
func (s *Survey) GPUs() []string { return s.gpus }

// GPUsBeside lists the GPUs that are nearest to a device, of those that share a PCIe switch with it.
func (s *Survey) GPUsBeside(device Device) []string {
	if len(s.gpus) == 0 || device.PCIAddress == "" {
		return nil
	}
	for _, bridge := range bridgesAbove(s.Resolve(host.PCIDevices + "/" + device.PCIAddress)) {
		beside := slices.DeleteFunc(slices.Clone(s.gpus), func(gpu string) bool {
			return !slices.Contains(bridgesAbove(s.Resolve(host.PCIDevices+"/"+gpu)), bridge)
		})
		if len(beside) > 0 {
			return beside
		}
	}
	return nil
}

// NUMANode is the processor that a device is attached to, or -1 if that is unknown.
func (s *Survey) NUMANode(device Device) int {
	if device.Parent != "" || s.Text(device.File("device/numa_node")) == "" {
		return -1
	}
	return s.Int(device.File("device/numa_node"))
}
