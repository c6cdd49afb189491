package steps_test

import (
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/steptest"
)

const (
	spark      = "/etc/x:;/sys/class/dmi/id/product_family: DGX Spark;"
	management = "/proc/net/route: eth2 00000000 016433C6 0003 0 0 0 00000000;/sys/class/infiniband/mlx5_01/ports/1/state: 4: ACTIVE;" +
		"/sys/class/infiniband/mlx5_01/ports/1/link_layer: Ethernet;/sys/class/infiniband/mlx5_01/ports/1/gids/0: fe80::9;" +
		"/sys/class/infiniband/mlx5_01/ports/1/gid_attrs/ndevs/0: eth2;"
	abiWarning = "libibverbs: Warning: Driver mlx5 does not support the kernel ABI of 1 (supports 7 to 8) for device /sys/class/infiniband/mlx5_0"
	nfsWanted  = "/etc/fstab: a:/b /mnt nfs noauto,proto=rdma 0 0;"
)

func quiet(f fault) report { return blames(f, "") }

func TestSettingsOfJobs(t *testing.T) {
	const pinned, slot = "userspace.device-name-pinned", "network.gid-pinned"
	nccl := func(lines string) fault { return fault{Add: management + "/etc/nccl.conf: " + lines} }
	diagnoseAll(t, map[string]report{
		"a prefix":               quiet(fault{Add: "/etc/nccl.conf: NCCL_IB_HCA=mlx5"}),
		"whole names":            quiet(nccl("NCCL_IB_HCA==mlx5_0:1")),
		"an absent one left out": quiet(nccl("NCCL_IB_HCA=^mlx5_9")),
		"a comment":              quiet(nccl("#NCCL_IB_HCA=rdma0")),
		"the first line wins":    quiet(nccl("NCCL_IB_HCA==mlx5_0;/etc/nccl.conf: NCCL_IB_HCA=rdma0")),
		"overridden":             quiet(nccl("NCCL_IB_HCA=rdma0;/etc/environment: NCCL_IB_HCA=\"=mlx5_0\"")),
		"under a condition":      quiet(fault{Add: "/etc/profile.d/a.sh: if x;/etc/profile.d/a.sh: then export NCCL_IB_HCA=rdma0;/etc/profile.d/a.sh: fi"}),
		"computed":               quiet(fault{Add: "/etc/profile.d/a.sh: export NCCL_IB_HCA=$(pick)"}),
		"another port":           blames(nccl("NCCL_IB_HCA=mlx5_0:2"), pinned+" fail", "=mlx5_0:1"),
		"all ruled out":          blames(nccl("NCCL_IB_HCA=^mlx5"), pinned+" fail", "every"),
		"quoted":                 blames(nccl(`NCCL_IB_HCA="mlx5_0"`), pinned+" fail", "quotation"),
		"one of two is gone":     blames(nccl("NCCL_IB_HCA==mlx5_0,mlx5_4"), pinned+" warn", "mlx5_4 does not"),
		"only management":        blames(nccl("NCCL_IB_HCA=mlx5_01"), pinned+" warn", "management"),
		"a prefix takes more":    blames(nccl("NCCL_IB_HCA=mlx5_0"), pinned+" warn", "mlx5_01 too"),
		"an interface":           blames(fault{Add: steptest.RoCE + "/etc/ucx/ucx.conf: UCX_NET_DEVICES=eth1"}, pinned, "network interface"),
		"TCP as a fallback":      quiet(fault{Add: steptest.RoCE + "/etc/ucx/ucx.conf: UCX_NET_DEVICES=mlx5_0:1,eth1"}),
		"UCX without the port":   blames(fault{Add: "/etc/environment: UCX_NET_DEVICES=mlx5_0"}, pinned+" warn", "mlx5_0:1"),
		"for another processor":  quiet(fault{Add: "/etc/ucx/ucx.conf: [Grace];/etc/ucx/ucx.conf: CPU model=Grace;/etc/ucx/ucx.conf: UCX_NET_DEVICES=mlx5_3:1"}),
		"through Open MPI":       blames(fault{Add: "/etc/openmpi/openmpi-mca-params.conf: mca_base_env_list = UCX_NET_DEVICES=mlx5_4:1"}, pinned, "mlx5_4"),
		"a spare port too":       quiet(fault{Add: "DEV/ports/2/state: 1: DOWN;/etc/nccl.conf: NCCL_IB_HCA=mlx5_0:1,mlx5_0:2"}),
		"the caller's own":       blames(fault{Add: "/proc/self/environ: UCX_NET_DEVICES=mlx5_3:1\x00"}, pinned, "the environment"),
		"no such interface":      blames(fault{Add: steptest.RoCE + "/etc/environment: NCCL_SOCKET_IFNAME=bond"}, pinned+" fail", "cannot start"),
		"while the port is down": blames(fault{Add: "PORT/state: 1: DOWN;/etc/nccl.conf: NCCL_IB_HCA=mlx5_0"}, "network.no-link"),
		"the right slot":         quiet(fault{Add: steptest.RoCE + "/etc/nccl.conf: NCCL_IB_GID_INDEX=1"}),
		"an automatic slot":      quiet(fault{Add: steptest.RoCE + "/etc/nccl.conf: NCCL_IB_GID_INDEX=-1"}),
		"a slot on InfiniBand":   quiet(fault{Add: "/etc/nccl.conf: NCCL_IB_GID_INDEX=3"}),
		"a link-local slot":      blames(fault{Add: steptest.RoCE + "/etc/nccl.conf: NCCL_IB_GID_INDEX=0"}, slot+" warn", "link-local", "slot 1"),
		"only TCP for UCX":       blames(fault{Add: "/etc/environment: UCX_TLS=tcp,sm,cuda_copy"}, "userspace.rdma-switched-off"),
		"no TCP for UCX":         quiet(fault{Add: "/etc/environment: UCX_TLS=^tcp"}),
	})
}

