//go:build lab

package scenarios

import "testing"

const softRoCEOnManagement = `printf 'hardware.software = "rxe"\nnetwork.interface = "ens4"\n' | rdma-setup apply --yes --answers - --only kernel,network`

// wantGuardToActAfter changes the interface that carries the connection, and has something befall the wizard before it is confirmed.
func (n node) wantGuardToActAfter(mishap string) {
	n.t.Helper()
	n.sh(`printf 'hardware.software = "rxe"\nnetwork.interface = "ens4"\nnetwork.mtu = 1300\n' >/root/management.toml`)
	wizard := n.terminal("rdma-setup --only network --answers /root/management.toml")
	wizard.enterUntil("risk, called change-network(?s).*quit")
	wizard.choose("Yes")
	wizard.await("Keep the change")
	n.sh("grep 1300 /sys/class/net/ens4/mtu; pgrep -f '^/usr/local/sbin/rdma-setup-guard'")
	if mishap == "" {
		n.sh("sync")
		n.CutPower()
		if err := n.PowerOn(n.t.Context()); err != nil {
			n.t.Fatal(err)
		}
	} else {
		n.sh(mishap)
	}
	n.sh(`for i in $(seq 240); do [ -e /usr/local/sbin/rdma-setup-guard ] || break; sleep 1; done
		grep 1500 /sys/class/net/ens4/mtu; test -z "$(find /etc -name 'rdma-setup-guard*')"
		! grep -rs 1300 /etc/systemd/network /etc/network /var/lib/rdma-setup/state.json`)
	wizard.hangUp()
}

func TestGuard(t *testing.T) {
	node1 := boot(t, 1)[0]
	node1.sh(softRoCEOnManagement)
	const powerCut = ""
	for _, mishap := range []string{"pkill -KILL -x rdma-setup", powerCut, "pkill -STOP -x rdma-setup"} {
		node1.wantGuardToActAfter(mishap)
	}
}
