package steptest

import (
	"strings"
	"testing"

	"rdma-setup/internal/host/hosttest"
)

// Places expands the short forms in a Fault's listings.
var Places = strings.NewReplacer(";", "\n", "DEVICES", "DEVICES", "BRIDGE", "/sys/devices/pci0/0000:00:02.0", "CARD",
	"/sys/devices/pci0/0000:00:02.0/0000:04:00.0",
	"DEV", "/sys/class/infiniband/mlx5_0", "PORT", "/sys/class/infiniband/mlx5_0/ports/1", "OTHER", "/sys/class/infiniband/mlx5_1",
	"MODULES", "/lib/modules/6.1.0-9", "ETH1", "/sys/class/net/eth1")

const healthyInfiniBand = `/etc/os-release: ID=debian;/proc/sys/kernel/osrelease: 6.1.0-9;/boot/vmlinuz-6.1.0-9:;/boot/initrd.img-6.1.0-9:
	/boot/config-6.1.0-9: CONFIG_MLX5_INFINIBAND=m;/proc/uptime: 900000.0 1
	/proc/modules: ib_core 0;/proc/modules: ib_uverbs 0;/proc/modules: rdma_ucm 0;/proc/modules: ib_umad 0
	/proc/modules: mlx5_core 0;/proc/modules: mlx5_ib 0
	MODULES/modules.dep: kernel/ib_core.ko:;MODULES/modules.dep: kernel/mlx5_ib.ko:
	/sys/bus/pci/devices/0000:04:00.0 -> CARD;CARD/vendor: 0x15b3;CARD/device: 0x1017
	CARD/class: 0x020700;CARD/driver -> /sys/bus/pci/drivers/mlx5_core
	CARD/current_link_speed: 8.0 GT/s;CARD/max_link_speed: 8.0 GT/s;CARD/current_link_width: 16;CARD/max_link_width: 16
	DEV/device -> CARD;DEV/node_type: 1: CA;DEV/node_guid: 0002:c903:0000:0001;DEV/board_id: X;DEV/fw_ver: 1
	PORT/link_layer: InfiniBand;PORT/state: 4: ACTIVE;PORT/phys_state: 5: LinkUp
	PORT/rate: 100 Gb/sec (4X EDR);PORT/sm_lid: 0x1;PORT/gids/0: fe80::2:c903:0:1
	/sys/class/infiniband_verbs/uverbs0/dev: 231:192;/dev/infiniband/uverbs0:;/usr/bin/ibv_devinfo:;/usr/bin/ib_write_bw:
	/etc/libibverbs.d/mlx5.driver:;/usr/lib64/libibverbs.so.1:;/usr/lib64/libibverbs/libmlx5-rdmav34.so:`

// RoCE turns the healthy machine's port into a RoCE one on eth1.
const RoCE = `PORT/link_layer: Ethernet;PORT/gid_attrs/ndevs/0: eth1;ETH1/mtu: 9000;ETH1/flags: 0x1003
		PORT/gids/1: ::ffff:192.0.2.1;PORT/gid_attrs/types/1: RoCE v2
		/proc/net/route: eth1 000200C0 00000000 0001 0 0 0 00FFFFFF;`

// Fault is one change to the healthy machine: files added, files removed, a program's answer, or a peer.
type Fault struct {
	Add, Remove, Program, Prints, Peer string
	Config                             map[int]byte // bytes of the card's and its bridge's PCI registers
}

// Machine builds the healthy machine with the fault, and with any further listings.
func (f Fault) Machine(t *testing.T, more ...string) *hosttest.Machine {
	m := hosttest.New(t, Places.Replace(healthyInfiniBand))
	m.Delete(strings.Fields(Places.Replace(f.Remove))...)
	for _, listing := range append([]string{f.Add}, more...) {
		m.Add(Places.Replace(listing))
	}
	if !strings.HasPrefix(f.Add, "/sys/class/dmi") {
		m.Delete(strings.Fields(Places.Replace(f.Remove))...)
	}
	for program := range strings.FieldsSeq("sminfo ibnetdiscover dmesg dcb nft ip ping modinfo ibv_devinfo rpm") {
		m.On(program, hosttest.Missing)
	}
	m.On("saquery", hosttest.Fails(NoAdministrator))
	m.On(f.Program, hosttest.Prints(f.Prints))
	if f.Config != nil {
		registers := make([]byte, 4096)
		for at, value := range f.Config {
			registers[at] = value
		}
		for _, dir := range []string{"CARD", "BRIDGE"} {
			if err := m.WriteFile(Places.Replace(dir)+"/config", registers, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return m
}
