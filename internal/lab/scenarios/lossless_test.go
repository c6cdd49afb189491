//go:build lab

package scenarios

import (
	"os/exec"
	"testing"

	"rdma-setup/internal/lab"
)

// buildLabModules compiles the stand-in cards and the kernel's own netdevsim, and returns their folder.
func buildLabModules(t *testing.T) string {
	t.Helper()
	dir := buildsDir + "/cards"
	const script = `mkdir -p "$1/netdevsim"; cp -u testdata/cards/labcards.c "$1"; cd "$1"
		[ -e netdevsim/Makefile ] || tar -xf /usr/src/linux-source-6.1.tar.xz -C netdevsim --strip-components 4 --wildcards '*/net/netdevsim/*' --exclude '*/tools/*'
		echo 'obj-m += labcards.o netdevsim/' >Makefile
		flock . make -j2 -C "$(ls -dv /lib/modules/6.1.*/build | tail -n 1)" M="$PWD" CONFIG_NETDEVSIM=m`
	if output, err := exec.Command("sh", "-ec", script, "sh", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return dir
}

// standInCards makes four more rails: three with DCB, of which lab0 reaches the peer, and one with virtual functions.
const standInCards = `modprobe -a rdma_rxe psample udp_tunnel
insmod /root/labcards.ko wire=ens7
insmod /root/netdevsim.ko
echo '1 1' >/sys/bus/netdevsim/new_device
udevadm settle
ip link set ens7 up
n=1
for link in lab0 lab1 lab2 eni1np1; do
  ip link set $link up; ip address add 10.0.$n.1/24 dev $link; rdma link add rxe$n type rxe netdev $link
  n=$((n + 1))
done`

const (
	priorities = `for link in lab0 lab1 lab2; do dcb -N app show dev $link; dcb pfc show dev $link prio-pfc; done; ethtool --show-priv-flags lab2`
	lossless   = `(?s)26:3 48:6.* 3:on.*26:3 48:7.*4791:3.* 3:on.*26:3 \n.* 3:on.*agent *: off`
	identities = `ip link show eni1np1 | grep -o 'vf [0-9]* *link/ether [^ ]*'`
)

func TestLosslessAndFunctions(t *testing.T) {
	modules := buildLabModules(t)
	nodes := bootWith(t, lab.Options{Guests: 2, Rails: 1, Packages: []string{"ethtool", "nftables", "mstflint"}})
	node1, node2 := nodes[0], nodes[1]
	const soft = `echo 'hardware.software = "rxe"; network.interface = "ens5"' | tr ';' '\n' | rdma-setup apply --yes --answers - --skip benchmark`
	ready := node2.inBackground(soft + "; " + aptInstall + `nftables
		ip link set ens7 up; ip address add 10.0.1.2/24 dev ens7; rdma link add rxe1 type rxe netdev ens7`)
	node1.sh(soft + "; " + aptInstall + "ethtool mstflint")
	node1.copy(modules+"/labcards.ko", "/root/labcards.ko")
	node1.copy(modules+"/netdevsim/netdevsim.ko", "/root/netdevsim.ko")
	node1.atEveryBoot(standInCards)
	ready()
	node1.sh(`dcb pfc set dev lab0 prio-pfc 4:on; dcb app add dev lab0 dscp-prio 26:4; echo 'benchmark.peer = "node2"' >/root/a.toml`)
	before, asFound := node1.inventory(), node1.sh(priorities)

	wizard := node1.wizardAlone("rdma-setup --answers /root/a.toml --only lossless,sriov")
	wizard.pick("called bounce-link", "Yes, go ahead")
	wizard.enterUntil(`(?s)Traffic +lab0: counted in priority 3.*quiet network proves nothing.*quit`)
	wizard.answer("How many virtual functions", "3")
	wizard.finish("3 virtual functions with identities")
	node1.want(priorities, lossless)
	given := node1.sh(identities)
	node1.want(identities, `^(vf \d +link/ether .[26ae]:[:\w]+\s*){3}$`)
	node1.want("rdma-setup firmware", `rxe4 .*10\.20\.30 +10\.20\.30`)

	node1.reboot()
	node1.sh("systemctl is-system-running --wait")
	node1.want(priorities, lossless)
	node1.want(identities, "^"+given+"$")
	node1.want("rdma-setup plan --only lossless,sriov --json", `"actions": \[\]`)
	marked := func() string {
		node2.sh(`nft flush ruleset; nft 'add table ip t; add chain ip t c { type filter hook prerouting priority 0; }; ` +
			`add rule ip t c udp dport 4791 ip dscp 26 ip ecn ect0 counter'`)
		node1.sh("rdma-setup bench node2 --device rxe0 --test write_bw --duration 2 -- -R")
		return "nft list ruleset"
	}
	node2.want(marked(), `packets [1-9]\d{2,}`)

	node1.want(`echo 'sriov.functions = 2' | rdma-setup apply --yes --only sriov --answers - 2>&1`, "--accept destroy-functions")
	node1.undoRun()
	node1.want(priorities+"; "+identities, "^"+asFound+"$")
	node2.want(marked(), `packets 0 `)
	node1.wantInventory(before)
	checkCommandsForCards(node1)
}

// checkCommandsForCards takes the lines that need a real card as far as their programs' own parsers.
func checkCommandsForCards(n node) {
	const noCard = `(?i)(failed to open|cannot open|no such (file|device))`
	n.want("mstconfig --dev 0000:99:00.0 query SRIOV_EN NUM_OF_VFS 2>&1", noCard)
	n.want("mstconfig --dev 0000:99:00.0 --yes set SRIOV_EN=1 NUM_OF_VFS=8 2>&1", noCard)
	n.sh("echo 1 >/sys/class/net/eni1np1/device/sriov_numvfs; ip link set dev eni1np1 vf 0 state auto")
	for _, kind := range []string{"node_guid", "port_guid"} {
		n.want("ip link set dev eni1np1 vf 0 "+kind+" 02:11:22:33:44:55:66:77 2>&1", "^RTNETLINK answers: Operation not supported$")
	}
}
