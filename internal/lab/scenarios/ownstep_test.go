//go:build lab

package scenarios

import (
	"os"
	"os/exec"
	"testing"
)

// TestOwnStep runs the manual's example of a site's own step on a real kernel.
func TestOwnStep(t *testing.T) {
	site := t.TempDir() + "/site-rdma-setup"
	build := exec.Command("go", "build", "-ldflags=-s", "-o", site, ".")
	build.Dir, build.Env = "../../../docs/own-step", append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatal(string(output))
	}
	node1 := boot(t, 1)[0]
	node1.copy(site, "/usr/local/bin/site-rdma-setup")
	const description = "cat /sys/class/infiniband/rxe0/node_desc"
	bare := node1.inventory()
	node1.sh(`printf 'hardware.software = "rxe"\nuserspace.packages = []\n' | rdma-setup apply --yes --answers - --skip benchmark`)

	wizard := node1.wizardAlone("site-rdma-setup --skip benchmark")
	wizard.enterUntil(`(?s)\[ \] Description.*quit`)
	wizard.moveTo("Description")
	wizard.enter("Space")
	wizard.await("Which rack")
	wizard.enter("r12")
	wizard.enterUntil("(?s)changes nothing.*quit")
	wizard.enter("Tab")
	wizard.enterUntil("enter finish")
	wizard.enter()
	wizard.await("exit status 0")
	if got := node1.sh(description); got != "node1 r12" {
		t.Fatalf("the description is %q", got)
	}

	node1.reboot()
	node1.sh("timeout 60 sh -c 'until " + description + " | grep -x \"node1 r12\"; do sleep 1; done'")
	node1.sh("echo other >/sys/class/infiniband/rxe0/node_desc; site-rdma-setup doctor --json | grep describe.stale")
	t.Log(node1.sh("site-rdma-setup apply --yes --only describe --accept rename-node"))
	node1.sh(description + " | grep -x 'node1 r12'")

	// The journal holds the inverses, so a build without the step can undo it.
	node1.sh("rdma-setup undo --yes --run last; rdma-setup undo --yes --run last; " + description + " | grep -x 'node1 rxe0'")
	node1.sh("rdma-setup undo --yes")
	node1.wantInventory(bare)
}
