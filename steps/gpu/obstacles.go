package gpu

import (
	"context"
	"path"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/release"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// dmaBufProviders are the libraries of rdma-core that can register a dma-buf.
var dmaBufProviders = []string{"mlx5", "bnxt_re", "efa", "irdma", "ionic", "mana"}

const dataDirectAdvice = "With Data Direct, some bridges must redirect and others must not. rdma-core's rdma_topo checks and sets that."

const peerModule = "nvidia_peermem"

// obstacle is one thing that GPUDirect needs. A Bad one stops it, one with a Caution slows it, and one that is Waiting is unknown.
type obstacle struct {
	mark                 step.Mark
	title, observed, fix string
	// onlyTheTest means that jobs can do without it.
	onlyTheTest bool
}

// way is what lies between the GPUs and their rails.
type way struct {
	*hw.Survey
	pairs     []hw.GPUPair
	obstacles []obstacle
	// redirecting are the bridges with ACS on.
	redirecting []string
	// translated names a function whose addresses the IOMMU translates, or is "".
	translated string
	// needsPeerModule means that loading NVIDIA's module would open the way.
	needsPeerModule bool
}

func hostDir(address string) string { return host.PCIDevices + "/" + address }

func examine(ctx context.Context, s *hw.Survey, pairs []hw.GPUPair) way {
	w := way{Survey: s, pairs: pairs}
	if hw.QuirksOf(s.View).RulesOut("kernel.gpu-peer-memory") {
		w.add(step.Bad, "Memory", "this kind of machine has no GPUDirect, and needs none", "Its GPU works in main memory.")
		return w
	}
	if w.examineMemory() {
		if flag := bench.LackingGPUFlag(ctx, s.View); flag != "" {
			w.obstacles = append(w.obstacles, obstacle{step.Waiting, "perftest", "was built without " + flag, bench.HowToBuildForGPU, true})
		}
	}
	w.examineBus()
	return w
}

func (w *way) add(mark step.Mark, title, observed, fix string) {
	w.obstacles = append(w.obstacles, obstacle{mark: mark, title: title, observed: observed, fix: fix})
}

// blocked is what stops GPUDirect altogether, or nil.
func (w way) blocked() *obstacle {
	if i := slices.IndexFunc(w.obstacles, func(o obstacle) bool { return o.mark == step.Bad }); i >= 0 {
		return &w.obstacles[i]
	}
	return nil
}

// examineMemory finds how the adapter can be given a GPU's memory, and reports whether it may.
func (w *way) examineMemory() bool {
	gpu, port := w.pairs[0].GPU, w.pairs[0].Port
	isAMD, driver := w.Text(hostDir(gpu)+"/vendor") == "0x"+hw.AMD, w.LinkName(hostDir(gpu)+"/driver")
	whyNot, known := w.whyNoDMABuf(isAMD, port)
	switch {
	case w.DeviceNamed(port.Device).Parent != "":
		w.add(step.Bad, "Memory", port.Device+" is a software device, and cannot reach a GPU", "GPUDirect takes an RDMA adapter.")
	case strings.Contains(driver, "vfio"):
		w.add(step.Bad, "Driver", "the GPUs are reserved for virtual machines", "Set GPUDirect up inside those.")
	case driver != "nvidia" && driver != "amdgpu":
		w.add(step.Bad, "Driver", "the GPUs' own driver is not loaded", "Install it as their maker describes. rdma-setup does not.")
	case bench.HasPeerMemory(w.View):
		w.add(step.Neutral, "Memory", "is offered to the adapter as peer memory", "")
	case whyNot == "" && known:
		w.add(step.Neutral, "Memory", "can be offered to the adapter as a dma-buf", "")
	case whyNot == "":
		w.add(step.Waiting, "Memory", "no peer memory, and whether dma-buf works is unknown", "")
	case isAMD:
		w.add(step.Bad, "Memory", "no dma-buf: "+whyNot, "Use a kernel that has that, or AMD's own amdgpu under a vendor's RDMA stack.")
	default:
		// The module is built in any case, but loads only on a vendor's RDMA core.
		w.needsPeerModule = kernel.FindVendorStack(w.View) != nil && kernel.Running(w.View).Module(peerModule) == kernel.Loadable
		w.add(step.Bad, "Memory", "no peer memory, and no dma-buf: "+whyNot, "dma-buf takes NVIDIA's open kernel modules, Linux 5.12 and "+
			"CUDA 11.7. The other way is "+peerModule+", for which the GPU's driver must be installed after DOCA-OFED or MLNX_OFED.")
	}
	return w.blocked() == nil
}

var gpuWithoutRDMA = lazy.Regexp(`Model:\s+.*GeForce`)

func (w *way) whyNoDMABuf(isAMD bool, port hw.Port) (why string, known bool) {
	running := kernel.Running(w.View)
	// RHEL's kernels have it under older numbers.
	symbols := w.Text(w.ModulesDir(w.KernelRelease()) + "/modules.symbols")
	isOld := !(release.Span{Since: "5.12"}).Holds(release.Parse(w.KernelRelease())) && !strings.Contains(symbols, "ib_umem_dmabuf_get")
	family, version := w.DeviceNamed(port.Device).Family(w.View), w.Text("/proc/driver/nvidia/version")
	switch {
	case isOld:
		return "the kernel is older than 5.12", true
	case family != nil && !slices.Contains(dmaBufProviders, family.Provider):
		return "the adapter's library has none", true
	case isAMD && running.Known() == nil:
		return "", false
	case isAMD:
		lacking := slices.DeleteFunc([]string{"PCI_P2PDMA", "DMABUF_MOVE_NOTIFY"},
			func(symbol string) bool { return running.Known().Value(symbol) == "y" })
		if len(lacking) > 0 {
			return "the kernel lacks " + text.List(lacking, "and"), true
		}
	case gpuWithoutRDMA().MatchString(w.Text("/proc/driver/nvidia/gpus/" + w.pairs[0].GPU + "/information")):
		return "a GeForce has no GPUDirect RDMA", true
	case version == "":
		return "", false
	case !strings.Contains(version, "Open Kernel Module"):
		return "NVIDIA's driver is the closed one", true
	}
	return "", true
}

func (w *way) examineBus() {
	allKnown := true
	for _, pair := range w.pairs {
		bridges, known := w.Redirecting(pair)
		w.redirecting, allKnown = append(w.redirecting, bridges...), allKnown && known
		for _, dir := range []string{hostDir(pair.GPU), w.FunctionOf(pair.Port)} {
			if w.translated == "" && hw.Translated(w.View, dir) {
				w.translated = path.Base(dir)
			}
		}
	}
	slices.Sort(w.redirecting)
	w.redirecting = slices.Compact(w.redirecting)
	if w.translated != "" && hw.IsArm(w.View) {
		w.add(step.Neutral, "IOMMU", "translates, which GPUs on Arm may need", "")
	} else if w.translated != "" {
		w.add(step.Caution, "IOMMU", "translates every address", "Boot with "+passThrough+", if you trust the machine's devices.")
	}
	switch {
	case hw.HasDataDirect(w.View):
		w.redirecting = nil
		w.add(step.Waiting, "ACS", "is not judged, because of Data Direct", dataDirectAdvice)
	case len(w.redirecting) > 0:
		w.add(step.Caution, "ACS", "is on at "+text.Count(len(w.redirecting), "bridge")+", so data goes round by the processor",
			"It is on at "+text.List(w.redirecting, "and")+". "+hw.HowToStopRedirects(w.View))
	case !allKnown:
		w.add(step.Waiting, "ACS", "cannot be read; that takes root", "")
	}
}
