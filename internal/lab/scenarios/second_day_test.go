//go:build lab

package scenarios

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

// lastRelease is the commit whose set-ups the present program must be able to change.
const lastRelease = "983c9da5415393c9f66e06046679667b8da89f89"

// bootWorkplace gives two guests with two rails, and with the programs of storage and MPI on their disks.
func bootWorkplace(t *testing.T, crossed bool) (node1, node2 node) {
	t.Helper()
	profile := lab.Installed
	profile.Recipe += "packages=$packages,nfs-kernel-server,netbase,nvme-cli,openmpi-bin,libopenmpi-dev,gcc,libc6-dev\n"
	nodes := bootWith(t, lab.Options{Guests: 2, Rails: 2, Crossed: crossed, First: &profile, Alike: true,
		Packages: []string{"clustershell"}}) // the last release needs it
	return nodes[0], nodes[1]
}

// clusterApplyWith is the command that applies some lines of answers to both nodes.
func clusterApplyWith(lines ...string) string {
	return "echo '" + strings.Join(lines, "\n") + "' | rdma-setup cluster apply --nodes node1,node2 --yes --answers -"
}

const (
	allThree = `setup.optional = ["storage", "jobs", "monitoring"]`
	testJob  = "mpirun -np 2 --host node1,node2 /usr/local/bin/rdma-setup-openmpi-test 8"
)

// wantSettled checks that a node has no finding, and that another apply would change nothing and name nothing.
func (n node) wantSettled() {
	n.t.Helper()
	n.wantFaults("")
	if again := n.json("apply --yes --skip benchmark,jobs"); again.Changed != 0 || fmt.Sprint(again.Warnings) != "[]" {
		n.t.Errorf("on %s, a second apply made or left something: %+v", n.Name, again)
	}
	if plan := n.json("plan"); len(plan.Actions) != 0 {
		n.t.Errorf("on %s, still planned: %+v", n.Name, plan)
	}
}

// wantShareAndJob checks that the share which stays has kept its file, and that both work over RDMA.
func wantShareAndJob(node1, node2 node) {
	node1.t.Helper()
	node2.want("grep ' /srv/a .*proto=rdma' /proc/mounts >/dev/null && cat /srv/a/kept", "^data$")
	node1.t.Log(node1.sh("su - admin -c 'rdma-setup bench -- " + testJob + " >/dev/null' 2>&1 | tee /tmp/usage"))
	node1.want("cat /tmp/usage", `(?s)node1 +rxe\d +ens\d +[\d,]{4,} packets.*node2.*other traffic`)
	node1.wantSettled()
	node2.wantSettled()
}

// wantRenumbered looks for the old addresses wherever the product writes any.
func wantRenumbered(nodes ...node) {
	for _, n := range nodes {
		n.want("ip -o -4 address | grep -c ' 10.50.[12].'", "^2$")
		n.want("{ ip -o address; cat /proc/mounts /var/lib/nfs/etab; grep -rs . /etc/rdma-setup /etc/exports.d /etc/systemd/network "+
			"/etc/openmpi /var/lib/rdma-setup/answers.toml; } | grep 192.168.10[01]", "^$")
	}
}

// change opens the wizard, and takes one of the choices of its first screen.
func (n node) change(label string) *terminal {
	n.t.Helper()
	wizard := n.terminal("rdma-setup")
	wizard.pick("This cluster is set up", label)
	return wizard
}

