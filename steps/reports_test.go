package steps_test

import (
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/steps/steptest"
)

// report is a machine rebuilt from a public report, with the cause that the thread settled on. The causes are model-labelled,
// and what a thread does not show is assumed. Without a code, the node has no sign of its fault, and doctor must blame nothing.
type report struct {
	steptest.Fault
	code  string
	words []string
}

func blames(f steptest.Fault, code string, words ...string) report { return report{f, code, words} }

type fault = steptest.Fault

const (
	secondCard = "/sys/bus/pci/devices/0000:05:00.0 -> /sys/devices/pci0/0000:05:00.0;/sys/devices/pci0/0000:05:00.0/vendor: 0x15b3;" +
		"/sys/devices/pci0/0000:05:00.0/device: 0x1017;OTHER/device -> /sys/devices/pci0/0000:05:00.0;OTHER/board_id: X;" +
		"OTHER/ports/1/state: 4: ACTIVE;OTHER/ports/1/phys_state: 5: LinkUp;OTHER/ports/1/rate: 100 Gb/sec (4X EDR);" +
		"/sys/class/infiniband_verbs/uverbs1/ibdev: mlx5_1;/sys/class/infiniband_verbs/uverbs0/ibdev: mlx5_0;"
	secondInfiniBand = secondCard + "/dev/infiniband/uverbs1:;OTHER/ports/1/link_layer: InfiniBand;OTHER/ports/1/sm_lid: 1;"
	twoNetworks      = steptest.RoCE + secondCard + "/dev/infiniband/uverbs1:;OTHER/ports/1/link_layer: Ethernet;OTHER/ports/1/gids/0: fe80::9;" +
		"OTHER/ports/1/gid_attrs/ndevs/0: eth2;OTHER/ports/1/gids/1: ::ffff:203.0.113.1;OTHER/ports/1/gid_attrs/types/1: RoCE v2;" +
		"/sys/class/net/eth2/mtu: 9000;/proc/net/route: eth2 007100CB 00000000 0001 0 0 0 00FFFFFF;"
	container  = "/.dockerenv:;"
	vendorCore = "/etc/infiniband/info:;/proc/modules: ib_core 0;/proc/modules: ib_uverbs 0;/proc/modules: rdma_ucm 0;/proc/modules: ib_umad 0;" +
		"/proc/modules: mlx5_core 0;/proc/modules: mlx5_ib 0;/proc/modules: mlx_compat 0;" +
		"MODULES/modules.dep: updates/ib_core.ko:;MODULES/modules.dep: updates/mlx5_ib.ko:;"
)

func packages(namesAndVersions ...string) (listing string) {
	for pair := range slices.Chunk(namesAndVersions, 2) {
		for _, line := range []string{"Package: " + pair[0], "Status: install ok installed", "Version: " + pair[1], ""} {
			listing += "/var/lib/dpkg/status: " + line + ";"
		}
	}
	return listing
}

func library(name, version string) string {
	file := "/usr/lib64/" + name + ".so."
	return file + version + ":;" + file + version[:1] + " -> " + file + version + ";"
}

