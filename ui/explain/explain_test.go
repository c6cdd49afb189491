package explain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/check"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
	"rdma-setup/internal/text"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/steptest"
)

var builtIn, _ = catalog.New(steps.All()...)

func read(t interface{ Fatal(...any) }, paste string) Reading {
	reading, err := Read(context.Background(), builtIn, []byte(paste), nil)
	if err != nil {
		t.Fatal(err, "\n", paste)
	}
	return reading
}

// alarms lists the failures and warnings.
func alarms(r Reading) string {
	var codes []string
	for _, f := range r.Findings {
		if f.Severity != check.Info {
			codes = append(codes, f.Code)
		}
	}
	return strings.Join(codes, " ")
}

func ibstat(state, physical, rate string) string {
	return fmt.Sprintf("CA 'mlx5_0'\n\tCA type: MT4123\n\tNumber of ports: 1\n\tFirmware version: 20.39.1002\n\tPort 1:\n\t\tState: %s\n"+
		"\t\tPhysical state: %s\n\t\tRate: %s\n\t\tBase lid: 7\n\t\tSM lid: 0\n\t\tLink layer: InfiniBand\n", state, physical, rate)
}

func devinfo(mtu string) string {
	return "hca_id:\tmlx5_0\n\ttransport:\t\t\tInfiniBand (0)\n\tvendor_id:\t\t\t0x02c9\n\tvendor_part_id:\t\t\t4123\n\tdevice_cap_flags:\t0x1\n\t\t\t\t\tBAD_PKEY_CNTR\n\tcore clock not supported\n" +
		"\t\tport:\t1\n\t\t\tstate:\t\t\tPORT_ACTIVE (4)\n\t\t\tactive_mtu:\t\t" + mtu + " (3)\n\t\t\tlink_layer:\t\tEthernet\n" +
		"\t\t\tactive_width:\t\t4X (2)\n\t\t\tactive_speed:\t\t50.0 Gbps (64)\n\t\t\tGID[  3]:\t\t::ffff:192.0.2.1, RoCE v2\n"
}

const (
	gids = "DEV\tPORT\tINDEX\tGID\t\t\t\t\tIPv4  \t\tVER\tDEV\n---\t----\t-----\t---\t\t\t\t\t------------  \t---\t---\n" +
		"mlx5_0\t1\t1\tfe80:0000:0000:0000:0000:00ff:fe00:0001\t\t\tv2\teth1\n"
	addressed = "mlx5_0\t1\t5\t0000:0000:0000:0000:0000:ffff:c000:0201\t192.0.2.1  \tv2\teth1\n"
	card      = "3b:00.0 Infiniband controller: Mellanox Technologies MT28908 Family [ConnectX-6]\n"
	nccl      = "n1:7:9 [0] transport/net_ib.cc:1 NCCL WARN "
	ncclInfo  = "n1:7:9 [0] NCCL INFO "
	ucx       = "[1668693503.473099] [n1:11:0] ib_log.c:246  UCX  ERROR "
	retries   = nccl + "NET/IB : Got completion from peer 192.0.2.2<44206> with status=12 opcode=129 len=0 vendor err 129 (Recv)\n"
	linkInfo  = "CA: n1 mlx5_0:\n 0xa1  2  1[  ] ==( 4X  14.0625 Gbps %s/  LinkUp)==>  1  1[  ] \"n2 mlx5_0\" (%s)\n"
	mstlink   = "State : Active\nStatus Opcode : %s\nEffective Physical BER : %s\nRaw Physical BER : 1E-6\nVendor Serial Number : X7\n" +
		"Rx Power Current [dBm] : 1.5,%s [-9..5]\n"
	table = " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n 65536      5000             97.10              96.50  \t\t   0.184\n"
)

