//go:build lab

package scenarios

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/lab"
)

// threeDevices makes ens5 the management link, which carries ssh and the default route, and puts a device on it and on each rail.
const threeDevices = `apt-get update; ` + aptInstall + `rdma-core ibverbs-providers perftest ibverbs-utils rdmacm-utils
	cd /etc/systemd/network; sed -i /Gateway/d 10-management.network; sed -i '$aGateway=192.0.2.254' 20-fabric*.network
	networkctl reload; sleep 3; modprobe rdma_rxe
	rdma link add rxe0 type rxe netdev ens5; rdma link add rxe1 type rxe netdev ens7; rdma link add rxe2 type rxe netdev ens8`

const managementSettings = "ip -o address show ens5 | cut -d' ' -f2-9; cat /sys/class/net/ens5/mtu; grep -rl ens5 /etc || true"

// packets reads how many packets each software device and its interface have sent.
func (n node) packets() map[string]int {
	n.t.Helper()
	counts := map[string]int{}
	for line := range strings.Lines(n.sh(`for d in /sys/class/infiniband/*; do i=$(cat $d/parent)
		echo $i $(cat $d/ports/1/hw_counters/sent_pkts) $(cat /sys/class/net/$i/statistics/tx_packets); done`)) {
		fields := strings.Fields(line)
		counts["device on "+fields[0]], _ = strconv.Atoi(fields[1])
		counts[fields[0]], _ = strconv.Atoi(fields[2])
	}
	return counts
}

// wantEachRailUsed checks that every rail's device has sent, through its own interface, and the management device has not.
func (n node) wantEachRailUsed(before map[string]int) {
	n.t.Helper()
	after := n.packets()
	for _, rail := range []string{"ens7", "ens8"} {
		byDevice, byInterface := after["device on "+rail]-before["device on "+rail], after[rail]-before[rail]
		n.t.Logf("%s: its device sent %d packets, and the interface %d", rail, byDevice, byInterface)
		if byDevice < 1000 || byInterface < byDevice*9/10 {
			n.t.Errorf("%s did not carry its own traffic", rail)
		}
	}
	if after["device on ens5"] != before["device on ens5"] {
		n.t.Error("the management device was measured")
	}
}

func (n node) wantBothRailsMeasured() {
	n.t.Helper()
	before := n.packets()
	r := n.json("bench node2") // on a busy host, emulated rails can stall for all of a shorter test
	n.t.Logf("measured %+v", r.Rails)
	if len(r.Rails) != 2 || slices.ContainsFunc(r.Rails, func(rail railResult) bool { return rail.Gbps <= 0 || rail.TogetherGbps <= 0 }) {
		n.t.Errorf("not both rails were measured: %+v", r)
	}
	n.wantEachRailUsed(before)
}

func TestRails(t *testing.T) {
	for _, layout := range []struct{ name, first string }{{"separate", "192.168.100.1/24"}, {"shared", "192.168.100.1/23"}} {
		t.Run(layout.name, func(t *testing.T) {
			nodes := bootWith(t, lab.Options{Guests: 2, Rails: 2})
			node1, node2 := nodes[0], nodes[1]
			peerReady := node2.inBackground(threeDevices)
			node1.sh(threeDevices + fmt.Sprintf(`
				printf '[network]\naddress = "%s"\nrails = "%s"\n' >/root/a.toml`, layout.first, layout.name))
			management := node1.sh(managementSettings)
			peerReady()

			before := node1.packets()
			wizard := node1.terminal("rdma-setup --answers /root/a.toml")
			wizard.nameNodes("node2")
			wizard.finish(measuredOnRails)
			node1.wantEachRailUsed(before)
			if now := node1.sh(managementSettings); now != management {
				t.Errorf("the management link was\n%s\nand is\n%s", management, now)
			}
			t.Log(node1.sh("rdma-setup status; rdma-setup bench node2 --plan; ip rule; rdma-setup doctor --strict --peer node2 --expect 2"))
			if plan := node1.json("plan"); len(plan.Actions)+len(plan.Pending) != 0 {
				t.Errorf("still planned: %+v", plan)
			}

			for _, n := range nodes {
				n.reboot()
				n.sh("systemctl is-system-running --wait; rdma link add rxe0 type rxe netdev ens5; rdma-setup doctor --strict")
			}
			node1.wantBothRailsMeasured()
			cutOneRail(t, node1, node2)
			if layout.name == "separate" {
				measureAsCluster(t, node1)
			} else {
				// Debian 12's perftest cannot bind the connection manager to the second rail, and no other rail may stand in for it.
				node1.sh("rdma-setup bench node2 --duration 2 --json -- -R 2>/dev/null | grep 'too old to connect from rxe2'")
			}
			node1.sh("rdma-setup undo --yes; sleep 3; ! { ip rule; ip address; grep -r . /etc/systemd/network /etc/sysctl.d; } | grep 192.168.10")
		})
	}
}

// cutOneRail has both commands name the rail, from either end, and then sees that the rail is whole again after the flap.
func cutOneRail(t *testing.T, node1, node2 node) {
	t.Helper()
	node1.sh("ip link set ens8 down; sleep 2")
	for _, c := range []struct {
		on      node
		command string
	}{{node1, "doctor"}, {node1, "bench node2 --duration 2"}, {node2, "bench node1 --duration 2"}} {
		output, _ := c.on.try("rdma-setup " + c.command + " </dev/null || echo status $?")
		t.Log(output)
		if !strings.Contains(output, "rxe2 port 1") || !strings.HasSuffix(output, "status 1") {
			t.Errorf("%s on %s did not name the rail and fail", c.command, c.on.Name)
		}
	}
	node1.sh("ip link set ens8 up; sleep 6; rdma-setup doctor --strict")
	node1.wantBothRailsMeasured()
}

func measureAsCluster(t *testing.T, node1 node) {
	t.Helper()
	t.Log(node1.sh("rdma-setup cluster status --nodes 'node[1-2]'; rdma-setup cluster doctor --nodes 'node[1-2]' --expect 2 --strict"))
	for flags, rails := range map[string]int{"": 2, "--device rxe2": 1} {
		pairs := node1.json("cluster bench --nodes 'node[1-2]' " + flags).Pairs
		t.Logf("cluster bench %s: %+v", flags, pairs)
		must := expect.In(t, "that is not every rail that was asked for")
		expect.Equal(must, len(pairs), 1)
		expect.Equal(must, len(pairs[0].Rails), rails)
		expect.Equal(must, pairs[0].Rails[rails-1].Device, "rxe2")
		must.NotHold(pairs[0].Rails[0].Gbps <= 0)
	}
}
