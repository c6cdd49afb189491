//go:build lab

package scenarios

import (
	"regexp"
	"strings"
	"testing"
)

const measuredToPeer = `Benchmark +[\d.]*[1-9][\d.]* [kMG]b/s and [\d.]*[1-9][\d.]* [µm]s from node1 to node2`

func TestCore(t *testing.T) {
	nodes := boot(t, 2)
	node1, node2 := nodes[0], nodes[1]
	peerReady := node2.inBackground(applySoftRoCE)
	bare := node1.inventory()

	wizard := node1.terminal("rdma-setup")
	wizard.await("no RDMA adapter(?s).*quit")
	wizard.choose("Set up Soft-RoCE")
	wizard.enterUntil("Peer's name")
	peerReady()
	wizard.enter("node2")
	wizard.await(`(?s)Measuring write bandwidth.*latest [\d.]+ [kMG]?b/s|Try again`)
	if summary := wizard.enterUntil("enter finish"); !regexp.MustCompile(measuredToPeer).MatchString(summary) {
		t.Fatal("the summary has no measurement")
	}
	wizard.enter()
	wizard.await("exit status 0")
	for _, n := range nodes {
		if strays, found := n.try("pgrep -l '^(ib_write|ssh$)'"); found {
			t.Errorf("left running on %s: %s", n.Name, strays)
		}
	}
	saved := node1.sh("cat /var/lib/rdma-setup/answers.toml")
	if !strings.Contains(saved, `"rxe"`) || regexp.MustCompile(`node2|ens\d`).MatchString(saved) {
		t.Errorf("the answers are not fit for another node:\n%s", saved)
	}
	if plan := node1.json("plan"); len(plan.Actions)+len(plan.Pending) != 0 {
		t.Errorf("still planned: %+v", plan)
	}

	node1.reboot()
	node1.sh("systemctl is-system-running --wait; grep ACTIVE /sys/class/infiniband/rxe0/ports/1/state")
	if limit := node1.sh("su admin -c 'ulimit -l'"); limit != "unlimited" {
		t.Errorf("a user may lock %s KiB", limit)
	}

	t.Log(node1.sh("rdma-setup undo --yes"))
	node1.wantInventory(bare)
}
