//go:build lab

package scenarios

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"rdma-setup/internal/lab"
)

// What udev calls the simulated card and its IPoIB interface, after the card's place on the bus.
const ibName = "ibp0s1f1"

func bootInfiniBand(t *testing.T, packages ...string) (node1, node2 node) {
	t.Helper()
	nodes := bootWith(t, lab.Options{Guests: 2, First: &lab.InfiniBand, Alike: true, Packages: packages})
	return nodes[0], nodes[1]
}

// setUpInfiniBand takes both guests to a working fabric that node1 manages, with nobody at a terminal.
func setUpInfiniBand(node1, node2 node) {
	node1.t.Helper()
	peerReady := node2.inBackground(applyWith(`network.address = "192.168.100.2/24"`, `subnet.manager = "elsewhere"`) + " --skip benchmark")
	node1.sh(applyWith(`network.address = "192.168.100.1/24"`) + " --skip benchmark --accept start-subnet-manager")
	peerReady()
	node2.awaitState("ACTIVE")
}

// applyWith is the command that applies some lines of answers.
func applyWith(lines ...string) string {
	return "echo '" + strings.Join(lines, "\n") + "' | rdma-setup apply --yes --answers -"
}

// eventually waits up to two minutes for a script to succeed.
func (n node) eventually(script string) {
	n.t.Helper()
	n.sh("for i in $(seq 120); do if (" + script + ") >/dev/null 2>&1; then exit; fi; sleep 1; done; " + script)
}

func (n node) awaitState(state string) {
	n.t.Helper()
	n.eventually("grep " + state + " /sys/class/infiniband/*/ports/1/state || { ibstat; journalctl -b -u 'opensm*'; dmesg | tail; false; }")
}

func (n node) wantFaults(flags string, want ...string) {
	n.t.Helper()
	if got := slices.Compact(n.faults("rdma-setup doctor " + flags)); !slices.Equal(got, want) {
		output, _ := n.try("rdma-setup doctor " + flags)
		n.t.Errorf("on %s, doctor finds %v, want %v:\n%s", n.Name, got, want, output)
	}
}

func rebootTogether(nodes ...node) {
	failures := make([]error, len(nodes))
	var rebooting sync.WaitGroup
	for i, n := range nodes {
		rebooting.Go(func() { failures[i] = n.Reboot(n.t.Context()) })
	}
	rebooting.Wait()
	if err := errors.Join(failures...); err != nil {
		nodes[0].t.Fatal(err)
	}
}

// wantFabric waits until both ports are up and IPoIB carries a connection between them.
func wantFabric(node1, node2 node) {
	node1.t.Helper()
	node1.awaitState("ACTIVE")
	node2.awaitState("ACTIVE")
	node1.eventually("timeout 5 bash -c 'head -c 3 </dev/tcp/192.168.100.2/22' | grep SSH")
}

// TestInfiniBandCore is the newcomer's first day: Enter alone, and the peer's name. Then both nodes reboot.
func TestInfiniBandCore(t *testing.T) {
	node1, node2 := bootInfiniBand(t)
	bare1, bare2 := node1.inventory(), node2.inventory()
	node1.awaitState("INIT")

	preview := node1.sh(`echo 'network.address = "192.168.100.1/24"' | rdma-setup plan --answers - --json 2>/dev/null`)
	for _, words := range []string{"192.168.100.1/24", `"start-subnet-manager"`, "rename"} {
		if !strings.Contains(preview, words) {
			t.Errorf("a bare node's plan does not say %s:\n%s", words, preview)
		}
	}

	wizard := node1.terminal("rdma-setup")
	wizard.nameNodes("node2")
	wizard.presses = 0
	wizard.enterUntil(`ib\S+ ─+ ib\S+ +192.168.100.0/24`)
	wizard.enterUntil("Data moved|RDMA from node1 to node2 is")
	if wizard.presses > mostKeys {
		t.Errorf("it took %d keys", wizard.presses)
	}
	wizard.finish(measuredToPeer)
	node1.sh("grep -h 'remote address: LID 0x0[12]' /var/log/rdma-setup/*-perftest.txt")
	node2.sh("! pgrep -x opensm")
	wantFabric(node1, node2)
	node1.wantFaults("--peer node2")

	rebootTogether(node1, node2)
	wantFabric(node1, node2)
	for _, n := range []node{node1, node2} {
		n.sh("test -e /sys/class/infiniband/" + ibName)
		n.wantFaults("")
		if report := n.sh("rdma-setup doctor --json"); strings.Contains(report, "setup.drift") {
			t.Errorf("%s has drifted:\n%s", n.Name, report)
		}
		if plan := n.json("plan --skip benchmark"); len(plan.Actions)+len(plan.Pending) != 0 {
			t.Errorf("still planned on %s: %+v", n.Name, plan)
		}
	}
	if again := node1.sh("rdma-setup bench node2 </dev/null 2>&1"); !strings.Contains(again, "Last time") {
		t.Errorf("the first measurement is forgotten:\n%s", again)
	}
	if cables := node1.sh("rdma-setup fabric map"); !strings.Contains(cables, "1 cable") {
		t.Errorf("want one cable:\n%s", cables)
	}

	node1.sh("rdma-setup undo --yes --peers")
	if notes := node1.sh("rdma-setup undo --yes 2>&1"); !strings.Contains(notes, "/var/cache/opensm") {
		t.Errorf("undo does not say what it leaves:\n%s", notes)
	}
	node1.sh("! pgrep -x opensm")
	node1.wantInventory(bare1)
	node2.wantInventory(bare2)
}