// healthy pastes, and words that must be among the facts.
var healthy = map[string]string{
	ibstat("Active", "LinkUp", "200"): `ConnectX-6|"rate_gbps":200|20.39.1002`,
	devinfo("4096"):                   `"rate_gbps":200|192.0.2.1|RoCE`,
	"Infiniband device 'mlx5_0' port 1 status:\n\tstate:\t\t 4: ACTIVE\n\tphys state:\t 5: LinkUp\n\trate:\t\t 100 Gb/sec (4X EDR)\n": `"rate_gbps":100|"transport":""`,
	"link rxe0/1 state ACTIVE physical_state LINK_UP netdev enp7s0 \n":                                                                `enp7s0|RoCE`,
	"mlx5_0   port  1  ==>  ib7  (Up)  # rail 1\n":                                                                                    `ib7|ACTIVE`,
	"mlx5_0 port 1 ==> ib0 (Down)\n":                                                                                                  `ib0|"state":""`,
	"0000:03:00.0 mlx5_0 (MT4119 - X) CX556A - ConnectX-5 (QSFP28) fw 16.29.1016 port 1 (ACTIVE) ==> ens1 (Up)\n":                     `16.29.1016|"Sources":["ibdev2netdev"]`,
	gids + addressed + "n_gids_found=2\n":                                                                                             `"index":5|eth1`,
	"==> /sys/class/infiniband/mlx5_0/ports/1/rate <==\n100 Gb/sec (4X EDR)\n":                                                        `mlx5_0`,
	"/sys/devices/pci0000:00/0000:00:02.0/infiniband/mlx5_0/ports/1/state:4: ACTIVE\n":                                                `ACTIVE`,
	card + "\tKernel driver in use: mlx5_core\n\tKernel modules: mlx5_core\n":                                                         `mlx5_ib`,
	"CONFIG_SUNRPC_XPRT_RDMA=m\n# CONFIG_INFINIBAND_QIB is not set\n":                                                                 `"symbol":"SUNRPC_XPRT_RDMA"`,
	"mlx5_core 0000:03:00.0: firmware version: 14.32.1010\n":                                                                          `kernel's log`,
	"mlx5_core 0002:01:00.0: Detected insufficient power on the PCIe slot (27W).\n":                                                   `kernel's log`,
	ncclInfo + "NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB eth0:192.0.2.1<0>\n":                                                          `NCCL`,
	"WARNING: There was an error initializing an OpenFabrics device.\n":                                                               `harmless`,
	card + "\t\tUESta:\tDLP- SDES- TLP- FCP- CmpltTO- CmpltAbrt- UnxCmplt- RxOF-\n\t\tAERCap:\tFirst Error Pointer: 04, ECRCGenCap+\n\t\t\t OBFF Not Supported, ExtFmt-\n": `"NotUnderstood":null`,
	ncclInfo + "NET/Plugin : dlerror=libnccl-net.so: cannot open shared object file\n" + ncclInfo + "Using network IB\n":                                                   `"NotUnderstood":null`,
	devinfo("4096") + "\tcore clock not supported\n": `"NotUnderstood":null`,
	table: `"gbps":96.5`,
	"sminfo: sm lid 1 sm guid 0xa1, activity count 4 priority 7 state 3 SMINFO_MASTER\n":                                       `0xa1 is MASTER`,
	fmt.Sprintf(linkInfo, "Active", " Could be 12X"):                                                                           `1 up`,
	"# Port counters: Lid 3 port 1 (CapMask: 0x00)\nSymbolErrorCounter:......2\nVL15Dropped:.......900\n":                      `perfquery`,
	"driver: ice\nversion: 6.1\nfirmware-version: 4.20 0x8001778b\n":                                                           `ice, with firmware 4.20`,
	"NIC statistics:\n  rx_packets_phy: 900000000000\n  rx_crc_errors_phy: 3\n":                                                `ethtool -S`,
	fmt.Sprintf(mstlink, "0", "15E-255", "-1.0"):                                                                               `none|X7`,
	"Vendor PN : Q28\nRcvr signal avg optical power(Channel 1) : 0.9 mW / -0.46 dBm\n":                                         `-0.46|Q28`,
	"# Library version: 1.17.0\n#      Transport: rc_verbs\n":                                                                  `1.17.0 rc_verbs`,
	"mlnx-ofed-kernel/24.10, 6.8.0-51-generic, x86_64: installed\n":                                                            `dkms status`,
	"* opensm.service - Subnet manager\n   Active: active (running) since Mon\n":                                               `opensm.service`,
	"3: ib0: <BROADCAST,MULTICAST> mtu 4092 qdisc noop state DOWN\n    link/infiniband 00:00\n":                                `verbs alone`,
	"ib0: sendonly multicast join failed for ff12:401b:ffff::16, status -22\n":                                                 `kernel's log`,
	"mlx4_core 0000:01:00.0: PCIe link width is x8, device supports x8\n":                                                      `kernel's log`,
	"results: {\nMsgSize: 1048576,\nn_iterations: 10,\nBW_average: 13.33,\nMsgRate: 0.001589,\n}\n":                            `"gbps":13.33`,
	`{"results": {"BW_average": 100, "MsgRate": 0.0016, "MsgSize": 65536}, "test_info": {"test": "RDMA_Read_BW_Test"}}` + "\n": `"gbps":0.838|ib_read_bw`,
	"{\"results\": {\"MsgSize\": 2, \"t_typical\": 1.25, \"t_avg\": 1.5}}\n":                                                   `"typical_us":1.25`,
}

