//go:build lab

package scenarios

import (
	"regexp"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

const (
	measuredToPeer  = `Benchmark +[\d.]*[1-9][\d.]* [kMG]b/s and [\d.]*[1-9][\d.]* [µm]s from node1 to node2`
	measuredOnRails = `Benchmark +[\d.]*[1-9][\d.]* [kMG]b/s on 2 rails from node1 to node2`
	// mostKeys is the goal from bare nodes to every rail measured, besides names and passwords.
	mostKeys = 12
	// asAdmin starts a program as the ordinary user, on the terminal that it was given.
	asAdmin = "cd /; setpriv --reuid admin --regid admin --init-groups env HOME=/home/admin USER=admin "
)

// leaveOnlyPasswords makes guests like a first cluster: no ssh keys, no known hosts, a sudo that asks, and the program only on the first.
func leaveOnlyPasswords(nodes []node) {
	for _, n := range nodes {
		n.sh(`echo admin:secret | chpasswd -c SHA256; echo 'admin ALL=(ALL:ALL) ALL' >/etc/sudoers.d/admin
			rm -r /home/admin/.ssh /root/.ssh/id_ed25519 /etc/ssh/ssh_known_hosts
			sed -i /PasswordAuthentication/d /etc/ssh/sshd_config.d/lab.conf; systemctl reload ssh
			test $(hostname) = node1 || rm /usr/local/bin/rdma-setup`)
	}
}

// nameNodes answers the wizard's first question.
func (term *terminal) nameNodes(set string) {
	term.t.Helper()
	term.t.Log("\n" + term.await("The other nodes"))
	term.enter("C-u", set)
}

// wizardAlone starts the wizard, and names no other node.
func (n node) wizardAlone(command string) *terminal {
	n.t.Helper()
	wizard := n.terminal(command)
	wizard.nameNodes("")
	return wizard
}

// firstDay takes two such guests with two crossed rails to the wizard's measurement, and returns on the screen that shows it.
func firstDay(node1 node) *terminal {
	t := node1.t
	t.Helper()
	wizard := node1.terminal(asAdmin + "rdma-setup")
	wizard.nameNodes("node2")
	wizard.await("password for admin")
	wizard.enter("secret")
	wizard.presses = 0
	hostKey := strings.Fields(node1.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key"))[1]
	wizard.enterUntil(`(?s)Trust the host keys of node2.*` + regexp.QuoteMeta(hostKey))
	wizard.enterUntil("Password:")
	wizard.enter("secret")
	wizard.enterUntil(`(?s)ens7 ─+ ens8 +192.168.100.0/24.*ens8 ─+ ens7 +192.168.101.0/24.*ens5 ─+ ens5 +carries ssh`)
	wizard.enterUntil("Data moved over RDMA on 2 rails")
	const password = 1
	if keys := wizard.presses - password; keys > mostKeys {
		t.Errorf("it took %d keys", keys)
	} else {
		t.Logf("it took %d keys", keys)
	}
	return wizard
}

// TestCore is the first day of a first cluster, as far as the measurement. Then both nodes reboot, and all is taken back.
func TestCore(t *testing.T) {
	nodes := bootWith(t, lab.Options{Guests: 2, Rails: 2, Crossed: true})
	node1, node2 := nodes[0], nodes[1]
	leaveOnlyPasswords(nodes)
	bare := [][]string{node1.inventory(), node2.inventory()}

	wizard := firstDay(node1)
	wizard.finish(measuredOnRails)
	for _, n := range nodes {
		if strays, found := n.try("pgrep -lf '^(ib_write|ssh[ :])|cluster agen[t]'"); found {
			t.Errorf("left running on %s: %s", n.Name, strays)
		}
		n.sh("! grep -r secret /var/log/rdma-setup /var/lib/rdma-setup && ! journalctl | grep secret")
	}
	saved := node1.sh("cat /var/lib/rdma-setup/answers.toml")
	if !strings.Contains(saved, `"rxe"`) || regexp.MustCompile(`node2|ens\d`).MatchString(saved) {
		t.Errorf("the answers are not fit for another node:\n%s", saved)
	}
	if plan := node1.json("plan"); len(plan.Actions)+len(plan.Pending) != 0 {
		t.Errorf("still planned: %+v", plan)
	}

	rebootTogether(nodes...)
	for _, n := range nodes {
		n.sh("systemctl is-system-running --wait")
	}
	node1.want(asAdmin+"rdma-setup cluster status 2>/dev/null", "On 2 nodes, 4 of 4 rails")
	node1.wantFaults("")
	node1.want("su admin -c 'ulimit -l'", "^unlimited$")
	node2.sh("ip link set ens8 down")
	node1.wantFaults("", "network.rail-unreachable")
	node2.sh("ip link set ens8 up")

	undo := node1.terminal("SUDO_USER=admin SUDO_UID=1000 SUDO_GID=1000 rdma-setup undo")
	undo.await("Password:")
	undo.enter("secret")
	undo.pick("changes back on node2", "Undo")
	undo.pick("Undo makes", "Undo")
	undo.finish("have been taken back")
	for i, n := range nodes {
		n.wantInventory(bare[i])
		n.want("ls -A /home/admin/.ssh 2>/dev/null", "^$")
	}
	node2.want(leftBehind, "^$")
}

// TestRing has three nodes with no switch, each with a cable to both others.
func TestRing(t *testing.T) {
	nodes := bootWith(t, lab.Options{Guests: 3, Ring: true})
	wizard := nodes[0].terminal("rdma-setup")
	wizard.nameNodes("node[2-3]")
	wizard.presses = 0
	wizard.enterUntil("The fabric is 3 networks")
	matrix := wizard.enterUntil("Data moved over RDMA between 3 pairs")
	if wizard.presses > mostKeys || len(regexp.MustCompile(`▪[0.]*[1-9]`).FindAllString(matrix, -1)) != 6 {
		t.Errorf("the matrix is not whole, or it took %d keys", wizard.presses)
	}
	wizard.finish("RDMA works on node")
	rebootTogether(nodes...)
	for _, n := range nodes {
		n.sh("systemctl is-system-running --wait")
	}
	t.Log(nodes[0].sh("rdma-setup cluster doctor 2>&1"))
	if pairs := nodes[0].json("cluster bench").Pairs; len(pairs) != 3 || len(pairs[0].Rails) != 1 {
		t.Errorf("want one cable for each of three pairs: %+v", pairs)
	}
}

// TestFirstDay goes on from the measurement to a share on both nodes and an MPI job, without leaving the wizard.
func TestFirstDay(t *testing.T) {
	nodes := bootWith(t, lab.Options{Guests: 2, Rails: 2, Crossed: true,
		Packages: []string{"nfs-kernel-server", "openmpi-bin", "libopenmpi-dev", "gcc", "libc6-dev"}})
	node1, node2 := nodes[0], nodes[1]
	leaveOnlyPasswords(nodes)
	wizard := firstDay(node1)
	wizard.shareAndRunAJob()

	rebootTogether(nodes...)
	node2.eventually("grep /srv/share /proc/mounts | grep proto=rdma")
	node1.sh("echo hello >/srv/share/greeting")
	node2.want("cat /srv/share/greeting", "^hello$")
	node1.sh(`su - admin -c 'mpirun -np 2 --host node1,node2 /usr/local/bin/rdma-setup-openmpi-test 8' | grep 'rcvd_pkts [0-9]\{4\}'`)
	node1.wantFaults("")
	node1.want(asAdmin+"rdma-setup cluster doctor 2>/dev/null", "No fault was found on 2 nodes")
}

// shareAndRunAJob ticks Storage and Jobs, and takes both to the closing screen.
func (term *terminal) shareAndRunAJob() {
	term.t.Helper()
	term.enterUntil("(?s)What is this cluster for.*quit")
	for _, name := range []string{"Storage", "Jobs"} {
		term.moveTo(name)
		term.press("Space")
	}
	term.enter()
	term.pick("What do you want to do", "Share a folder")
	term.enterUntil(`(?s)ran over RDMA on node1, node2.*over TCP +\d.*quit`)
	term.finish(`(?s)RDMA works on node.*1 share listening.*/srv/share reads at [\d.]+ MB/s.*mpirun`)
}

// TestTwoRailsByOneCommand sets up both rails of two bare guests, and touches no other interface.
func TestTwoRailsByOneCommand(t *testing.T) {
	nodes := bootWith(t, lab.Options{Guests: 2, Rails: 2, Crossed: true})
	node1, node2 := nodes[0], nodes[1]
	const others = `ip -o -4 address show ens4; ip -o -4 address show ens5; grep -rlE 'ens[45]' /etc/systemd || true
		grep -s 'ens[45]' /sys/class/infiniband/*/parent || true`
	before := []string{node1.sh(others), node2.sh(others)}
	node1.sh(`printf 'hardware.software = "rxe"\nnetwork.rails = "separate"\n' >/root/a.toml`)
	const apply = "cluster apply --nodes node1,node2 --addresses 192.168.100.1/24 --answers /root/a.toml"
	t.Log(node1.sh("rdma-setup " + apply + " --plan 2>&1 | grep -v '^ *[+$]'"))
	if pairs := node1.json(apply + " --yes").Pairs; len(pairs) != 1 || len(pairs[0].Rails) != 2 {
		t.Fatalf("not both rails were measured: %+v", pairs)
	}
	t.Log(node1.sh("grep -v '^ *[+$]' /tmp/progress"))
	node2.want("ip -o -4 address show ens8", "192.168.100.2/24")
	for i, n := range nodes {
		n.want(others, "^"+regexp.QuoteMeta(before[i])+"$")
	}
	if again := node1.json(apply + " --yes --skip benchmark"); again.Changed != 0 {
		t.Errorf("a second run made %d changes", again.Changed)
	}
	node1.wantFaults("--peer node2")
	node1.sh("rdma-setup cluster doctor")

	// The far end of one rail drops large packets, and then is on another network altogether.
	// A virtual card takes packets above its MTU, so a queue that holds no large one stands in for the switch.
	node1.sh("ip link set ens7 mtu 4200; ip link set ens8 mtu 4200")
	node2.sh("tc qdisc add dev ens8 root bfifo limit 1000")
	node1.want("rdma-setup doctor --json", "Packets of 4200 bytes from ens7 do not reach node2 at 192.168.100.2")
	node1.sh("ip link set ens7 mtu 1500; ip link set ens8 mtu 1500")
	node2.sh("tc qdisc del dev ens8 root")
	node2.sh("ip link set ens7 down")
	node1.wantFaults("--peer node2", "network.rail-unreachable")
	node2.sh("ip link set ens7 up; sleep 4; ip address flush dev ens7; ip address add 10.9.0.2/24 dev ens7")
	node1.want("rdma-setup monitor", "ens8 .192.168.101.1. does not reach node2|rail-unreachable")
	node1.want("rdma-setup cluster doctor 2>/dev/null", "does not reach")
}