func TestInfiniBandFaults(t *testing.T) {
	node1, node2 := bootInfiniBand(t, "ufw")
	setUpInfiniBand(node1, node2)
	stage := func(n node, fault, value string) { n.sh("echo " + value + " >/sys/module/ib_qib/parameters/" + fault) }

	t.Log("a dead manager")
	node1.sh("systemctl stop opensm")
	node1.wantFaults("", "subnet.no-manager")
	node2.wantFaults("", "subnet.no-manager")
	if output, ok := node1.try("rdma-setup apply --yes --skip benchmark"); ok || !strings.Contains(output, "--accept start-subnet-manager") {
		t.Errorf("apply passes over it:\n%s", output)
	}
	wizard := node1.terminal("rdma-setup --only subnet")
	wizard.enterUntil("risk, called start-subnet-manager(?s).*quit") // this fabric has had a manager
	wizard.choose("Yes")
	wizard.enterUntil("enter finish")
	wizard.hangUp()
	node2.wantFaults("")

	t.Log("a manager that nothing starts at boot")
	node1.sh("rm /etc/systemd/system/multi-user.target.wants/opensm.service")
	node1.wantFaults("", "subnet.manager-not-at-boot")
	node1.sh("before=$(pgrep -x opensm); rdma-setup apply --yes --only subnet; test $before = $(pgrep -x opensm)")
	node1.wantFaults("")

	t.Log("a card that appears after the manager has started")
	node1.sh("modprobe -r ib_qib; systemctl restart opensm; sleep 3; modprobe ib_qib")
	wantFabric(node1, node2)

	t.Log("a standby takes over, and hands back")
	node2.sh(applyWith(`subnet.manager = "standby"`) + " --only subnet --accept start-subnet-manager")
	node1.sh("systemctl stop opensm")
	node1.eventually("sminfo | grep 'priority 4 .*SMINFO_MASTER'")
	node1.wantFaults("")
	node1.sh("systemctl start opensm")
	node2.eventually("sminfo | grep 'priority 8 .*SMINFO_MASTER'")

	t.Log("a narrow link")
	stage(node1, "one_lane", "1")
	stage(node2, "one_lane", "1")
	node1.wantFaults("", "network.rate-low", "subnet.slow-links")
	stage(node1, "one_lane", "0")
	stage(node2, "one_lane", "0")

	t.Log("symbol errors")
	stage(node2, "symbol_errors", "5000")
	node2.sh("rdma-setup doctor | grep -B8 network.errors | grep 5000")
	if output, _ := node1.try("rdma-setup fabric map"); !strings.Contains(output, "5000") {
		t.Errorf("the map does not show them:\n%s", output)
	}
	stage(node2, "symbol_errors", "0")

	t.Log("a firewall that allows only ssh")
	node2.sh("apt-get update; " + aptInstall + "ufw; ufw allow 22/tcp; ufw --force enable")
	node2.wantFaults("", "network.firewall")
	wantTraffic(t, node1.json("bench node2")) // the handshake goes inside ssh
	node2.sh("ip address flush dev " + ibName)
	wantTraffic(t, node1.json("bench node2"))
	node2.sh("rdma-setup apply --yes --only network; ufw status | grep '18515/tcp on " + ibName + "'")
	node2.wantFaults("")
	if output := node1.sh("rdma-setup bench node2 --json 2>/dev/null"); strings.Contains(node1.sh("cat $(ls /var/log/rdma-setup/*-perftest.txt | tail -n 1)"), "127.0.0.1") {
		t.Errorf("the rule does not let the handshake in:\n%s", output)
	}

	t.Log("a pulled cable")
	stage(node2, "cable_pulled", "1")
	node1.awaitState("DOWN")
	node1.wantFaults("", "network.no-link")
	stage(node2, "cable_pulled", "0")
	wantFabric(node1, node2)
	for _, n := range []node{node1, node2} {
		n.sh("! dmesg | grep -E 'Oops|WARNING|BUG'")
	}
}