var publicReports = map[string]report{
	"rdma-core 818": blames(fault{Add: noDriver, Remove: "DEV /dev"}, "kernel.module-not-loaded", "mlx5_ib"),
	"rdma-core 1481": blames(fault{Add: "/proc/modules: ib_core 0;/proc/modules: mlx5_core 0;/proc/modules: mlx5_ib 0;" +
		"MODULES/modules.dep: kernel/ib_uverbs.ko:;MODULES/modules.dep: kernel/rdma_ucm.ko:;MODULES/modules.dep: kernel/ib_umad.ko:"},
		"kernel.module-not-loaded", "rdma_ucm"),
	"rdma-core 1060": blames(fault{Add: container + secondInfiniBand + library("librdmacm", "1.2.28.0"), Remove: "/dev/infiniband/uverbs1"},
		"userspace.device-node-missing", "librdmacm"),
	"perftest 395": blames(fault{Add: "/proc/sys/kernel/shmmni: 4096"}, ""),
	"perftest 326": blames(fault{Add: gpu + "/sys/module/nvidia_peermem/version: 1"}, ""),
	"nccl 304":     blames(fault{Add: gpu + "/sys/module/nv_peer_mem/version: 1", Config: map[int]byte{0x100: 0x0d, 0x106: 4}}, "hw.acs-redirect"),
	"nccl 1343":    blames(fault{Add: gpu}, "kernel.gpu-peer-memory", "nvidia_peermem"),
	"nccl 1676":    blames(fault{Add: gpu + "/sys/module/nvidia_peermem/version: 1;" + library("libnccl", "2.22.3")}, "userspace.nccl-outdated", "2.23"),
	"nccl 1524":    blames(fault{Add: steptest.RoCE, Peer: "ETH1/mtu: 1500"}, "network.mtu-mismatch"),
	"nccl 426":     blames(fault{Add: steptest.RoCE + library("libnccl", "2.8.3")}, "userspace.nccl-outdated", "NCCL_IB_GID_INDEX=1"),
	"nccl 2013":    blames(fault{Add: twoNetworks + library("libnccl", "2.27.3")}, "network.rails-apart", "NCCL_CROSS_NIC=0"),
	"nccl 234":     blames(fault{Peer: "PORT/state: 1: DOWN"}, "network.peer-mismatch", "nothing"),
	"nccl 2428": blames(fault{Add: container + secondInfiniBand, Program: "ibv_devinfo", Prints: "hca_id:\tmlx5_0\nFailed to open device"},
		"userspace.device-node-denied", "mlx5_1", "container"),
	"nccl 1044": blames(fault{Add: "/etc/libibverbs.d/ipathverbs.driver: driver ipathverbs"}, "userspace.provider-stale", "ipathverbs.driver"),
	"ucx 6906":  blames(fault{Add: packages("libibverbs1", "52mlnx1-1.52104", "ibverbs-providers", "52mlnx1-1.52104")}, "userspace.mixed-libraries", "kernel"),
	"ucx 4770":  blames(fault{Add: vendorCore}, ""),
	"ucx 8229":  blames(fault{Add: "/proc/1/limits: Max locked memory 65536 65536 bytes"}, "userspace.memlock-low", "64 KiB"),
	"ucx 5598":  blames(fault{Add: steptest.RoCE + secondRoCE}, "network.shared-subnet"),
	"ucx 7294":  blames(fault{Add: twoNetworks + "/usr/bin/ucx_info:"}, "network.rails-apart", "UCX_IB_ROCE_LOCAL_SUBNET"),
	"ucx 9468":  blames(fault{Add: "DEV/fw_ver: 16.27.1016"}, ""),
	"ompi 5964": blames(fault{Add: "/etc/infiniband/info:;/lib/modules/6.1.0-8/extra/mlnx-ofa_kernel/a.ko:"}, "kernel.vendor-stack-stale"),
	"ompi 11924": blames(fault{Add: "/etc/x:;/sys/class/dmi/id/product_name: hpc7a.96xlarge"},
		"hw.adapter-missing", "2 EFA"),
	"ompi 10370": blames(fault{Add: strings.Replace(strings.Replace(secondInfiniBand, "4: ACTIVE", "1: DOWN", 1), "5: LinkUp", "3: Disabled", 1)},
		"network.no-link", "Disabled"),
	"trixie 81": blames(fault{Add: "/etc/security/limits.conf: * - memlock unlimited;/proc/9/comm: slurmd;/proc/9/limits: Max locked memory 65536 65536 bytes"},
		"userspace.memlock-low", "slurmd"),
}

func TestPublicReports(t *testing.T) { diagnoseAll(t, publicReports) }

func diagnoseAll(t *testing.T, reports map[string]report) {
	for name, r := range reports {
		var peer *hw.Survey
		if r.Peer != "" {
			peer = hw.NewSurvey(r.Machine(t, r.Peer).View)
		}
		findings := steptest.Diagnose(t, hw.NewSurvey(r.Machine(t).View), peer)
		code, severity, _ := strings.Cut(r.code, " ")
		said, rank := "", check.Info.Rank()
		for _, f := range findings {
			if f.Code == code {
				said, rank = said+string(f.Severity)+" "+f.Observed+" "+f.Fix+"\n", min(rank, f.Severity.Rank())
			}
		}
		lacks := func(word string) bool {
			unwanted, isUnwanted := strings.CutPrefix(word, "!")
			return strings.Contains(said, unwanted) == isUnwanted
		}
		isGraver := func(f check.Finding) bool { return f.Severity.Rank() < rank }
		if code != "" && (said == "" || !strings.HasPrefix(said, severity)) || slices.ContainsFunc(r.words, lacks) || slices.ContainsFunc(findings, isGraver) {
			t.Errorf("%s: want %s %q, got %+v", name, r.code, r.words, findings)
		}
	}
}
