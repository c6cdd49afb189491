//go:build lab

package scenarios

import (
	"strings"
	"testing"
)

// simulatedFabric gives a guest an InfiniBand port. ibsim carries the management packets of the real sminfo and
// opensm, and a few files that describe the port are mounted where rdma-setup looks.
const simulatedFabric = `apt-get update; apt-get install -y --no-install-recommends ibsim-utils infiniband-diags
printf 'Switch 8 "switch"\n[1] "node1"[1]\n[2] "node2"[1]\n\nHca 1 "node1"\n[1] "switch"[1]\n\nHca 1 "node2"\n[1] "switch"[2]\n' >/root/net
systemd-run ibsim -s -n /root/net; modprobe ib_umad
preload=$(echo /usr/lib/*/umad2sim/libumad2sim.so)
mkdir -p /etc/systemd/system/opensm@.service.d /root/sim; cd /root/sim
printf '[Service]\nWorkingDirectory=/tmp\nEnvironment=SIM_HOST=node1 LD_PRELOAD=%s\n' "$preload" >/etc/systemd/system/opensm@.service.d/sim.conf
printf '#!/bin/sh\ncd /tmp; SIM_HOST=node1 exec ibsim-run /usr/sbin/sminfo "$@"\n' >/usr/local/sbin/sminfo; chmod +x /usr/local/sbin/sminfo
port=/root/sim/ibsim0/ports/1; mkdir -p $port/gids
printf '#!/bin/sh\ncd /tmp; SIM_HOST=node1 exec ibsim-run /usr/sbin/ibstat "$@"\n' >/usr/local/sbin/ibstat; chmod +x /usr/local/sbin/ibstat
echo InfiniBand >$port/link_layer; echo '2: INIT' >$port/state; echo '5: LinkUp' >$port/phys_state
ibstat -p | sed -E 's/0x(....)(....)(....)(....)/fe80:0000:0000:0000:\1:\2:\3:\4/' >$port/gids/0
rm -rf sys-*; mount --bind /root/sim /sys/class/infiniband`

func TestSubnetManager(t *testing.T) {
	node1 := boot(t, 1, "ibsim-utils")[0]
	node1.sh(simulatedFabric)
	before := node1.inventory()

	output, ok := node1.try("rdma-setup apply --yes --only subnet")
	if ok || !strings.Contains(output, "--accept start-subnet-manager") {
		t.Fatalf("--yes alone went ahead:\n%s", output)
	}
	node1.wantInventory(before)
	t.Log(node1.sh("rdma-setup apply --yes --only subnet --accept start-subnet-manager"))
	node1.sh("sminfo | grep 'priority 8 .*SMINFO_MASTER'")
	if plan := node1.json("plan --only subnet"); len(plan.Actions) != 0 {
		t.Errorf("a second manager is planned: %+v", plan)
	}
	t.Log(node1.sh("rdma-setup undo --yes; ! pgrep -x opensm"))
	node1.wantInventory(before)
}
