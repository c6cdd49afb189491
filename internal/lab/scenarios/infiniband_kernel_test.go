//go:build lab

package scenarios

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

// buildCard compiles the simulated card against a kernel's build tree, which has rxe's sources too, and returns the module.
func buildCard(t *testing.T, tree string) string {
	t.Helper()
	dir := t.TempDir()
	const script = `cp "$1"/drivers/infiniband/sw/rxe/*.[ch] ../softib/* "$2"; make -s -j "$(nproc)" -C "$1" M="$2" modules`
	if output, err := exec.Command("sh", "-ec", script, "sh", tree, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(dir, "ib_qib.ko")
}

// TestInfiniBandBuiltKernel boots a kernel that got its InfiniBand options from the product alone.
func TestInfiniBandBuiltKernel(t *testing.T) {
	kernel := kernelBuild(t, "--config", "testdata/small.config", "--driver", "ib_qib")
	trees, _ := filepath.Glob(filepath.Join(filepath.Dir(kernel.Path), "*", "Module.symvers"))
	if len(trees) != 1 {
		t.Fatalf("want one build tree beside %s, got %v", kernel.Path, trees)
	}
	card := buildCard(t, filepath.Dir(trees[0]))

	node1, node2 := bootInfiniBand(t)
	peerReady := node2.inBackground(applyWith(`network.address = "192.168.100.2/24"`, `subnet.manager = "elsewhere"`) + " --skip benchmark")
	if err := node1.UseBootLoader(t.Context()); err != nil {
		t.Fatal(err)
	}
	node1.copy(kernel.Path, "/root/kernel.deb")
	node1.copy(card, "/root/ib_qib.ko")
	apply := applyWith(`kernel.image = "/root/kernel.deb"`, `network.address = "192.168.100.1/24"`, `benchmark.peer = "node2"`) +
		" --accept new-kernel,start-subnet-manager"
	if output := node1.sh(apply + " 2>&1 || echo status $?"); !strings.HasSuffix(output, "status 3") {
		t.Fatalf("the new kernel must ask for a reboot:\n%s", output)
	}
	// The one file that is not the product's: the simulated card in the place of the real card's driver.
	node1.sh("cp /root/ib_qib.ko /lib/modules/" + kernel.Release + "/kernel/drivers/infiniband/hw/qib/; depmod " + kernel.Release)
	node1.rebootInto(kernel.Release)
	peerReady()
	wantTraffic(t, parse(t, node1.sh(apply+" --json 2>/tmp/progress || { cat /tmp/progress; false; }")))

	node1.rebootInto(kernel.Release)
	wantFabric(node1, node2)
	node1.wantFaults("")
}

// TestInfiniBandUpgrade has the card's driver under DKMS, as a vendor's is, and a new kernel that arrives without its headers.
func TestInfiniBandUpgrade(t *testing.T) {
	_, newest := kernelsWithHeaders(t)
	options := profile{"infiniband-dkms.sh", lab.BIOS, lab.InfiniBand.BootLoader, nil}.options(t, 2)
	options.First.Recipe = lab.InfiniBand.Recipe + options.First.Recipe
	options.First.InfiniBand, options.Alike = true, true
	nodes := bootWith(t, options)
	node1, node2 := nodes[0], nodes[1]
	setUpInfiniBand(node1, node2)
	wantTraffic(t, node1.json("bench node2"))
	if err := node1.UseBootLoader(t.Context()); err != nil {
		t.Fatal(err)
	}

	if output := node1.sh(aptInstall + "linux-image-" + newest); !strings.Contains(output, "boots next, and lacks ib_qib") {
		t.Errorf("the hook did not warn:\n%s", output)
	}
	if faults := node1.faults("rdma-setup reinstall --check"); !slices.Equal(faults, []string{"kernel.next-boot-lacks-driver"}) {
		t.Errorf("--check found %v", faults)
	}
	t.Log(node1.sh("rdma-setup reinstall --yes --skip benchmark 2>&1 | tail -n 30; rdma-setup reinstall --check"))

	node1.rebootInto(newest)
	wantFabric(node1, node2)
	wizard := node1.terminal("rdma-setup")
	wizard.await("(?s)The kernel has changed. Nothing seems lost.*quit")
	if summary := wizard.enterUntil("enter finish"); !strings.Contains(summary, "RDMA works") {
		t.Error("the repair measured nothing")
	}
	node1.wantFaults("")
}
