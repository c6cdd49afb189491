package kernel

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/internal/check"
)

func (e examination) adviceChecks() []check.Check {
	// advice makes a check of a setting that matters only beside a real adapter.
	advice := func(code, why, fix, observed string, applies func() bool) check.Check {
		return check.Check{Code: code, Severity: check.Info, Why: why, Look: func(_ context.Context, found *check.Collector) {
			if len(e.Adapters) > 0 && e.Whole() && applies() {
				found.Add(e.Hostname(), fix, "%s", observed)
			}
		}}
	}
	mendedBy := func(step string, c check.Check) check.Check {
		c.Step = step
		return c
	}
	const tune = "The Tuning step sets that, and measures what it brings: rdma-setup --only tuning."
	return []check.Check{{
		Code: "kernel.pinned", Severity: check.Warn,
		Why:  "Security fixes come as new kernels, and none takes effect while an older one is chosen.",
		Look: e.findPin,
	}, {
		Code: "kernel.module-blocked", Severity: check.Info,
		Why: "A blocked module does not load by itself at boot.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, file := range e.Glob("/etc/modprobe.d/*.conf") {
				for _, module := range e.neededModules() {
					if regexp.MustCompile(`(?m)^(blacklist +` + module + `(\s|$)|install +` + module +
						` +\S*/(false|true))`).MatchString(strings.ReplaceAll(e.Text(file), "-", "_")) {
						found.Add(module, "Take that line out of "+file+".", "%s blocks %s.", file, module)
					}
				}
			}
		},
	}, {
		Code: "kernel.module-outdated", Severity: check.Info,
		Why: "A module that was replaced on disk takes effect only at the next boot.",
		Look: func(ctx context.Context, found *check.Collector) {
			families, _ := e.Families()
			for _, f := range families {
				loaded := e.Text("/sys/module/" + f.RDMAModule + "/srcversion")
				if loaded == "" {
					continue
				}
				onDisk, err := e.Query(ctx, "modinfo", "-F", "srcversion", f.RDMAModule)
				if err == nil && strings.TrimSpace(onDisk) != loaded {
					found.Add(f.RDMAModule, "Reboot when it suits, and run doctor again.", "The loaded %s is not the one on disk.", f.RDMAModule)
				}
			}
		},
	},
		advice("kernel.newer-installed", "RDMA has not been seen working on the newer kernel.", "Reboot when it suits, and run doctor again.",
			"A newer kernel is installed than the one that is running.", func() bool {
				releases := InstalledReleases(e.View)
				return len(releases) > 0 && slices.Compare(numbersIn(releases[len(releases)-1]), numbersIn(e.KernelRelease())) > 0 &&
					FindPin(e.View) == nil
			}),
		advice("kernel.namespace-exclusive", "In this mode a container sees only the devices that were moved into it.",
			"If containers should share the adapter: rdma system set netns shared",
			"RDMA devices belong to one network namespace each.", func() bool { return e.Text("/sys/module/ib_core/parameters/netns_mode") == "N" }),
		mendedBy("gpu", advice("kernel.gpu-peer-memory",
			"Without it, or DMA-BUF support in your programs, GPU data is copied through main memory.",
			"The GPU step says whether dma-buf works here, or else loads nvidia_peermem: rdma-setup --only gpu.",
			"There is an NVIDIA GPU, and its peer-memory module is not loaded.", func() bool {
				return e.HasGPU() && !e.Exists("/sys/module/nvidia_peermem") && !e.Exists("/sys/module/nv_peer_mem")
			})),
		mendedBy("tuning", advice("kernel.cpu-governor", "A processor that slows down between messages adds latency.",
			"Use the governor \"performance\". "+tune, "The processors are set to save power.", func() bool {
				governor := e.Text("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
				return governor != "" && governor != "performance"
			})),
		mendedBy("tuning", advice("kernel.numa-balancing", "It stalls programs to move memory, and cannot move what RDMA has locked.",
			"Set kernel.numa_balancing=0. "+tune,
			"Automatic NUMA balancing is on.", func() bool { return e.Int("/proc/sys/kernel/numa_balancing") == 1 })),
		mendedBy("tuning", advice("kernel.irqbalance",
			"It may move the adapter's interrupts to a distant processor, which makes latency uneven.",
			"Pin the adapter's interrupts, and exclude them from irqbalance. "+tune,
			"irqbalance is running on a machine with several processors.", func() bool {
				pids := e.Processes("irqbalance")["irqbalance"]
				return e.Exists("/sys/devices/system/node/node1") && len(pids) > 0 &&
					!strings.Contains(e.Text(fmt.Sprintf("/proc/%d/cmdline", pids[0])), "--policyscript")
			})),
	}
}
