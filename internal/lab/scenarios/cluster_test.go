//go:build lab

package scenarios

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
)

type clusterResult struct {
	Changed int
	Failed  []struct{ Nodes, Reason string }
	Pairs   []struct {
		Client, Server string
		Gbps           float64
		TypicalUS      float64 `json:"typical_us"`
	}
}

func (n node) cluster(arguments string) (r clusterResult) {
	n.t.Helper()
	output, _ := n.try(`su admin -c 'echo secret | rdma-setup cluster ` + arguments + ` --json' 2>/tmp/progress`)
	if err := json.Unmarshal([]byte(output), &r); err != nil {
		n.t.Fatalf("%v: %s\n%s", err, output, n.sh("cat /tmp/progress"))
	}
	n.t.Logf("cluster %s: %+v", arguments, r)
	return r
}

// TestCluster leads from node1, as a user whose sudo wants a password. The other nodes cannot log in anywhere.
func TestCluster(t *testing.T) {
	nodes := boot(t, 3)
	node1, node3 := nodes[0], nodes[2]
	for _, n := range nodes {
		n.sh(`echo admin:secret | chpasswd -c SHA256; echo 'admin ALL=(ALL:ALL) ALL' >/etc/sudoers.d/admin
			test $(hostname) = node1 || rm /usr/local/bin/rdma-setup /home/admin/.ssh/id_ed25519`)
	}
	node1.sh(`printf 'hardware.software = "rxe"\nuserspace.packages = ["perftest"]\n' >/home/admin/answers.toml`)
	const apply = "apply --nodes node[1-3] --answers /home/admin/answers.toml"

	screen := node1.terminal("setpriv --reuid admin --regid admin --init-groups env HOME=/home/admin rdma-setup cluster " + apply)
	screen.enterUntil("Password:")
	screen.enter("secret")
	screen.enterUntil(`(?s)node\[1-3\] +\d+ changes.*Apply`)
	screen.enterUntil("round 3 of 3")
	summary := screen.enterUntil("enter finish")
	if len(regexp.MustCompile(`▪[0.]*[1-9]`).FindAllString(summary, -1)) != 6 {
		t.Fatal("the matrix is not whole")
	}
	screen.enter()
	screen.await("exit status 0")

	again := node1.cluster(apply + " --yes --password-stdin --skip benchmark")
	if again.Changed != 0 || len(again.Failed) != 0 {
		t.Error("a second run changed something")
	}
	for _, n := range nodes {
		n.sh("! grep -r secret /var/log/rdma-setup /var/lib/rdma-setup && ! journalctl | grep secret && ! pgrep -f 'cluster " +
			"agen[t]' && ! pgrep ^ib_write")
	}
	t.Log(node1.sh("su admin -c 'rdma-setup cluster doctor --nodes node[1-3]' 2>&1"))

	// node3 loses its power in the middle of an install.
	node1.sh(`printf 'hardware.software = "rxe"\nuserspace.packages = ["perftest", "rdmacm", "qperf"]\n' >/home/admin/answers.toml`)
	node3.sh("sync")
	go func() {
		node3.try("until pgrep -x dpkg; do sleep 0.2; done")
		node3.CutPower()
	}()
	cut := node1.cluster(apply + " --yes --password-stdin")
	must := expect.In(t, "node3 was not named, or the others did not finish")
	expect.Equal(must, len(cut.Failed), 1)
	expect.Equal(must, cut.Failed[0].Nodes, "node3")
	expect.Equal(must, len(cut.Pairs), 1)
	must.NotHold(cut.Pairs[0].Gbps <= 0)
	if err := node3.PowerOn(t.Context()); err != nil {
		t.Fatal(err)
	}
	again = node1.cluster(apply + " --yes --password-stdin --skip benchmark")
	if len(again.Failed) != 0 || !strings.Contains(node3.sh("dpkg -s qperf"), "ok installed") {
		t.Error("running again did not finish node3")
	}
	csv := node1.sh("su admin -c 'rdma-setup cluster bench --nodes node[2-3] --csv /tmp/pairs.csv' >/dev/null 2>&1; cat /tmp/pairs.csv")
	if !strings.Contains(csv, "\nnode2,node3,0.") {
		t.Error(csv)
	}
}

// TestClusterCarriesADriver has node2 get Soft-iWARP from node1's build. Its repository has no compiler.
func TestClusterCarriesADriver(t *testing.T) {
	module, nodes := oneDriver(t, "siw"), boot(t, 2)
	node1, node2 := nodes[0], nodes[1]
	node1.sh("mkdir -p /var/lib/dkms/rdma-setup-siw /lib/modules/" + module.Release + "/updates/dkms")
	node1.copy(module.Path, "/lib/modules/"+module.Release+"/updates/dkms/siw.ko")
	node1.sh(`depmod; printf 'hardware.software = "siw"\nuserspace.packages = ["perftest"]\n' >/home/admin/answers.toml`)
	r := node1.cluster("apply --nodes node[1-2] --answers /home/admin/answers.toml --yes")
	if len(r.Pairs) != 1 || r.Pairs[0].Gbps <= 0 {
		t.Fatal("nothing was measured")
	}
	// As after an upgrade, the driver is gone from the running kernel.
	node2.sh("rdma link delete siw0; rmmod siw; rm /lib/modules/*/updates/siw.ko; depmod; ! rdma-setup reinstall --check")
	r = node1.cluster("reinstall --nodes node[1-2] --yes")
	if r.Changed == 0 || len(r.Pairs) != 1 || r.Pairs[0].Gbps <= 0 {
		t.Fatal("node2 was not repaired")
	}
}
