//go:build lab

package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

// Each service gets a bond of two rails, and a VLAN on that bond. ens9 and ens10 stay plain.
const (
	bondByNetplan = aptInstall + `netplan.io; umask 077; cat >/etc/netplan/50-site.yaml <<END
network:
  version: 2
  ethernets: {ens7: {}, ens8: {}}
  bonds:
    bond0: {interfaces: [ens7, ens8], optional: true, parameters: {mode: active-backup, mii-monitor-interval: 100}}
  vlans:
    vlan7: {id: 7, link: bond0, optional: true}
END
netplan generate; networkctl reload; sleep 5`
	bondByNetworkManager = `mkdir -p /etc/NetworkManager/conf.d
printf '[main]\nno-auto-default=*\n[keyfile]\nunmanaged-devices=interface-name:ens4;interface-name:ens5\n' >/etc/NetworkManager/conf.d/lab.conf
` + aptInstall + `network-manager; nm-online -s -q || true
add() { nmcli connection add "$@"; }
add type bond ifname bond0 con-name 'site bond' bond.options mode=active-backup,miimon=100 ipv4.method disabled ipv6.method ignore
for i in ens7 ens8; do add type ethernet ifname $i con-name $i master bond0; done
add type vlan ifname vlan7 con-name vlan7 dev bond0 id 7 ipv4.method disabled ipv6.method ignore; sleep 5`
	networkFiles = "find /etc/netplan /etc/NetworkManager/system-connections /etc/systemd/network /etc/sysctl.d -type f " +
		"-printf '%p %m ' -exec cksum {} \\; 2>/dev/null | sort"
)

func (n node) awaitOutput(command, pattern string) {
	n.t.Helper()
	n.sh(fmt.Sprintf(`for i in $(seq 60); do %s | tr -d '\n' | grep -q '%s' && exit; sleep 1; done; %[1]s; ip address; false`, command, pattern))
}

func (n node) applyNetwork(answers string) string {
	n.t.Helper()
	return n.sh("printf 'hardware.software = \"rxe\"\\n[network]\\n" + answers + "' | rdma-setup apply --yes --answers - --only kernel,network")
}

func TestBonds(t *testing.T) {
	for _, service := range []struct{ name, prepare string }{{"netplan", bondByNetplan}, {"NetworkManager", bondByNetworkManager}} {
		t.Run(service.name, func(t *testing.T) {
			node1 := bootWith(t, lab.Options{Guests: 1, Rails: 4, Packages: []string{"netplan.io", "network-manager"}})[0]
			node1.sh("apt-get update; " + service.prepare)
			files := node1.sh(networkFiles)

			output := node1.applyNetwork(`interface = "bond0"\naddress = "10.7.0.1/24"\n`) +
				node1.applyNetwork(`interface = "vlan7"\naddress = "10.7.7.1/24"\nmtu = 4300\n`)
			t.Log(output)
			if !strings.Contains(output, "through "+service.name) {
				t.Fatalf("%s was not used", service.name)
			}
			node1.reboot()
			node1.awaitOutput("ip address show bond0", "mtu 4300.*10.7.0.1/24")
			node1.awaitOutput("ip address show vlan7", "mtu 4300.*10.7.7.1/24")
			node1.awaitOutput("cat /sys/class/net/bond0/bonding/slaves", "ens[78] ens[78]")
			node1.awaitOutput("cat /sys/class/infiniband/*/ports/1/gids/?", "ffff:0a07:0701")
			t.Log(node1.sh("rdma-setup status; rdma-setup undo --yes; sleep 3; ip -br address; ! ip address | grep 'inet 10.7'"))
			if now := node1.sh(networkFiles); now != files {
				t.Errorf("the files were\n%s\nand are\n%s", files, now)
			}

			shareOneNetwork(node1)
			if service.name == "netplan" {
				refuseWhatNetplanRejects(node1)
			}
		})
	}
}

// shareOneNetwork has the service keep the source rules of two rails across a reboot and a flap.
func shareOneNetwork(n node) {
	n.t.Helper()
	files := n.sh(networkFiles)
	n.sh("modprobe rdma_rxe; for i in 9 10; do rdma link add rxe$i type rxe netdev ens$i; done")
	n.t.Log(n.applyNetwork(`interface = ""\naddress = "10.8.0.1/23"\nrails = "shared"\nmtu = ""\n`))
	n.reboot()
	const route = "ip route get 10.8.0.2 from 10.8.1.1 2>&1"
	n.awaitOutput(route, "dev ens10 table")
	n.sh("ip link set ens10 down; sleep 8; ip link set ens10 up")
	n.awaitOutput(route, "dev ens10 table")
	n.sh("grep 1 /proc/sys/net/ipv4/conf/ens10/arp_ignore; rdma-setup undo --yes; sleep 3; ! ip rule | grep -F 10.8")
	if now := n.sh(networkFiles); now != files {
		n.t.Errorf("the files were\n%s\nand are\n%s", files, now)
	}
}

// refuseWhatNetplanRejects defines an interface as something that it is not, which a file of ours would contradict.
func refuseWhatNetplanRejects(n node) {
	n.t.Helper()
	n.sh(`printf 'network: {version: 2, bridges: {ens9: {}}}\n' >/etc/netplan/60-wrong.yaml; ip link set ens9 up`)
	output, ok := n.try(`printf 'hardware.software = "rxe"\n[network]\ninterface = "ens9"\naddress = "10.9.0.1/24"\n' |
		rdma-setup apply --yes --answers - --only kernel,network`)
	n.t.Log(output)
	if _, written := n.try("ls /etc/netplan/*rdma-setup*"); ok || written || !strings.Contains(output, "netplan rejects") {
		n.t.Error("a file that netplan rejects was not refused")
	}
}
