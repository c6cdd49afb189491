//go:build lab

package scenarios

import (
	"slices"
	"strings"
	"testing"
)

const dropByDefault = `table inet filter {
	chain input {
		type filter hook input priority 0; policy drop;
		ct state established,related accept
		iif lo accept
		tcp dport 22 accept
	}
}`

// faults lists the codes of what doctor finds, but for advice.
func (n node) faults(arguments string) (codes []string) {
	n.t.Helper()
	output, _ := n.try(arguments + " --json")
	for _, finding := range parse(n.t, output).Findings {
		if finding.Severity != "info" {
			codes = append(codes, finding.Code)
		}
	}
	return codes
}

func TestFaults(t *testing.T) {
	nodes := bootInstalled(t, 2, "nftables")
	node1, node2 := nodes[0], nodes[1]
	peerReady := node2.inBackground(applySoftRoCE)
	node1.sh(applySoftRoCE + "; apt-get install -y --no-install-recommends nftables")
	peerReady()
	if found := node1.faults("su admin -c 'rdma-setup doctor --peer node2 --json' #"); len(found) > 0 {
		t.Fatalf("false alarms: %v", found)
	}

	for _, fault := range []struct{ name, cause, code, flags string }{
		{"module unloaded", "rdma link delete rxe0; modprobe -r rdma_rxe", "kernel.module-not-loaded", ""},
		{"provider removed", "apt-get remove -y ibverbs-providers", "userspace.provider-missing", ""},
		{"address gone", "ip address flush dev ens5 scope global", "network.no-address", ""},
		{"link down", "ip link set ens5 down", "network.no-link", ""},
		{"MTU mismatch", "ip link set ens5 mtu 1400", "network.mtu-mismatch", " --peer node2"},
		{"locked memory", "rm /etc/security/limits.d/*; echo '* - memlock 64' >/etc/security/limits.d/site.conf",
			"userspace.memlock-low", ""},
		{"firewall", "echo '" + dropByDefault + "' >/etc/nftables.conf; systemctl enable --now nftables", "network.firewall", ""},
		{"device node missing", "rm /dev/infiniband/uverbs0", "userspace.device-node-missing", ""},
	} {
		node1.sh(fault.cause + "; sleep 1")
		found := node1.faults("rdma-setup doctor" + fault.flags)
		t.Logf("%s: %v", fault.name, found)
		if len(slices.Compact(found)) != 1 || found[0] != fault.code {
			t.Errorf("%s: want only %s", fault.name, fault.code)
		}
		if fault.code == "kernel.module-not-loaded" || fault.code == "network.no-address" {
			saved := node1.faults("rm -f /tmp/s; rdma-setup snapshot /tmp/s >/dev/null; rdma-setup doctor --root /tmp/s")
			if !slices.Equal(saved, []string{fault.code}) {
				t.Errorf("%s: the snapshot gives %v", fault.name, saved)
			}
		}
		wizard := node1.terminal("rdma-setup doctor --fix" + fault.flags)
		wizard.finish("RDMA works")
		wizard.hangUp()
		if left := node1.faults("rdma-setup doctor" + fault.flags); len(left) > 0 {
			t.Errorf("%s: after the wizard, %v", fault.name, left)
		}
	}

	node1.reboot()
	left := node1.faults("systemctl is-system-running --wait >/dev/null; rdma-setup doctor --peer node2")
	if len(left) > 0 {
		t.Errorf("after a reboot: %v", left)
	}
	node1.sh(`echo 'benchmark.peer = "node2"' >/tmp/peer.toml`)
	wantTraffic(t, node1.json("apply --yes --answers /tmp/peer.toml"))
	node1.sh("rdma-setup undo --yes; ! nft list ruleset | grep rdma-setup")
}

// TestAddresses hands the fabric interface to each network service in turn.
func TestAddresses(t *testing.T) {
	node1 := boot(t, 1, "ifupdown", "network-manager")[0]
	node1.sh(`rm /etc/systemd/network/20-fabric*; networkctl reload; ip address flush dev ens5; ip link set ens5 up; apt-get update
		printf 'hardware.software = "rxe"\nnetwork.interface = "ens5"\nnetwork.address = "192.0.2.77/24"\nnetwork.mtu = 4300\n' >/root/answers.toml`)
	const apply = "rdma-setup apply --yes --answers /root/answers.toml --only kernel,network"
	for _, service := range []struct{ name, install string }{
		{"systemd-networkd", "true"},
		{"ifupdown", "apt-get install -y --no-install-recommends ifupdown"},
		{"NetworkManager", `mkdir -p /etc/NetworkManager/conf.d
			printf '[main]\nno-auto-default=*\n[keyfile]\nunmanaged-devices=interface-name:ens4\n' >/etc/NetworkManager/conf.d/lab.conf
			apt-get install -y --no-install-recommends network-manager; nm-online -s -q || true`},
	} {
		node1.sh(service.install)
		if output := node1.sh(apply); !strings.Contains(output, "through "+service.name) {
			t.Fatalf("%s was not used:\n%s", service.name, output)
		}
		node1.sh(applyWith(`network.address = "192.0.2.78/24"`) + " --only network")
		node1.want("ip -o -4 address show ens5 | grep -o 'inet [0-9.]*'; grep -r 192.0.2.77 /etc", "^inet 192.0.2.78$")
		node1.reboot()
		node1.sh(`for i in $(seq 60); do ip address show ens5 | tr -d '\n' | grep 'mtu 4300.*192.0.2.78/24' && exit; sleep 1; done; ip address; false`)
		node1.sh(`rdma-setup undo --yes; ! ip address show ens5 | grep '192.0.2.7[78]' && ! grep -r '192.0.2.7[78]' /etc`)
	}

	// The management interface carries this very connection.
	node1.sh(`printf 'hardware.software = "rxe"\nnetwork.interface = "ens4"\nnetwork.mtu = 1400\n' >/root/answers.toml`)
	output, ok := node1.try(apply + " --accept change-network")
	if ok || !strings.Contains(output, "--accept unconfirmed-change") {
		t.Fatalf("changed with nobody to confirm it:\n%s", output)
	}
	wizard := node1.terminal("rdma-setup --only network")
	wizard.enterUntil("risk, called change-network(?s).*quit")
	wizard.choose("Yes")
	wizard.await("Keep the change")
	node1.sh("grep 1400 /sys/class/net/ens4/mtu")
	wizard.await("was not confirmed")
	node1.sh("grep 1500 /sys/class/net/ens4/mtu; ! grep -r 1400 /etc/systemd/network")
}
