package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// These files are there while a GPU's driver, or its module for peer memory, is loaded.
const (
	nvidiaDriver = "/sys/module/nvidia/initstate"
	amdDriver    = "/sys/module/amdgpu/initstate"
)

var peerMemoryFiles = []string{
	"/sys/module/nvidia_peermem/initstate", "/sys/module/nv_peer_mem/initstate", "/sys/kernel/mm/memory_peers/*/version",
}

// HasPeerMemory reports whether a GPU's driver has offered its memory to the RDMA stack. Without that, only dma-buf is left.
func HasPeerMemory(view *host.View) bool {
	return slices.ContainsFunc(peerMemoryFiles, func(pattern string) bool { return len(view.Glob(pattern)) > 0 })
}

// GPUFlags are the flags of perftest that put its buffer on a machine's GPU. The first takes the GPU's number.
func GPUFlags(view *host.View) []string {
	flag := "--use_cuda"
	if !view.Exists(nvidiaDriver) && view.Exists(amdDriver) {
		flag = "--use_rocm"
	}
	if HasPeerMemory(view) {
		return []string{flag}
	}
	return []string{flag, flag + "_dmabuf"}
}

// LackingGPUFlag names a flag that the machine's perftest needs for a GPU and was built without, or returns "".
func LackingGPUFlag(ctx context.Context, view *host.View) string {
	help, _ := view.Query(ctx, "ib_write_bw", "--help") // its status says nothing
	if !strings.Contains(help, "--size") {
		return ""
	}
	for _, flag := range GPUFlags(view) {
		if !strings.Contains(help, flag) {
			return flag
		}
	}
	return ""
}

// HowToBuildForGPU says how to get a perftest that can use a GPU's memory.
const HowToBuildForGPU = "Build perftest where CUDA or ROCm is installed: ./configure CUDA_H_PATH=/usr/local/cuda/include/cuda.h, " +
	"or ./configure --enable-rocm --enable-rocm-dmabuf."

// NearestPort finds the rail to measure a GPU on.
func NearestPort(pairs []hw.GPUPair, gpu int, node string) (hw.Port, error) {
	if gpu >= 0 && gpu < len(pairs) {
		return pairs[gpu].Port, nil
	}
	has := "none beside a port of the fabric"
	if len(pairs) > 0 {
		has = text.Count(len(pairs), "GPU") + ", counted from 0"
	}
	return hw.Port{}, fault(codeNoGPU, node, fmt.Sprintf("%s has no GPU %d.", node, gpu), "It has "+has+".",
		"Name another, or leave --gpu out.")
}

const codeNoGPU = "bench.no-gpu"

func (t Test) usesGPU(isServer bool) bool { return t.GPU != nil && (!isServer || !t.ServerHasNoGPU) }

// onGPU changes an end's command line so that its buffer is on the GPU. The view is that of the machine that it will run on.
func (t Test) onGPU(view *host.View, command []string) []string {
	flags := GPUFlags(view)
	flags[0] += "=" + strconv.Itoa(*t.GPU)
	// CUDA would otherwise count its GPUs from the fastest.
	return slices.Concat([]string{"env", "CUDA_DEVICE_ORDER=PCI_BUS_ID"}, command, flags)
}

// checkGPU says why an end cannot use a GPU's memory.
func (t Test) checkGPU(ctx context.Context, end End) error {
	const subject = "cannot measure from a GPU's memory"
	lacking := LackingGPUFlag(ctx, end.View)
	switch {
	case end.family.Software != "":
		return fault(codeNoGPU, end.Name, end.Name+" "+subject+".", end.Port.Device+" is a software device, which cannot reach it.",
			"Leave --gpu out.")
	case !end.View.Exists(nvidiaDriver) && !end.View.Exists(amdDriver):
		return fault(codeNoGPU, end.Name, end.Name+" "+subject+".", "Neither NVIDIA's nor AMD's driver is loaded.",
			"Install the GPU's driver, as its maker describes.")
	case lacking != "":
		return fault(codeNoGPU, end.Name, end.Name+" "+subject+".", "Its perftest was built without "+lacking+".", HowToBuildForGPU)
	}
	return nil
}
