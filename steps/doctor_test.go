package steps

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/host/hosttest"
)

// places shortens the listings below.
var places = strings.NewReplacer(";", "\n", "BRIDGE", "/sys/devices/pci0/0000:00:02.0", "CARD", "/sys/devices/pci0/0000:00:02.0/0000:04:00.0",
	"DEV", "/sys/class/infiniband/mlx5_0", "PORT", "/sys/class/infiniband/mlx5_0/ports/1", "OTHER", "/sys/class/infiniband/mlx5_1",
	"MODULES", "/lib/modules/6.1.0-9", "ETH1", "/sys/class/net/eth1")

const healthyInfiniBand = `/etc/os-release: ID=debian;/proc/sys/kernel/osrelease: 6.1.0-9;/boot/vmlinuz-6.1.0-9:;/boot/initrd.img-6.1.0-9:
	/boot/config-6.1.0-9: CONFIG_MLX5_INFINIBAND=m;/proc/uptime: 900000.0 1
	/proc/modules: ib_core 0;/proc/modules: ib_uverbs 0;/proc/modules: rdma_ucm 0;/proc/modules: ib_umad 0;/proc/modules: mlx5_core 0;/proc/modules: mlx5_ib 0
	MODULES/modules.dep: kernel/ib_core.ko:;MODULES/modules.dep: kernel/mlx5_ib.ko:
	/sys/bus/pci/devices/0000:04:00.0 -> CARD;CARD/vendor: 0x15b3;CARD/device: 0x1017;CARD/class: 0x020700;CARD/driver -> /sys/bus/pci/drivers/mlx5_core
	CARD/current_link_speed: 8.0 GT/s;CARD/max_link_speed: 8.0 GT/s;CARD/current_link_width: 16;CARD/max_link_width: 16
	DEV/device -> CARD;DEV/node_type: 1: CA;DEV/node_guid: 0002:c903:0000:0001;DEV/board_id: X;DEV/fw_ver: 1
	PORT/link_layer: InfiniBand;PORT/state: 4: ACTIVE;PORT/phys_state: 5: LinkUp;PORT/rate: 100 Gb/sec (4X EDR);PORT/sm_lid: 0x1;PORT/gids/0: fe80::2:c903:0:1
	/sys/class/infiniband_verbs/uverbs0/dev: 231:192;/dev/infiniband/uverbs0:;/usr/bin/ibv_devinfo:;/usr/bin/ib_write_bw:
	/etc/libibverbs.d/mlx5.driver:;/usr/lib64/libibverbs.so.1:;/usr/lib64/libibverbs/libmlx5-rdmav34.so:`

const (
	roce = `PORT/link_layer: Ethernet;PORT/gid_attrs/ndevs/0: eth1;ETH1/mtu: 9000;ETH1/flags: 0x1003;PORT/gids/1: ::ffff:192.0.2.1;PORT/gid_attrs/types/1: RoCE v2
		/proc/net/route: eth1 000200C0 00000000 0001 0 0 0 00FFFFFF;`
	secondRoCE = `OTHER/ports/1/state: 4: ACTIVE;OTHER/ports/1/link_layer: Ethernet;OTHER/ports/1/gids/0: ::ffff:192.0.2.2;OTHER/ports/1/gid_attrs/ndevs/0: eth2
		/proc/net/route: eth2 000200C0 00000000 0001 0 0 0 00FFFFFF;`
	noDriver   = "/proc/modules: ib_core 0;/proc/modules: ib_uverbs 0;/proc/modules: rdma_ucm 0;/proc/modules: mlx5_core 0;"
	gpu        = "/sys/module/nvidia/version: 1;"
	twoSockets = "/sys/devices/system/node/node1/cpulist: 1;"
	dropAll    = `{"nftables": [{"chain": {"family": "inet", "table": "filter", "name": "input", "hook": "input", "policy": "drop"}}]}`
)

// fault is one change to the healthy machine: files added, files removed, a program's answer, or a peer.
type fault struct {
	add, remove, program, prints, peer string
	config                             map[int]byte // bytes of the card's and its bridge's PCI registers
}

