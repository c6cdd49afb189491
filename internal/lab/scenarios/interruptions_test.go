//go:build lab

package scenarios

import (
	"strings"
	"testing"
)

// TestInterruptions stops an install while dpkg is unpacking: by a kill, by a power cut, and by a power cut before undo.
func TestInterruptions(t *testing.T) {
	node1 := boot(t, 1)[0]
	node1.sh(`echo 'hardware.software = "rxe"' >/root/answers.toml; sync`)
	bare := node1.inventory()
	const apply = "apply --yes --answers /root/answers.toml"
	start := func() {
		node1.sh("setsid rdma-setup " + apply + ` >/dev/null 2>&1 </dev/null &
			until grep -qs 'Unpacking ibverbs-providers' $(ls -t /var/log/rdma-setup/*.log | head -n 1) /dev/null && pgrep -x dpkg; do sleep 0.5; done`)
	}
	cutPower := func() {
		node1.CutPower()
		if err := node1.PowerOn(t.Context()); err != nil {
			t.Fatal(err)
		}
		t.Log(node1.sh(`ls /var/lib/dpkg/updates; dpkg --audit; test -n "$(ls /var/lib/dpkg/updates)$(dpkg --audit)"`))
	}

	start()
	second, ok := node1.try("rdma-setup undo --yes")
	if ok || !strings.Contains(second, "another rdma-setup (process ") {
		t.Errorf("a second run says: %s", second)
	}
	node1.sh("pkill -KILL -x rdma-setup")
	wantTraffic(t, node1.json(apply))
	node1.sh(`grep 'finish what it was doing' /tmp/progress; test -z "$(dpkg --audit)"; rdma-setup undo --yes`)
	node1.wantInventory(bare)

	// The worst that a power cut can leave: a package that dpkg will not configure, and that lacks a library.
	start()
	node1.sh(`pkill -KILL -x rdma-setup; while pgrep -x apt-get; do sleep 1; done
		dpkg --purge --force-depends libibumad3
		sed -i '/^Package: perftest$/,/^Status/s/^Status.*/Status: install reinstreq unpacked/' /var/lib/dpkg/status`)
	wantTraffic(t, node1.json(apply))
	node1.sh(`test -z "$(dpkg --audit)"; rdma-setup undo --yes`)
	node1.wantInventory(bare)

	start()
	cutPower()
	wizard := node1.terminal("rdma-setup")
	wizard.await("(?s)Cut off at +Install .*quit")
	if summary := wizard.enterUntil("enter finish"); !strings.Contains(summary, "RDMA works") {
		t.Fatal("the summary has no measurement")
	}
	wizard.enter()
	wizard.await("exit status 0")
	node1.sh(`test -z "$(dpkg --audit)$(dpkg --verify perftest ibverbs-providers libibverbs1 | grep -v /usr/share/)"; rdma-setup undo --yes`)
	node1.wantInventory(bare)

	start()
	cutPower()
	node1.sh(`mv /etc/apt/sources.list /root/; rdma-setup undo --yes; mv /root/sources.list /etc/apt/; test -z "$(dpkg --audit)"`)
	node1.wantNoInstallInLastRun()
	node1.wantInventory(bare)
}

func (n node) wantNoInstallInLastRun() {
	n.t.Helper()
	lines, found := n.try(`grep -E '^(Unpacking|Get:)|apt-get install' $(ls -t /var/log/rdma-setup/2*.log | head -n 1)`)
	if found {
		n.t.Errorf("undo installed something:\n%s", lines)
	}
}

// TestInterruptionsOfUndo has undo meet an install that never began, a full disk, and an inverse that fails.
func TestInterruptionsOfUndo(t *testing.T) {
	node1 := boot(t, 1)[0]
	node1.sh(`printf 'hardware.software = "rxe"\nuserspace.packages = ["perftest"]\n' >/root/answers.toml`)
	bare := node1.inventory()
	const apply = "rdma-setup apply --yes --answers /root/answers.toml --skip benchmark"

	// Killed as apt starts, and then with no repository.
	node1.sh("setsid " + apply + ` >/dev/null 2>&1 </dev/null &
		until pgrep -f '^[^ ]*apt-get install -y'; do sleep 0.1; done; pkill -KILL -x 'rdma-setup|apt-get'
		mv /etc/apt/sources.list /root/; rm -rf /var/lib/apt/lists/*; rdma-setup undo --yes; mv /root/sources.list /etc/apt/`)
	node1.wantNoInstallInLastRun()
	node1.wantInventory(bare)

	// The disk fills while dpkg works, and is still full when undo starts.
	node1.sh(`apt-get update; fallocate -l 20G /root/filler 2>/dev/null || true; truncate -s -5M /root/filler`)
	if output, ok := node1.try(apply); ok || !strings.Contains(output, "disk is full") {
		t.Fatalf("the install did not fill the disk:\n%s", output)
	}
	onFullDisk, _ := node1.try("rdma-setup undo --yes")
	withRoom := node1.sh(`rm /root/filler; rdma-setup undo --yes; test -z "$(dpkg --audit)"`)
	t.Log(onFullDisk, withRoom)
	if strings.Contains(onFullDisk+withRoom, "are yours") {
		t.Error("a package's own files were taken for the admin's")
	}
	node1.wantInventory(bare)

	// systemd cannot take the unit's link away.
	const wants = "/etc/systemd/system/sys-subsystem-net-devices-ens5.device.wants"
	node1.sh(apply)
	node1.sh("mount --bind -o ro " + wants + " " + wants)
	output := node1.sh("rdma-setup undo --yes 2>&1 || echo status $?")
	t.Log(output)
	if !strings.Contains(output, "Undo is not finished") || !strings.HasSuffix(output, "status 1") {
		t.Error("the failure was not reported")
	}
	node1.sh("test ! -e /etc/modules-load.d/rdma-setup.conf; umount " + wants + "; rdma-setup undo --yes")
	node1.wantInventory(bare)
}