// faulty pastes, and the codes of all that must fail or warn.
var faulty = map[string]string{
	"root@n1:~# echo rdma 20049 >/proc/fs/nfsd/portlist\n-bash: echo: write error: Protocol not supported\n":                               "storage.not-listening",
	strings.TrimSpace(card) + " [15b3:101b] (rev ff)\n":                                                                                    "hw.fell-off-bus",
	fmt.Sprintf(linkInfo, "Active", " Could be 25.78125 Gbps"):                                                                             "fabric.link-slow",
	fmt.Sprintf(linkInfo, "Initialize", ""):                                                                                                "fabric.link-stuck",
	"Errors for \"n1 mlx5_0\"\n  GUID 0xa1 port 1: [SymbolErrorCounter == 65535] [PortXmitWait == 9]\n":                                    "fabric.link-errors",
	"NIC statistics:\n  rx_packets_phy: 90000\n  rx_crc_errors_phy: 300\n":                                                                 "network.errors",
	fmt.Sprintf(mstlink, "0", "3E-9", "-1.0"):                                                                                              "network.cable",
	fmt.Sprintf(mstlink, "0", "15E-255", "-14.0"):                                                                                          "network.cable",
	"# Transport: self\n# Transport: tcp\n":                                                                                                "userspace.ucx-without-verbs",
	"mlnx-ofed-kernel/24.10, 6.8.0-51-generic, x86_64: installed\nnvidia/550.1, 6.8.0-60-generic, x86_64: installed\n":                     "kernel.vendor-stack-stale",
	"Module  Size  Used by\nmlx5_core  2097152  0\nNo IB devices found\n":                                                                  "kernel.module-not-loaded",
	"3: ib0: <BROADCAST,MULTICAST> mtu 4092\n  link/infiniband 00\nrdma_bind_addr: No such device\n":                                       "network.interface-down",
	"ib0  DOWN  10.0.0.1/24\n":                                                                                                             "network.interface-down",
	"rdma_rxe: Unknown symbol ib_device_put (err -2)\n":                                                                                    "kernel.module-not-loaded",
	ibstat("Initializing", "LinkUp", "200") + "ibwarn: [7] _do_madrpc: recv failed: Connection timed out\n":                                "subnet.no-manager",
	"Error from osm_opensm_bind (0x2A)\nosm_sm_mad_ctrl_bind: ERR 3118: Vendor specific bind failed\n":                                     "subnet.manager-unsuitable",
	ncclInfo + "Channel 00/0 : 1[0] -> 0[0] [send] via NET/Socket/0\n":                                                                     "jobs.fell-back",
	ibstat("Initializing", "LinkUp", "200"):                                                                                                "subnet.no-manager",
	ibstat("Down", "Polling", "10"):                                                                                                        "network.no-link",
	ibstat("Active", "LinkUp", "10"):                                                                                                       "network.rate-low",
	"link ibp3s0/1 subnet_prefix fe80:0000:0000:0000 lid 65535 sm_lid 0 lmc 0 state INIT physical_state LINK_UP\n":                         "subnet.no-manager",
	devinfo("1024") + devinfo("4096"):                                                                                                      "network.mtu-mismatch",
	gids + "n_gids_found=1\nmlx5_0 port 1 ==> eth1 (Up)\n":                                                                                 "network.no-address",
	gids + addressed + "n_gids_found=2\nmlx5_0 port 1 ==> eth1 (Up)\nexport NCCL_IB_GID_INDEX=3\n" + retries:                               "network.gid-pinned",
	gids + "n_gids_found=1\n":                                                                                                              "network.no-address",
	"hca_id: mlx5_1\n vendor_id: 0x02c9\n vendor_part_id: 4124\n port: 1\n state: PORT_DOWN (1)\n link_layer: InfiniBand\n":                "subnet.vf-not-served",
	"Failed to modify QP 122273 to RTR\n":                                                                                                  "network.gid-unusable",
	"LnkSta:\tSpeed 8GT/s, Width x2 (downgraded)\n":                                                                                        "hw.pcie-downgraded",
	"mlx5_0 port 1 ==> eth1 (Up)\nNCCL_IB_HCA=rdma0\n":                                                                                     "userspace.device-name-pinned",
	card + "\tKernel modules: mlx5_core\n":                                                                                                 "hw.driver-unbound",
	card + "\t\tLnkCap:\tSpeed 16GT/s, Width x16\n\t\tLnkSta:\tSpeed 8GT/s, Width x8\n" + ibstat("Active", "LinkUp", "200"):                "hw.pcie-downgraded",
	card + "# CONFIG_MLX5_INFINIBAND is not set\n":                                                                                         "kernel.driver-not-built",
	"mlx5_core 0000:03:00.0: probe with driver mlx5_core failed with error -110\n":                                                         "hw.driver-unbound",
	"rpcrdma: disagrees about version of symbol ib_dealloc_pd_user\n":                                                                      "kernel.mixed-stacks",
	"cx7-pcie-hotplug MTKP0001:00: Cable removal\ncx7-pcie-hotplug MTKP0001:00: Cable plugin\n":                                            "hw.cabled-after-boot",
	retries + nccl + "NET/IB : Got completion with error 5, opcode 0, len 0, vendor err 249\n":                                             "bench.transfer-failed",
	nccl + "NET/IB : Got completion with error 5, opcode 0, len 0, vendor err 249\n":                                                       "jobs.failed",
	nccl + "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory\n":                                                           "userspace.memlock-low",
	nccl + "Call to ibv_reg_mr failed\nmax locked memory       (kbytes, -l) unlimited\n":                                                   "kernel.memory-unpinnable",
	nccl + "Call to ibv_reg_mr failed\nCmaTotal:  0 kB\nCmaFree:  9750000 kB\n":                                                            "kernel.memory-unpinnable",
	nccl + "Call to ibv_reg_mr failed with error Bad address\n":                                                                            "kernel.gpu-peer-memory",
	ncclInfo + "NET/IB : No device found.\n" + ncclInfo + "Using network Socket\n":                                                         "jobs.fell-back",
	ncclInfo + "NCCL_IB_DISABLE set by environment to 1.\n" + ncclInfo + "Using network Socket\n":                                          "userspace.rdma-switched-off",
	ucx + "network device 'mlx5_4:1' is not available, please use one or more of: 'mlx5_0:1'(ib)\n":                                        "userspace.device-name-pinned",
	ucx + "ibv_create_cq() failed: Cannot allocate memory. Please set max locked memory (ulimit -l) to 'unlimited' (current: 64 kbytes)\n": "userspace.memlock-low",
	ucx + "ibv_exp_query_device(mlx5_0) returned 38: No space left on device\n":                                                            "userspace.mixed-libraries",
	"The OpenFabrics (openib) BTL failed to initialize while trying to\nallocate some locked memory.  This typically can indicate\n":       "userspace.memlock-low",
	"initializing CUDA\nCouldn't allocate MR\nfailed to create mr\n":                                                                       "kernel.gpu-peer-memory",
	"initializing CUDA\n" + strings.Split(table, "\n")[0] + "\nSegmentation fault\n":                                                       "bench.perftest-crashed",
	"Failed to allocate hugepages. Please configure hugepages\nFailed to create MR\n":                                                      "bench.no-huge-pages",
	table + " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\n":                                                  "bench.transfer-failed",
}