func TestPartsThatDoNotFit(t *testing.T) {
	const mixed = "userspace.mixed-libraries"
	opens := func(f fault) fault { f.Program, f.Prints = "ibv_devinfo", "hca_id:\tmlx5_0"; return f }
	vendorProvider := faults["userspace.provider-mismatch"].Add + ";/usr/local/lib/libmlx5-rdmav34.so:"
	odd := packages("libibverbs1", "50.0-2", "perftest", "24.10.0-0.65.g9093bae.2410068")
	diagnoseAll(t, map[string]report{
		"libibverbs is believed when it works":       quiet(opens(faults["userspace.provider-mismatch"])),
		"also without the usual files":               quiet(opens(faults["userspace.provider-missing"])),
		"and when it complains":                      blames(fault{Program: "ibv_devinfo", Prints: abiWarning}, "userspace.provider-mismatch fail", "7 to 8"),
		"a vendor's provider has its own ABI":        quiet(fault{Add: vendorProvider, Remove: "/usr/lib64/libibverbs"}),
		"unless the distribution's comes first":      blames(fault{Add: vendorProvider}, "userspace.provider-mismatch", "aside"),
		"a vendor's tool":                            blames(fault{Add: odd}, mixed+" warn", "perftest"),
		"the distribution's perftest is no vendor's": quiet(fault{Add: packages("libibverbs1", "50.0-2", "perftest", "24.01.0+0.38-1build2")}),
		"a tool that does not start": blames(fault{Program: "ibv_devinfo",
			Prints: "ibv_devinfo: /lib/libibverbs.so.1: version `IBVERBS_1.14' not found (required by ibv_devinfo)"}, mixed+" fail", "IBVERBS_1.14"),
		"the kernel's NFS module lies unused": quiet(fault{Add: vendorCore + "MODULES/modules.dep: kernel/rpcrdma.ko:"}),
		"and is wanted":                       blames(fault{Add: vendorCore + nfsWanted + "MODULES/modules.dep: kernel/rpcrdma.ko:"}, "kernel.mixed-stacks", "mlnx-nfsrdma"),
		"NVMe's too":                          blames(fault{Add: vendorCore + "/etc/modules: nvme-rdma;MODULES/modules.dep: kernel/nvme-rdma.ko:"}, "kernel.mixed-stacks", "mlnx-nvme"),
		"the vendor's empty one": blames(fault{Add: vendorCore + nfsWanted + "MODULES/modules.dep: updates/rpcrdma.ko: updates/mlx_compat.ko"},
			"kernel.mixed-stacks", "stand-in"),
		"the vendor's real one": quiet(fault{Add: vendorCore + nfsWanted + "MODULES/modules.dep: updates/rpcrdma.ko: updates/ib_core.ko updates/mlx_compat.ko"}),
		"NVIDIA's opensm":       quiet(fault{Add: "PORT/rate: 400 Gb/sec (4X NDR);/proc/9/comm: opensm;" + packages("opensm", "5.15.0.MLNX20230417")}),
	})
}