var faults = map[string]fault{
	"hw.cloud-no-rdma":     {remove: "/sys", add: "/sys/class/dmi/id/sys_vendor: Amazon EC2"},
	"hw.no-adapter":        {remove: "/sys"},
	"hw.fell-off-bus":      {add: "CARD/revision: 0xff;PORT/state: 1: DOWN"},
	"hw.passed-through":    {add: "CARD/driver -> /sys/bus/pci/drivers/vfio-pci", remove: "DEV"},
	"hw.driver-unbound":    {remove: "DEV CARD/driver"},
	"hw.no-device":         {remove: "DEV"},
	"hw.pcie-downgraded":   {add: "CARD/current_link_width: 8"},
	"hw.pcie-hop-narrow":   {add: "BRIDGE/current_link_speed: 8.0 GT/s;BRIDGE/current_link_width: 4;BRIDGE/max_link_width: 16"},
	"hw.pcie-errors":       {add: "CARD/aer_dev_fatal: TOTAL_ERR_FATAL 2"},
	"hw.max-payload":       {config: map[int]byte{0x34: 0x60, 0x60: 0x10, 0x64: 2, 0x69: 0x50}},
	"hw.max-read-request":  {config: map[int]byte{0x34: 0x60, 0x60: 0x10}},
	"hw.acs-redirect":      {add: gpu, config: map[int]byte{0x100: 0x0d, 0x106: 4}},
	"hw.iommu-translating": {add: "CARD/iommu_group/type: DMA-FQ"},
	"hw.numa-unknown":      {add: twoSockets + "CARD/numa_node: -1"},
	"hw.firmware-mixed":    {add: "OTHER/board_id: X;OTHER/fw_ver: 2"},

	"kernel.no-modules":             {remove: "/lib /sys/class/infiniband"},
	"kernel.vendor-stack-stale":     {add: noDriver + "/etc/infiniband/info:", remove: "DEV"},
	"kernel.mixed-stacks":           {add: noDriver + "MODULES/modules.dep: updates/ib_core.ko:;MODULES/modules.dep: kernel/mlx5_ib.ko:", remove: "DEV"},
	"kernel.driver-not-built":       {add: noDriver + "MODULES/modules.dep: kernel/ib_core.ko:;/boot/config-6.1.0-9: CONFIG_X=y", remove: "DEV"},
	"kernel.module-file-missing":    {add: noDriver + "MODULES/modules.dep: kernel/ib_core.ko:", remove: "DEV"},
	"kernel.secure-boot-unsigned":   {add: noDriver + "MODULES/modules.dep: extra/mlx5_ib.ko:;MODULES/extra/mlx5_ib.ko:;/sys/kernel/security/lockdown: none [integrity]", remove: "DEV"},
	"kernel.module-not-loaded":      {add: noDriver, remove: "DEV /dev"},
	"kernel.next-boot-lacks-driver": {add: "/boot/vmlinuz-6.1.0-10:;/lib/modules/6.1.0-10/modules.dep: kernel/ib_core.ko:"},
	"kernel.log-errors":             {program: "dmesg", prints: "mlx5_core 0000:04:00.0: Detected insufficient power on the PCIe slot"},
	"kernel.module-blocked":         {add: "/etc/modprobe.d/a.conf: blacklist mlx5-ib"},
	"kernel.module-outdated":        {add: "/sys/module/mlx5_ib/srcversion: A", program: "modinfo", prints: "B"},
	"kernel.newer-installed":        {add: "/boot/vmlinuz-6.1.0-10:;/boot/initrd.img-6.1.0-10:"},
	"kernel.namespace-exclusive":    {add: "/sys/module/ib_core/parameters/netns_mode: N"},
	"kernel.gpu-peer-memory":        {add: gpu},
	"kernel.cpu-governor":           {add: "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor: powersave"},
	"kernel.numa-balancing":         {add: "/proc/sys/kernel/numa_balancing: 1"},
	"kernel.irqbalance":             {add: twoSockets + "/proc/9/comm: irqbalance"},

	"userspace.device-node-missing": {remove: "/dev"},
	"userspace.device-node-denied":  {},
	"userspace.provider-missing":    {remove: "/usr/lib64/libibverbs"},
	"userspace.memlock-low":         {add: "/etc/security/limits.conf: * - memlock 64"},
	"userspace.mixed-libraries":     {add: "/usr/local/lib/libibverbs.so.1:"},
	"userspace.tools-missing":       {remove: "/usr/bin"},

	"network.device-missing": {add: "/etc/systemd/system/rdma-setup-rxe-eth0.service:;MODULES/modules.builtin: rdma_rxe.ko;/etc/libibverbs.d/rxe.driver:;/usr/lib64/libibverbs/librxe-rdmav34.so:"},
	"network.port-mode": {add: "CARD/device: 0x1003;MODULES/modules.builtin: mlx4_core.ko mlx4_ib.ko;/etc/libibverbs.d/mlx4.driver:;/usr/lib64/libibverbs/libmlx4-rdmav34.so:;" +
		"/etc/rdma/mlx4.conf: 0000:04:00.0 eth eth;PORT/state: 1: DOWN;PORT/phys_state: 2: Polling"},
	"network.no-link":        {add: "PORT/state: 1: DOWN;PORT/phys_state: 2: Polling"},
	"network.rate-low":       {add: "PORT/rate: 25 Gb/sec (1X EDR)"},
	"network.link-flaps":     {add: "PORT/counters/link_downed: 200"},
	"network.errors":         {add: "PORT/counters/symbol_error: 7"},
	"network.discards":       {add: "PORT/hw_counters/out_of_buffer: 7"},
	"network.no-address":     {add: roce, remove: "PORT/gids/1 /proc/net"},
	"network.peer-mismatch":  {peer: roce},
	"network.gid-unusable":   {add: roce, peer: "PORT/gid_attrs/types/1: IB/RoCE v1"},
	"network.mtu-mismatch":   {add: roce, peer: "ETH1/mtu: 1500"},
	"network.firewall":       {add: roce, program: "nft", prints: dropAll},
	"network.shared-subnet":  {add: roce + secondRoCE},
	"network.gid-table-full": {add: roce + "PORT/gids/2: fe80::2;PORT/gids/3: fe80::3;PORT/gids/4: fe80::4;PORT/gids/5: fe80::5;PORT/gids/6: fe80::6;PORT/gids/7: fe80::7"},
	"network.small-mtu":      {add: strings.Replace(roce, "9000", "1500", 1)},
	"network.pfc-off":        {add: roce, program: "dcb", prints: "prio-pfc 0:off 3:off"},
	"network.ipoib-mode":     {add: "CARD/net/ib0/dev_port: 0;/sys/class/net/ib0/mode: connected;/sys/class/net/ib0/mtu: 2044"},

	"subnet.vf-not-served":       {add: "CARD/physfn -> ../0000:03:00.0;DEV/node_guid: 0000:0000:0000:0000;PORT/state: 1: DOWN"},
	"subnet.no-manager":          {program: "sminfo", prints: noManager},
	"subnet.port-not-configured": {add: "PORT/state: 3: ARMED"},
	"subnet.limited-member":      {add: "PORT/pkeys/0: 0x7fff"},
	"subnet.slow-links":          {program: "ibnetdiscover", prints: "SW 2 2 0x20 1x EDR - CA 3 1 0x10 ( 'leaf' - 'node2' )"},
	"subnet.manager-not-at-boot": {add: "/proc/9/comm: opensm"},
	"setup.drift":                {add: memoryPath + `: {"version": 1, "baseline": {"the firmware of mlx5_0": "0"}}`},
}