// TestSecondDay changes a cluster in the wizard: a share goes, the fabric is renumbered, monitoring goes, and a node leaves.
func TestSecondDay(t *testing.T) {
	node1, node2 := bootWorkplace(t, true)
	bare := node2.sh("ip -o -4 address")
	node1.sh(clusterApplyWith(`hardware.software = "rxe"`, `network.rails = "separate"`, allThree,
		`storage.serve = ["nfs:/srv/a", "nfs:/srv/b", "nvme:/srv/disk.img"]`) + " --addresses 192.168.100.1/24")
	node2.sh("su admin -c 'echo data >/srv/a/kept; echo data >/srv/b/kept'; echo data | dd of=/dev/nvme0n1 conv=fsync")
	t.Log("\n" + node1.sh("rdma-setup status; rdma-setup undo --list; rdma-setup report /tmp/report.html --nodes node1,node2"))

	wizard := node1.change("Change or remove something")
	wizard.pick("What should change", "Remove the share /srv/b")
	wizard.pick("node2: This takes back the mount", "Take it back")
	wizard.pick("node1: This takes back the share /srv/b", "Take it back")
	wizard.finish("took back the share /srv/b")
	node1.want("cat /srv/b/kept; grep /srv/b /var/lib/nfs/etab", "^data$")
	node2.want("grep /srv/b /proc/mounts", "^$")
	wantShareAndJob(node1, node2)

	wizard = node1.change("Change or remove something")
	wizard.pick("What should change", "Change the rails")
	wizard.pick("These ports reach each other", "Change")
	wizard.answer("The address of node1", "10.50.1.1/24")
	wizard.pick("called cut-storage", "Yes")
	wizard.finish("RDMA works on node")
	wantRenumbered(node1, node2)
	rebootTogether(node1, node2)
	node2.eventually("grep -q /srv/a /proc/mounts && test -b /dev/nvme0n1")
	node2.want("head -n 1 /dev/nvme0n1", "^data$")
	wantRenumbered(node1, node2)
	wantShareAndJob(node1, node2)

	wizard = node1.change("Change or remove something")
	wizard.pick("What should change", "Remove the Monitoring step")
	wizard.pick("This takes back the Monitoring step", "Take it back")
	wizard.finish("took back the Monitoring step")
	for _, n := range []node{node1, node2} {
		n.want("ls /etc/systemd/system /etc/profile.d | grep 'monitor\\|rdma-setup-alarm'", "^$")
		n.wantSettled()
	}

	wizard = node1.change("Remove a node")
	wizard.pick("Which node", "node2")
	wizard.pick("This takes node2 out", "Yes")
	wizard.pick("changes back on node2", "Undo")
	wizard.finish("node2 has left")
	node2.want("ip -o -4 address", "^"+regexp.QuoteMeta(bare)+"$")
	node1.wantSettled()
	node1.want("rdma-setup status", "Share +/srv/a")
}

// buildLastRelease needs the repository's history.
func buildLastRelease(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `(cd ../../..; git archive "$1") | tar -x -C "$0"; cd "$0"
		CGO_ENABLED=0 go build -trimpath -buildvcs=false -o rdma-setup .`, dir, lastRelease)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir + "/rdma-setup"
}

// TestSecondDayAfterAnUpgrade makes the same changes by command, to what the last release has set up.
func TestSecondDayAfterAnUpgrade(t *testing.T) {
	old := buildLastRelease(t)
	node1, node2 := bootWorkplace(t, false)
	var ready []func()
	for i, n := range []node{node1, node2} {
		n.sh("mv /usr/local/bin/rdma-setup /root/new")
		n.copy(old, "/usr/local/bin/rdma-setup")
		rail := func(name string, network int) string {
			return applyWith(`hardware.software = "rxe"`, `network.interface = "`+name+`"`,
				fmt.Sprintf(`network.address = "192.168.%d.%d/24"`, network, i+1)) + " --skip benchmark"
		}
		ready = append(ready, n.inBackground("chmod 755 /usr/local/bin/rdma-setup; "+rail("ens7", 100)+"; "+rail("ens8", 101)))
	}
	for _, wait := range ready {
		wait()
	}
	node1.sh(clusterApplyWith(allThree, `storage.serve = ["nfs:/srv/a", "nfs:/srv/b"]`) + " --skip benchmark")
	node2.sh("su admin -c 'echo data >/srv/a/kept'")
	for _, n := range []node{node1, node2} {
		n.sh(`grep -q '"version": 2' /var/lib/rdma-setup/journal.json; mv /root/new /usr/local/bin/rdma-setup`)
	}
	t.Log("\n" + node1.sh("rdma-setup undo --list"))

	oneShare := clusterApplyWith(allThree, `storage.serve = ["nfs:/srv/a"]`) + " --skip benchmark,jobs"
	node1.want(oneShare+" 2>&1", `(?s)The share /srv/b stays.*--accept\s+cut-storage`)
	node2.sh("grep /srv/b /proc/mounts")
	node1.sh(strings.TrimSuffix(oneShare, ",jobs") + " --accept cut-storage")
	node2.want("grep /srv/b /proc/mounts", "^$")
	node1.want("grep -rl /srv/b /var/lib/nfs/etab /etc/rdma-setup /etc/exports.d /var/lib/rdma-setup/state.json", "^$")
	wantShareAndJob(node1, node2)

	renumber := clusterApplyWith(`network.rails = "separate"`) + " --addresses 10.50.1.1/24 --skip benchmark"
	node1.refuses(renumber, "cut-storage")
	node2.sh("systemd-run --unit busy --working-directory /srv/a sleep 600")
	node1.refuses(renumber+" --accept cut-storage", "busy")
	node1.want("ip -o -4 address | grep -c ' 192.168.10[01].'", "^2$")
	node2.sh("systemctl stop busy")
	t.Log("\n" + node1.sh(renumber+" --accept cut-storage 2>&1 | grep -v '^ *[-+$]'"))
	wantRenumbered(node1, node2)
	wantShareAndJob(node1, node2)

	node1.sh(clusterApplyWith(`setup.optional = ["storage", "jobs"]`) + " --skip benchmark,jobs --accept withdraw")
	for _, n := range []node{node1, node2} {
		n.want("ls /etc/systemd/system | grep monitor", "^$")
		n.wantSettled()
	}

	node1.sh(applyWith(`network.links = ["ens7=10.50.1.1/24"]`) + " --skip benchmark,jobs --accept withdraw,cut-storage")
	node1.want("ls /sys/class/infiniband; ip -o -4 address show ens8", "^rxe0$")
	node1.want("rdma-setup doctor --json", "jobs.stale")
	node1.sh("rdma-setup undo --only jobs --yes; ! grep -q jobs /var/lib/rdma-setup/answers.toml")

	node1.sh("rdma-setup cluster remove --nodes node2 --yes")
	node2.want("ls /sys/class/infiniband; grep /srv/a /proc/mounts", "^$")
	// Open MPI came with the system, and has Debian's own settings back.
	node1.wantFaults("", "jobs.mpi-rdma-off")
	node1.want("rdma-setup plan --json", `"actions": \[\]`)
}

