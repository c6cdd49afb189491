package network_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/steptest"
)

func TestAnInstancesOwnDriverIsKeptAndItsPortBroughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, front := steptest.AlibabaInstance(t), &steptest.User{}
		const port = "/sys/class/infiniband/erdma_0/ports/1/"
		m.Add(steptest.ElasticAdapter + steptest.ModulesDep + `: updates/dkms/erdma.ko:
			` + steptest.ModulesDep + `: kernel/rdma_ucm.ko:
			/usr/bin/eadm:
			/sys/module/erdma/parameters/compat_mode: Y
			/sys/class/infiniband/erdma_0/device -> /sys/bus/pci/devices/0000:00:06.0
			/sys/class/infiniband/erdma_0/node_type: 4: RNIC
			/sys/class/net/eth1/address: 00:16:3e:0a:0b:0c
			/sys/class/net/eth1/flags: 0x1002
			` + port + "state: 1: DOWN\n" + port + "link_layer: Ethernet\n" + port + "gids/0: 0016:3e0a:0b0c:0000:0000:0000:0000:0000")
		m.On("eadm ver", hosttest.Prints("Query kernel driver version: 0.2.37"))
		m.On("ibv_devinfo", hosttest.Prints("hca_id: erdma_0\n\ttransport: iWARP (1)\n\t\tstate: PORT_ACTIVE (4)"))
		m.On("ip link set dev eth1 up", func([]string) (string, error) {
			m.Add(port + "state: 4: ACTIVE")
			m.Add("/sys/class/net/eth1/flags: 0x1003")
			return "", nil
		})
		m.Add("/run/systemd/netif/state:")
		m.On("sleep", hosttest.Prints(""))
		m.On("networkctl reload", func([]string) (string, error) {
			if strings.Contains(m.Text("/etc/systemd/network/50-rdma-setup-eth1.network"), "DHCP=ipv4") {
				m.Add("/proc/net/route: eth1 000200C0 00000000 0001 0 0 0 00FFFFFF")
			}
			return "", nil
		})
		m.On("nft", hosttest.Missing)
		outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"kernel", "network"}, Front: front})
		must := expect.In(t, fmt.Sprintf("%v, %v", outcome.Failure, m.Ran))
		must.NoError(outcome.Failure)
		must.Hold(front.Saw("Alibaba's 0.2.37"))
		must.Hold(front.Saw("compatible"))
		must.Hold(front.Saw("state PORT_ACTIVE"))
		must.NotHold(steptest.Ran(m, "dkms"))
	})
}

func TestOnACloudARailInTheFirstInterfacesNetworkIsRoutedBySource(t *testing.T) {
	const second = steptest.RoCE + "/run/systemd/netif/state:;/proc/net/route: eth0 000200C0 00000000 0001 0 0 0 00FFFFFF;" +
		"/proc/net/route: eth0 00000000 FD0200C0 0003 0 0 0 00000000;/sys/class/net/eth0/type: 1;"
	for vendor, want := range map[string]bool{"Alibaba Cloud": true, "Dell Inc.": false} {
		got, err := networkPlan(t, second+"/sys/class/dmi/id/sys_vendor: "+vendor, nil)
		if err != nil || strings.Contains(got, "From=192.0.2.1") != want {
			t.Errorf("%s: want a rule: %v, got %v\n%s", vendor, want, err, got)
		}
	}
}