func (f fault) machine(t *testing.T, more ...string) *hosttest.Machine {
	m := hosttest.New(t, places.Replace(healthyInfiniBand))
	m.Delete(strings.Fields(places.Replace(f.remove))...)
	for _, listing := range append([]string{f.add}, more...) {
		m.Add(places.Replace(listing))
	}
	if !strings.HasPrefix(f.add, "/sys/class/dmi") {
		m.Delete(strings.Fields(places.Replace(f.remove))...)
	}
	for program := range strings.FieldsSeq("sminfo ibnetdiscover dmesg dcb nft ip ping modinfo") {
		m.On(program, hosttest.Missing)
	}
	m.On(f.program, hosttest.Prints(f.prints))
	if f.config != nil {
		registers := make([]byte, 4096)
		for at, value := range f.config {
			registers[at] = value
		}
		for _, dir := range []string{"CARD", "BRIDGE"} {
			if err := m.WriteFile(places.Replace(dir)+"/config", registers, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return m
}

func TestAHealthyMachineTripsNoCheck(t *testing.T) {
	for _, healthy := range []fault{{}, {add: roce}, {program: "sminfo", prints: masterAnswers}} {
		if findings := Diagnose(t.Context(), hw.NewSurvey(healthy.machine(t).View), hw.NewSurvey(healthy.machine(t).View)); len(findings) > 0 {
			t.Errorf("%+v", findings)
		}
	}
}

func TestEachFaultTripsItsCheckAndNoOtherAlarm(t *testing.T) {
	if len(Checks()) != len(faults) {
		t.Errorf("%d checks, and %d faults", len(Checks()), len(faults))
	}
	for _, c := range Checks() {
		f := faults[c.Code]
		m := f.machine(t)
		if c.Code == "userspace.device-node-denied" && os.Chmod(m.Dir+"/dev/infiniband/uverbs0", 0o600) != nil {
			t.Fatal("chmod")
		}
		var peer *hw.Survey
		if f.peer != "" {
			peer = hw.NewSurvey(f.machine(t, f.peer).View)
		}
		findings := Diagnose(t.Context(), hw.NewSurvey(m.View), peer)
		i := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Code == c.Code })
		if i < 0 || findings[i].Observed == "" || findings[i].Why == "" || findings[i].Fix == "" || c.Step != "" && !slices.Contains(Names(), c.Step) ||
			slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Code != c.Code && f.Severity != check.Info }) {
			t.Errorf("%s: %+v", c.Code, findings)
		}
	}
}

