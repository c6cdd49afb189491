//go:build lab

package scenarios

import (
	"strings"
	"testing"
)

// TestOrdinaryUser starts without root, loses the connection during the install, and meets ssh's host-key prompt.
func TestOrdinaryUser(t *testing.T) {
	nodes := boot(t, 2)
	node1, node2 := nodes[0], nodes[1]
	peerReady := node2.inBackground(applySoftRoCE)
	// Only admin's own key and ssh alias lead to the peer, and its host key is unknown.
	node1.sh(`rm /root/.ssh/id_ed25519 /etc/ssh/ssh_known_hosts; printf 'Host buddy\nHostName node2\n' >/home/admin/.ssh/config
		echo admin:secret | chpasswd; echo 'admin ALL=(ALL:ALL) ALL' >/etc/sudoers.d/admin`)

	wizard := node1.wizardAlone(asAdmin + "rdma-setup")
	wizard.await("no RDMA adapter(?s).*quit")
	wizard.choose("Set up Soft-RoCE")
	wizard.enterUntil("password for admin")
	wizard.enter("secret")
	if review := wizard.await(`\[ Apply \]`); !strings.Contains(review, "rdma_rxe") {
		t.Fatalf("sudo lost the answers:\n%s", review)
	}
	wizard.enterUntil("Unpacking ")
	wizard.hangUp()
	node1.sh(`while pgrep -x 'apt-get|rdma-setup'; do sleep 1; done; test -z "$(dpkg --audit)"; dpkg -s perftest | grep 'ok installed'`)

	wizard = node1.terminal(asAdmin + "rdma-setup")
	wizard.await("The last run stopped(?s).*quit")
	wizard.enterUntil("password for admin")
	wizard.enter("secret")
	wizard.finish("RDMA works on node1")
	peerReady()
	wizard = node1.terminal(asAdmin + "rdma-setup bench buddy")
	wizard.await("continue connecting")
	wizard.enter("yes")
	wizard.await(`latest [\d.]+ [kMG]?b/s`)

	node1.sh("pkill -KILL -n -x rdma-setup")
	for _, n := range nodes {
		n.sh("for i in $(seq 10); do pgrep '^ib_write' || exit 0; sleep 1; done; false")
	}
	node1.sh(`echo 'benchmark.peer = ""' >/tmp/alone.toml`)
	wantTraffic(t, node1.json("apply --yes --answers /tmp/alone.toml"))
}