// TestInfiniBandModes hands the IPoIB interface to each network service in turn, in connected mode.
func TestInfiniBandModes(t *testing.T) {
	node1, node2 := bootInfiniBand(t, "ifupdown", "network-manager", "netplan.io")
	setUpInfiniBand(node1, node2)

	if output, ok := node2.try(applyWith("network.mtu = 9000") + " --only network"); ok || !strings.Contains(output, "at most 4092") {
		t.Errorf("an MTU of 9000 in datagram mode:\n%s", output)
	}
	if output := node2.sh(applyWith("network.mtu = 4092") + " --only network 2>&1"); !strings.Contains(output, "mtu=5") {
		t.Errorf("the manager's limit is not named:\n%s", output)
	}
	node2.wantFaults("", "network.mtu-capped")

	node2.sh("rdma-setup undo --yes; " + applyWith(`subnet.manager = "elsewhere"`) + " --only kernel,userspace")
	connected := applyWith(`network.address = "192.168.100.2/24"`, `network.ipoib_mode = "connected"`, `network.mtu = ""`) + " --only network"
	for _, service := range []struct{ name, install string }{
		{"systemd-networkd", "true"},
		{"netplan", aptInstall + `netplan.io; printf 'network: {version: 2}\n' | install -D -m 600 /dev/stdin /etc/netplan/00-site.yaml`},
		{"ifupdown", "rm /etc/netplan/*; " + aptInstall + "ifupdown"},
		{"NetworkManager", `mkdir -p /etc/NetworkManager/conf.d
			printf '[main]\nno-auto-default=*\n[keyfile]\nunmanaged-devices=type:ethernet\n' >/etc/NetworkManager/conf.d/lab.conf
			` + aptInstall + `network-manager; nm-online -s -q || true`},
	} {
		node2.sh(service.install)
		if output := node2.sh(connected); !strings.Contains(output, "through "+service.name) {
			t.Fatalf("%s was not used:\n%s", service.name, output)
		}
		node2.reboot()
		wantFabric(node1, node2)
		node2.eventually("cd /sys/class/net/" + ibName + " && grep connected mode && grep 65520 mtu")
		node2.wantFaults("")
		node2.sh("rdma-setup undo --yes --run last; ! grep -rs 192.168.100.2 /etc")
		node2.reboot()
		node2.eventually("grep datagram /sys/class/net/" + ibName + "/mode")
	}
}

func TestInfiniBandCluster(t *testing.T) {
	node1, node2 := bootInfiniBand(t)
	const apply = "rdma-setup cluster apply --nodes 'node[1-2]' --addresses 192.168.100.1/24 "
	preview := node1.sh(apply + "--plan 2>&1")
	for _, words := range []string{"Then the cables are found", "start-subnet-manager"} {
		if !strings.Contains(strings.Join(strings.Fields(preview), " "), words) {
			t.Errorf("the preview does not say %s:\n%s", words, preview)
		}
	}
	t.Log(preview, node1.sh(apply+"--yes --accept start-subnet-manager 2>&1"))
	wantFabric(node1, node2)
}

func TestInfiniBandPractice(t *testing.T) {
	practice := exec.Command(program, "practice", "--infiniband", "--yes", "--json")
	practice.Stderr = os.Stderr
	output, err := practice.Output()
	if err != nil {
		t.Fatal(err)
	}
	wantTraffic(t, parse(t, string(output)))
}