func TestLinksContainersAndQuirks(t *testing.T) {
	const noGIDs = "PORT/link_layer: Ethernet;PORT/gids/0: 0000:0000:0000:0000:0000:0000:0000:0000;"
	const errors = steptest.RoCE + "ETH1/statistics/rx_crc_errors: 48000;ETH1/statistics/rx_packets: "
	power := func(f fault) fault { f.Program, f.Prints = "dmesg", faults["kernel.log-errors"].Prints; return f }
	diagnoseAll(t, map[string]report{
		"a pod without the interface":  blames(fault{Add: container + noGIDs}, "network.gid-unusable fail", "container", "macvlan"),
		"a namespace without it":       blames(fault{Add: noGIDs}, "network.gid-unusable fail", "namespace"),
		"or with the GIDs still shown": blames(fault{Add: steptest.RoCE + "/sys/class/net/lo/mtu: 1", Remove: "ETH1"}, "network.gid-unusable fail", "namespace"),
		"a pod with one rail of two":   blames(fault{Add: container + noGIDs + secondInfiniBand}, "network.gid-unusable info"),
		"a container's limit":          blames(fault{Add: container + "/proc/1/limits: Max locked memory 65536"}, "userspace.memlock-low", "--ulimit"),
		"below the card's rate":        blames(fault{Add: "PORT/rate: 56 Gb/sec (4X FDR)"}, "network.rate-low info", "56", "100"),
		"many bad frames":              blames(fault{Add: errors + "1000000"}, "network.errors warn", "crc"),
		"on a bond's second member": blames(fault{Add: steptest.RoCE + "ETH1/master -> ../bond0;/sys/class/net/bond0/bonding/mode: 4;/sys/class/net/bond0/lower_eth1/x:;" +
			"/sys/class/net/bond0/lower_eth9/x:;/sys/class/net/eth9/statistics/rx_crc_errors: 9"}, "network.errors", "eth9"),
		"few of many":                                            blames(fault{Add: errors + "900000000000"}, "network.errors info"),
		"an Ethernet link that flaps":                            blames(fault{Add: steptest.RoCE + "ETH1/carrier_down_count: 300"}, "network.link-flaps"),
		"a Spark's harmless line":                                quiet(power(fault{Add: spark})),
		"a Spark cannot be moved":                                blames(fault{Add: spark + "CARD/current_link_width: 2"}, "hw.pcie-downgraded", "BIOS", "!Move"),
		"a Spark without its cable":                              blames(fault{Remove: "/sys/bus /sys/class/infiniband", Add: "/sys/devices/platform/MTKP0001:00/x:"}, "hw.no-adapter", "cable"),
		"a probe that failed before the driver was loaded again": quiet(fault{Program: "dmesg", Prints: "mlx5_core: probe of 0000:04:00.0 failed with error -16"}),
		"a firmware that has recovered": quiet(fault{Program: "dmesg",
			Prints: "mlx5_core 0000:04:00.0: device's health compromised\nmlx5_core 0000:04:00.0: health recovery succeeded"}),
	})
}

func TestTheWizardSwitchesOffOnlyTheSettingThatIsWrong(t *testing.T) {
	m := fault{Add: steptest.RoCE + "/etc/nccl.conf: NCCL_IB_HCA=mlx5_0;/etc/nccl.conf: NCCL_IB_GID_INDEX=3"}.Machine(t)
	view, _ := host.Root(m.Dir)
	setup := doctor.Mending(steptest.Steps(), steptest.Diagnose(t, hw.NewSurvey(view), nil)[0], "")
	setup.View, setup.Only = view, []string{setup.ResumeAt}
	setup.Answers["network.unset"] = append(setup.Answers["network.unset"], "nccl_ib_hca")
	actions := steptest.MustWalk(t, setup).Actions
	if len(actions) != 1 || !strings.HasPrefix(actions[0].Content, "NCCL_IB_HCA=mlx5_0\n# Switched off by rdma-setup: NCCL_IB_GID_INDEX=3") {
		t.Errorf("%+v", actions)
	}
}