func TestHealthyPastesGiveTheirFactsAndNoAlarm(t *testing.T) {
	for paste, words := range healthy {
		reading := read(t, paste)
		facts, _ := json.Marshal(reading)
		if alarms(reading) != "" || slices.ContainsFunc(strings.Split(words, "|"), func(word string) bool { return !strings.Contains(string(facts), word) }) {
			t.Errorf("want %s in %s\nfrom %s", words, facts, paste)
		}
	}
}

func TestFaultyPastesGiveTheirCauseAlone(t *testing.T) {
	for paste, want := range faulty {
		if reading := read(t, paste); alarms(reading) != want {
			t.Errorf("want %s, got %+v\nfrom %s", want, reading.Findings, paste)
		}
	}
}

func allPastes() []string {
	return slices.Concat(slices.Sorted(maps.Keys(healthy)), slices.Sorted(maps.Keys(faulty)))
}

func TestWhatSurroundsAPasteChangesNothing(t *testing.T) {
	seeded.Check(t, 400, func(t *rapid.T) {
		paste := rapid.SampledFrom(allPastes()).Draw(t, "paste")
		prefix := rapid.SampledFrom([]string{"", "> ", "> > ", "[   12.926115] ", "[Mon Jan  1 10:00:00 2024] ", "2024-01-01T10:00:00.5Z ",
			"Jan 01 10:00:00 node1 kernel: ", "    "}).Draw(t, "prefix")
		before := rapid.SampledFrom([]string{"", "\ufeff", "```console\n", "root@node1:~# sudo that-tool\n", "[me@n1 ~]$ ls\n",
			"Hello, at 10:30 I tried NCCL_IB_DISABLE=1 and ibstat: no luck.\n\n"}).Draw(t, "before")
		after := rapid.SampledFrom([]string{"", "```\n", "\nAny idea? State: lost.\n-- \nRegards\n"}).Draw(t, "after")
		dressed := before + prefix + strings.ReplaceAll(strings.TrimSuffix(paste, "\n"), "\n", "\n"+prefix) + "\n" + after
		if rapid.Bool().Draw(t, "CRLF") {
			dressed = strings.ReplaceAll(dressed, "\n", "\r\n")
		}
		if got, want := read(t, dressed), read(t, paste); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v\nwant %+v\nfrom %s", got, want, dressed)
		}
	})
}