// TestWhatChanged breaks one node by hand in three ways. doctor names each change, and the alarms tell of the last fault once.
func TestWhatChanged(t *testing.T) {
	n := bootWith(t, lab.Options{Guests: 1, Rails: 1, First: &lab.Installed, Packages: []string{"nftables"}})[0]
	n.sh("apt-get update; apt-get install -y --no-install-recommends nftables; echo '" + dropByDefault + "' >/etc/nftables.conf; " +
		"systemctl enable --now nftables")
	n.sh(applyWith(`hardware.software = "rxe"`, `network.interface = "ens7"`, `network.address = "192.168.100.1/24"`))
	n.sh(applyWith(`network.address = "10.50.1.1/24"`))
	n.want("{ ip -o address; nft list ruleset; cat /etc/rdma-setup.nft; } | grep 192.168.100", "^$")
	n.want("nft list ruleset | grep -c 10.50.1.0/24", "^2$")
	wantNamed := func(pattern string) {
		t.Helper()
		said, _ := n.try("rdma-setup doctor")
		t.Log("\n" + said)
		if !regexp.MustCompile(`last proved healthy on.*` + pattern).MatchString(strings.Join(strings.Fields(said), " ")) {
			t.Errorf("doctor does not name %s", pattern)
		}
	}

	n.sh("dpkg --force-depends --remove ibverbs-providers")
	wantNamed("ibverbs-providers was removed")
	n.sh("apt-get install -y --fix-broken ibverbs-providers; rdma-setup bench >/dev/null")

	n.sh("echo 'install rdma_rxe /bin/false' >/etc/modprobe.d/hardening.conf")
	n.reboot()
	wantNamed(`hardening.conf has gained "install rdma_rxe /bin/false".*restarted`)
	n.sh("rm /etc/modprobe.d/hardening.conf; rdma-setup apply --yes")

	n.sh(`printf '#!/bin/sh\necho "$1" >>/root/told\n' >/usr/local/sbin/page; chmod 755 /usr/local/sbin/page
		printf '#!/bin/sh\ngrep ^Subject >>/root/mailed\n' >/usr/local/sbin/sendmail; chmod 755 /usr/local/sbin/sendmail`)
	t.Log("\n" + n.sh(applyWith(`monitoring.command = "/usr/local/sbin/page"`, `monitoring.mail_to = "root"`)+" --only monitoring 2>/dev/null"))
	const check = "systemctl start rdma-setup-monitor; "
	n.sh("mv /etc/systemd/network/50-rdma-setup-ens7.network /root/; networkctl reload; ip address flush dev ens7; ip link set ens7 down")
	n.sh(check + check + "true")
	wantNamed(`Monitoring first found a fault.*50-rdma-setup-ens7.network was deleted`)
	n.want("su - admin -c 'bash -lic true' 2>&1", "RDMA has a fault on node1")
	n.sh("rdma-setup apply --yes --skip benchmark,monitoring; sleep 5; " + check + check + "true")
	n.want("echo $(cat /root/told)", "^test fault over$")
	n.want("grep -c RDMA /root/mailed; su - admin -c 'bash -lic true' 2>&1 | grep RDMA", "^3$")
}