func TestWhatIsIdleBesideAWorkingPortIsOnlyAdvice(t *testing.T) {
	const onboard = "/sys/bus/pci/devices/0000:09:00.0/"
	spare := fault{add: "DEV/ports/2/state: 1: DOWN;" + onboard + "vendor: 0x14e4;" + onboard + "device: 0x16d7;" + onboard + "driver -> bnxt_en"}
	findings := Diagnose(t.Context(), hw.NewSurvey(spare.machine(t).View), nil)
	if len(findings) < 2 || findings[0].Severity != check.Info {
		t.Errorf("%+v", findings)
	}
}

func TestAnUnreadableFileNeverEndsTheScanOrRaisesAnAlarm(t *testing.T) {
	for name := range (fault{}).machine(t).Files("/sys") {
		m := fault{add: "CARD/iommu_group/type: DMA"}.machine(t)
		if m.LinkName(name) != "" || strings.HasSuffix(name, "/vendor") || strings.HasSuffix(name, "/device") {
			continue
		}
		m.Delete(name)
		m.Add(name + "/unreadable:")
		if findings := Diagnose(t.Context(), hw.NewSurvey(m.View), nil); len(findings) != 1 || findings[0].Code != "hw.iommu-translating" {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}

func TestASnapshotGivesTheSameFindingsAndHoldsNoSecret(t *testing.T) {
	for code, f := range faults {
		if f.program != "" || f.peer != "" {
			continue
		}
		m := f.machine(t, "/root/.ssh/id_ed25519: hunter2;/etc/network/interfaces: wpa-psk hunter2;/usr/sbin/ifup:;/proc/1/environ: hunter2;"+answersPath+": hunter2")
		view, _ := host.Root(m.Dir)
		archive, err := Snapshot(t.Context(), view, func(io.Writer, io.Writer) Front { return &user{} })
		file := filepath.Join(t.TempDir(), "snapshot.tar.gz")
		if err = cmp.Or(err, host.SaveOutput(file, archive)); err != nil {
			t.Fatal(err)
		}
		saved, err := host.Root(file)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := Diagnose(t.Context(), hw.NewSurvey(saved), nil), Diagnose(t.Context(), hw.NewSurvey(view), nil); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, want %+v", code, got, want)
		}
		saved.Walk("/", func(name string) {
			if strings.Contains(saved.Text(name), "hunter2") {
				t.Errorf("%s is in the snapshot", name)
			}
		})
	}
}