func TestLinesThatAreLeftOutRaiseNoAlarm(t *testing.T) {
	seeded.Check(t, 400, func(t *rapid.T) {
		paste := rapid.SampledFrom(slices.Sorted(maps.Keys(healthy))).Draw(t, "paste")
		// lspci -k is the one tool that shows a fault by a line that it does not print.
		lines := slices.DeleteFunc(strings.Split(paste, "\n"), func(line string) bool {
			return !strings.Contains(line, "in use") && rapid.Bool().Draw(t, "drop")
		})
		if reading, _ := Read(t.Context(), builtIn, []byte(strings.Join(lines, "\n")), nil); alarms(reading) != "" {
			t.Fatalf("%+v\nfrom %q", reading.Findings, lines)
		}
	})
}

func TestTwoMachinesAreKeptApart(t *testing.T) {
	up, down := ibstat("Active", "LinkUp", "200"), ibstat("Down", "Polling", "10")
	var mixed string
	for i, line := range strings.Split(up, "\n") {
		mixed += "gpu-01: " + line + "\ngpu-02: " + strings.Split(down, "\n")[i] + "\n"
	}
	for paste, name := range map[string]string{up + down: "listing 2", mixed: "gpu-02"} {
		if r := read(t, paste); len(r.Ports) != 2 || len(r.Findings) != 1 || !strings.HasPrefix(r.Findings[0].Observed, "On "+name) {
			t.Errorf("%+v", r)
		}
	}
}

func TestPortsThatAreSwitchedOffBesideAWorkingOneAreNoFault(t *testing.T) {
	paste := "link mlx5_0/1 state ACTIVE physical_state LINK_UP netdev net1\n"
	for n := range 7 {
		paste += fmt.Sprintf("link mlx5_%d/1 state DOWN physical_state DISABLED\n", n+1)
	}
	if reading := read(t, paste); alarms(reading) != "" {
		t.Errorf("%+v", reading.Findings)
	}
}

