//go:build lab

package scenarios

import (
	"regexp"
	"strings"
	"testing"
)

var driverPackages = []string{"dkms", "gcc", "make", "xz-utils", "linux-headers-amd64", "linux-source-6.1", "openssl"}

// TestDriverOnTheStockKernel builds siw and erdma, which Debian 12 leaves out.
func TestDriverOnTheStockKernel(t *testing.T) {
	nodes := boot(t, 2, driverPackages...)
	node1, node2 := nodes[0], nodes[1]
	// The peer builds nothing: two compiling guests would take twice as long. It gets node1's module below.
	peerReady := node2.inBackground("rdma-setup apply --yes --only userspace")
	node1.sh(`echo 'kernel.drivers = ["erdma"]' >/root/answers.toml`)

	wizard := node1.wizardAlone("rdma-setup --answers /root/answers.toml --skip benchmark")
	wizard.await("no RDMA adapter(?s).*quit")
	wizard.choose("Set up Soft-iWARP")
	wizard.enterUntil(`▸ Build only the driver \(recommended\)`)
	wizard.enterUntil(`(?s)Build siw for.* [3-9]\d%`)
	wizard.finish("steps are done")
	node1.sh(`grep -q '^erdma ' /proc/modules; dkms status | grep 'rdma-setup-siw/6.1.*installed'; dpkg -s linux-headers-amd64 >/dev/null
		grep BUILD_EXCLUSIVE_KERNEL /usr/src/rdma-setup-siw-6.1/dkms.conf; test -n "$(modinfo -F signer siw)"`)

	peerReady()
	node1.sh(`ssh node2 'cat >/lib/modules/$(uname -r)/siw.ko; depmod' <$(modinfo -n siw)`)
	node2.sh(`echo 'hardware.software = "siw"' | rdma-setup apply --yes --answers - --skip benchmark`)
	wizard = node1.terminal("rdma-setup --only benchmark")
	wizard.answer("Peer's name", "node2")
	wizard.await(`ib_write_bw -d siw0 .*-R|Try again`)
	if summary := wizard.enterUntil("enter finish"); !regexp.MustCompile(measuredToPeer).MatchString(summary) {
		t.Fatal("the summary has no measurement")
	}
	wizard.enter()
	wizard.await("exit status 0")
	if plan := node1.json("plan"); len(plan.Actions) != 0 {
		t.Errorf("still planned: %+v", plan)
	}
}

func TestDriverThatFailsToBuild(t *testing.T) {
	node1 := boot(t, 1, driverPackages...)[0]
	node1.sh(`mkdir -p /root/linux/drivers/infiniband/sw/siw; cd /root/linux/drivers/infiniband/sw/siw
		echo 'obj-m += siw.o' >Makefile; echo '#error this source is for another kernel' >siw.c
		printf 'hardware.software = "siw"\nkernel.source = "/root/linux"\n' >/root/answers.toml`)
	before := node1.inventory()
	const apply = "rdma-setup apply --yes --answers /root/answers.toml"

	output, ok := node1.try(apply)
	t.Log(output[max(len(output)-1500, 0):])
	flat := strings.Join(strings.Fields(output), " ")
	log := regexp.MustCompile(`/var/log/rdma-setup/\S+`).FindString(flat)
	if ok || !strings.Contains(flat, "error: #error this source is for another kernel") || log == "" {
		t.Fatal("the first error or the log is not named")
	}
	node1.sh("grep -q 'another kernel' " + log)
	node1.wantInventory(before)

	node1.sh("echo integrity >/sys/kernel/security/lockdown")
	if output, ok := node1.try(apply); ok || !strings.Contains(output, "locked down") {
		t.Errorf("lockdown was not noticed before the build:\n%s", output)
	}
	node1.wantInventory(before)
}

// TestDriverBuiltElsewhere is the quick way to Soft-iWARP: the module is compiled on this machine.
func TestDriverBuiltElsewhere(t *testing.T) {
	module, node1 := oneDriver(t, "siw"), boot(t, 1)[0]
	if err := node1.Copy(t.Context(), module.Path, "/lib/modules/"+module.Release+"/siw.ko"); err != nil {
		t.Fatal(err)
	}
	node1.sh(`depmod --quick; printf 'hardware.software = "siw"\nuserspace.packages = ["rdmacm", "perftest"]\n' >/root/answers.toml`)
	wantTraffic(t, node1.json("apply --yes --answers /root/answers.toml"))
	node1.sh("grep 'rping *connects' /tmp/progress")
	if plan, faults := node1.json("plan"), node1.faults("rdma-setup doctor"); len(plan.Actions)+len(faults) != 0 {
		t.Errorf("still planned: %+v; found: %v", plan, faults)
	}
}
