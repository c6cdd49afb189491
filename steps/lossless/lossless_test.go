package lossless_test

import (
	"strings"
	"testing"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestWhatIsPlanned(t *testing.T) {
	const (
		off  = "$ dcb dcbx show: host ieee;$ dcb -N pfc show: prio-pfc 0:off 3:off 4:on;$ dcb -N app show: dscp-prio 26:4 10:1;"
		on   = "$ dcb dcbx show: host ieee;$ dcb -N pfc show: prio-pfc 0:off 3:on;$ dcb -N app show: dscp-prio 26:3 48:6;"
		bond = "NET/master -> ../bond0;DEV/ports/1/gid_attrs/ndevs/0: bond0;/sys/class/net/bond0/bonding/mode: 802.3ad 4;" +
			"/sys/class/net/bond0/lower_eth1/mtu: 1;/sys/class/net/bond0/lower_eth9/mtu: 1;"
	)
	for name, c := range map[string]struct{ driver, listing, answers, want, never string }{
		"NVIDIA's": {"mlx5_core", off, "", "map dscp-prio 26:3|map dscp-prio 48:6|all:off 3:on|default_roce_tos 106|bounce-link|Priority 4 is lossless|" +
			"undo: dcb pfc set dev eth1 prio-pfc 0:off 3:off 4:on|undo: dcb app add dev eth1 dscp-prio 26:4\n", "eth0|dcb ets|ecn/"},
		"one that is set already": {"mlx5_core", on, "", "lossless@eth1.service", "bounce-link|undo: dcb"},
		"the vendor's driver":     {"mlx5_core", off + "NET/ecn/roce_np/enable/3: 0", "", `echo 1 >"/sys/class/net/$interface/ecn/roce_np/enable/3"`, "roce_rp"},
		"a site's own class":      {"mlx5_core", off, "5 40", "40:5|all:off 5:on|default_roce_tos 162", "3:on"},
		"Broadcom's":              {"bnxt_en", off + "/sys/kernel/config/bnxt_re/x:", "", "48:7|4791:3|prio-tc all:0 3:1 7:2", "roce_dscp"},
		"with ordinary pauses":    {"mlx4_core", off + "/usr/sbin/ethtool:;$ ethtool: RX:\t\ton", "", "undo: ethtool --pause eth1 rx on", "tx on"},
		"Broadcom's own agent":    {"bnxt_en", "$ dcb dcbx show: lld-managed ieee", "", "keeps its priorities", "dcb pfc"},
		"Intel's": {"ice", "$ dcb dcbx show: lld-managed ieee;/usr/sbin/ethtool:;$ ethtool: fw-lldp-agent   : on", "",
			"fw-lldp-agent off|undo: ethtool --set-priv-flags eth1 fw-lldp-agent on|0:50 3:50", "48:|irdma"},
		"one with no DCB": {"virtio_net", "! dcb: Attribute read: Operation not supported", "", "marked but not lossless|default_roce_tos", "dcb pfc"},
		"a bond":          {"mlx5_core", off + bond, "", "eth1 |eth9)|bond0)\n  sh /etc/rdma-setup/rdma-config.sh", ""},
	} {
		rail := hosttest.RoCE.With("/run/systemd/system/x:;NET/device/driver -> " + c.driver + ";" + c.listing)
		answers := step.Answers{}
		if priority, dscp, given := strings.Cut(c.answers, " "); given {
			answers = step.Answers{"lossless.priority": {priority}, "lossless.dscp": {dscp}}
		}
		got := steptest.Planned(t, host.FromListing(hosttest.Server(hosttest.Management, rail)), "lossless", answers)
		steptest.WantWords(t, name, got, c.want, c.never)
	}
}

func TestInfiniBandNeedsNothing(t *testing.T) {
	got := steptest.Planned(t, host.FromListing(hosttest.Server(hosttest.Management, hosttest.NDR)), "lossless", nil)
	steptest.WantWords(t, "InfiniBand", got, "No rail here speaks RoCE", "dcb")
}
