//go:build lab

package scenarios

import (
	"os"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

// TestImage builds a disk in a chroot on this computer, which has no adapter and another kernel.
func TestImage(t *testing.T) {
	plain, err := os.ReadFile("../debian.sh")
	if err != nil {
		t.Fatal(err)
	}
	recipe := string(plain) + `with_apt='printf "hardware.software = \"rxe\"\nkernel.drivers = [\"mlx5_ib\"]\n" >/root/image.toml
		rdma-setup apply --yes --image --answers /root/image.toml --json >/root/image.json
		rdma-setup plan --image --answers /root/image.toml --json >/root/again.json'
# The program must be in the tree before that runs.
mmdebstrap() { command mmdebstrap --essential-hook='install -D ` + program + ` "$1/usr/local/bin/rdma-setup"' "$@"; }
`
	profile := &lab.Profile{Recipe: recipe}
	t.Cleanup(func() { _ = lab.Forget(*profile) }) // it holds this run's program, so no other run would use it
	nodes := bootWith(t, lab.Options{Guests: 2, First: profile, Alike: true})
	for _, n := range nodes {
		n.sh("systemctl start rdma-setup-first-boot || { journalctl -u rdma-setup-first-boot; false; }")
	}
	node1 := nodes[0]
	built := node1.sh("cat /root/image.json")
	t.Log(parse(t, built).Actions)
	if strings.Contains(built, "load-modules") || strings.Contains(built, "--now") {
		t.Error("something was loaded or started in the chroot")
	}
	node1.want("cat /root/again.json", `"actions": \[\]`)
	node1.want("lsmod", `(?s)mlx5_ib`)
	node1.want("journalctl -u rdma-setup-first-boot | grep -c apt-get", "^0$")
	node1.want("rdma-setup plan --json", `"actions": \[\]`)
	wantTraffic(t, node1.json("bench node2"))
}

const leftBehind = "ls -d /var/lib/rdma-setup /var/log/rdma-setup /etc/rdma-setup /var/tmp/rdma-setup* /tmp/rdma-setup* 2>/dev/null"

func TestAddAndUndo(t *testing.T) {
	nodes := boot(t, 3)
	node1, node2, node3 := nodes[0], nodes[1], nodes[2]
	before := [][]string{node2.inventory(), node3.inventory()}
	node1.sh(`printf 'hardware.software = "rxe"\nuserspace.packages = ["perftest"]\n' >/root/a.toml
		rdma-setup cluster apply --yes --nodes 'node[1-2]' --answers /root/a.toml --addresses 192.0.2.1/24 --skip benchmark`)
	added := node1.json("cluster add --yes --nodes node3")
	if len(added.Pairs) != 2 || added.Changed == 0 {
		t.Errorf("want node3's two pairs: %+v", added)
	}
	node1.want("rdma-setup cluster status 2>/dev/null", "On 3 nodes, 3 of 3 rails")

	screen := node1.terminal("rdma-setup cluster undo --nodes 'node[2-3]'")
	screen.pick("Keep everything", "Undo")
	screen.finish(`(?s)taken back on node\[2-3\].*stay loaded`)
	for i, n := range nodes[1:] {
		n.wantInventory(before[i])
		n.want(leftBehind, "^$")
	}

	wizard := node1.terminal("rdma-setup")
	wizard.nameNodes("node2")
	wizard.finish(measuredToPeer)
	node1.want("rdma-setup undo --yes", "also set up node2")
	node1.want("rdma-setup undo --peers --yes", "taken back on node2")
	node2.wantInventory(before[0])
	node2.want(leftBehind, "^$")
}