func TestOtherTextIsNotRecognised(t *testing.T) {
	for _, paste := range []string{"", "hello\n", "bash: vim: command not found\n", "Segmentation fault\n", "State: Down\n",
		"usb 1-1: probe with driver usb failed with error -22\n", "nvme 0000:01:00.0: high temperature\n"} {
		if reading, err := Read(t.Context(), builtIn, []byte(paste), nil); !errors.Is(err, ErrNotRecognised) {
			t.Errorf("%q: %+v", paste, reading)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, paste := range allPastes() {
		f.Add([]byte(paste))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		reading, err := Read(t.Context(), builtIn, data, nil)
		if _, unprintable := json.Marshal(reading); unprintable != nil || err == nil && len(reading.Next) == 0 {
			t.Errorf("%+v, %v", reading, unprintable)
		}
	})
}

func TestACrashBesideAHealthyPortIsNotPassedOver(t *testing.T) {
	const crash = "BUG: kernel NULL pointer dereference, address: 0000000000000008"
	if reading := read(t, ibstat("Active", "LinkUp", "200")+crash+"\n"); !slices.Equal(reading.NotUnderstood, []string{crash}) {
		t.Errorf("%+v", reading)
	}
}

func TestOnItsMachineAPasteHasOneCause(t *testing.T) {
	for want, fault := range map[string]steptest.Fault{
		"userspace.provider-missing": {Remove: "/etc/libibverbs.d/mlx5.driver /usr/lib64/libibverbs/libmlx5-rdmav34.so"},
		"kernel.driver-not-built":    {Remove: "DEV /proc/modules"},
	} {
		machine, err := Examine(t.Context(), builtIn, host.Allow(fault.Machine(t).View, host.AnyQuery))
		expect.In(t, want).NoError(err)
		r, _ := Read(t.Context(), builtIn, []byte("No IB devices found\n"), machine)
		if alarms(r) != want || len(r.Findings[0].Causes) > 0 || !strings.Contains(r.Findings[0].Why, "That explains") {
			t.Errorf("want %s, got %+v", want, r.Findings)
		}
	}
}

func TestASupportArchiveIsReadByItsCommands(t *testing.T) {
	const uname = "Linux n1 5.14.0-1 #1 SMP x86_64\n"
	outputs := map[string]string{"lspci -nn": card, "uname -a": uname, "lsmod": "Module Size Used by\nmlx5_ib 40000 0\n"}
	for state, want := range map[string]string{"Active": "", "Initializing": "subnet.no-manager"} {
		outputs["ibstat"] = ibstat(state, "LinkUp", "200")
		sos, supportconfig := newNode(""), newNode("")
		sos.set("/etc/os-release", "ID=rocky")
		for command, output := range outputs {
			sos.set("/sos_commands/any/"+strings.ReplaceAll(command, " ", "_"), output)
			entry := "#==[ Command ]======#\n# /usr/sbin/" + command + "\n" + output + "\n"
			supportconfig.set("/basic-environment.txt", supportconfig.get("/basic-environment.txt")+entry)
		}
		for _, archive := range []*node{sos, supportconfig} {
			machine, err := Examine(t.Context(), builtIn, host.FromFiles(archive.files))
			if err != nil || alarms(Reading{Findings: machine.Result.Findings}) != want || len(machine.Result.Unexamined) == 0 {
				t.Errorf("want %q, got %+v, %v", want, machine, err)
			}
		}
	}
}

// BenchmarkRead shows that the time grows as the paste does.
func BenchmarkRead(b *testing.B) {
	all := strings.Join(slices.Sorted(maps.Keys(faulty)), "") + strings.Repeat("[ 12.5] usb 1-1: new high-speed USB device number 2\n", 300)
	for _, size := range []int{MaxSize / 8, MaxSize} {
		paste := []byte(strings.Repeat(all, size/len(all)))
		b.Run(text.Size(int64(size)), func(b *testing.B) {
			b.SetBytes(int64(len(paste)))
			for b.Loop() {
				read(b, string(paste))
			}
		})
	}
}

func TestFeaturesThatACardLacksAreNoErrors(t *testing.T) {
	const paste = "hca_id:\trxe0\n\tUnknown flags: 0xC8400000\n\tcompletion_timestamp_mask not supported\n\tcore clock not supported\n" +
		"\ttag matching not supported\n\t\tport:\t1\n\t\t\tstate:\tPORT_ACTIVE (4)\n"
	if r := read(t, paste); len(r.NotUnderstood) > 0 {
		t.Error(r.NotUnderstood)
	}
	for _, line := range []string{"frobnicate: Operation not supported", "frobnication not supported"} {
		if r := read(t, paste+line+"\n"); len(r.NotUnderstood) != 1 {
			t.Error(line, r.NotUnderstood)
		}
	}
}
