//go:build lab

package scenarios

import (
	"regexp"
	"strings"
	"testing"
)

func TestWholeKernel(t *testing.T) {
	kernel := smallKernel(t)
	nodes := boot(t, 2)
	node1, node2 := nodes[0], nodes[1]
	peerReady := node2.inBackground(applySoftRoCE)
	if err := node1.UseBootLoader(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := node1.Copy(t.Context(), kernel.Path, "/root/kernel.deb"); err != nil {
		t.Fatal(err)
	}
	stock, before := node1.sh("uname -r"), node1.inventory()
	wantKernel := func(release, when string) {
		t.Helper()
		node1.reboot()
		if node1.sh("uname -r") != release {
			t.Fatalf("%s, the guest runs %s", when, node1.sh("uname -r"))
		}
	}

	wizard := node1.terminal("rdma-setup kernel install /root/kernel.deb")
	wizard.await("no RDMA adapter(?s).*quit")
	wizard.choose("Set up Soft-RoCE")
	wizard.enterUntil("risk, called new-kernel(?s).*quit")
	wizard.choose("Yes")
	wizard.enterUntil("I will reboot it myself")
	wizard.enter()
	wizard.await("exit status 3")

	wantKernel(kernel.Release, "on its trial")
	wantKernel(stock, "after a trial that proved nothing")
	if output := node1.sh("rdma-setup apply --yes 2>&1 || echo status $?"); !strings.HasSuffix(output, "status 3") {
		t.Fatalf("an unattended run must ask for a reboot:\n%s", output)
	}
	wantKernel(kernel.Release, "on its second trial")
	node1.sh("modprobe -a ib_srp ib_iser rds_rdma rpcrdma")

	peerReady()
	node1.sh(`echo 'benchmark.peer = "node2"' >/root/peer.toml`)
	wizard = node1.terminal("rdma-setup --answers /root/peer.toml")
	wizard.nameNodes("node2")
	wizard.enterUntil("starts by default")
	if summary := wizard.enterUntil("enter finish"); !regexp.MustCompile(measuredToPeer).MatchString(summary) {
		t.Fatal("the summary has no measurement")
	}
	wizard.enter()
	wizard.await("exit status 0")
	wantKernel(kernel.Release, "once it was proven")

	if output := node1.sh("rdma-setup undo --yes 2>&1 || echo status $?"); !strings.HasSuffix(output, "status 3") {
		t.Fatalf("undo must stop at the running kernel:\n%s", output)
	}
	wantKernel(stock, "after the first half of undo")
	node1.sh("rdma-setup undo --yes; test ! -e /boot/vmlinuz-" + kernel.Release + "; grep 'set default=\"0\"' /boot/grub/grub.cfg")
	node1.wantInventory(before)
}
