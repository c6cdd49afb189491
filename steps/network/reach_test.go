package network_test

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/steptest"
)

func TestEachRailIsFollowedToItsOtherEnd(t *testing.T) {
	rails := func(host string, secondGbps int) string {
		return hosttest.Server(hosttest.Card{ID: "1017", Gbps: 100, Ethernet: true, Address: "10.0.0." + host + "/24"},
			hosttest.Card{ID: "1017", Gbps: secondGbps, Ethernet: true, Address: "10.0.1." + host + "/24"})
	}
	const neighbours = `/var/lib/rdma-setup/state.json: {"version": 2, "answers": {"network.neighbours": ["eth0 b 10.0.0.2", "eth1 b 10.0.1.2"]}}`
	const knowsBoth = "\n/proc/net/arp: 10.0.0.2 0x1 0x2 52:54:00:00:00:02 * eth0\n/proc/net/arp: 10.0.1.2 0x1 0x2 52:54:00:00:01:02 * eth1"
	onSecond := func(ping host.Ping) bool { return ping.To.As4()[2] == 1 }
	for name, c := range map[string]struct {
		lost       func(host.Ping) bool
		more, peer string
		want       string
	}{
		"healthy":            {lost: func(host.Ping) bool { return false }},
		"one rail is cut":    {lost: onSecond, more: knowsBoth, want: "network.rail-unreachable fail eth1"},
		"the other is off":   {lost: func(host.Ping) bool { return true }, want: "network.rail-unreachable warn eth0, network.rail-unreachable warn eth1"},
		"a firewall":         {lost: func(host.Ping) bool { return true }, more: knowsBoth},
		"a small switch MTU": {lost: func(ping host.Ping) bool { return onSecond(ping) && ping.Size > 1500 }, want: "network.mtu-mismatch fail eth1"},
		"the peer's is down": {lost: onSecond, peer: rails("2", 0), want: "network.rail-unreachable fail node"},
		"other networks": {lost: func(host.Ping) bool { return true }, want: "network.rail-unreachable fail eth0",
			peer: hosttest.Server(hosttest.Card{ID: "1017", Gbps: 100, Ethernet: true, Address: "192.0.2.2/24"})},
	} {
		m := hosttest.New(t, rails("1", 100)+neighbours+c.more)
		m.Echo = func(ping host.Ping) error {
			if c.lost(ping) {
				return host.ErrNoEcho
			}
			return nil
		}
		for program := range strings.FieldsSeq("dmesg dcb nft ip modinfo ibv_devinfo rpm") {
			m.On(program, hosttest.Missing)
		}
		var peer *hw.Survey
		if c.peer != "" {
			peer = hw.NewSurvey(host.FromListing(c.peer))
		}
		var got []string
		for _, finding := range steptest.Diagnose(t, hw.NewSurvey(m.View), peer) {
			if finding.Code == "network.rail-unreachable" || finding.Code == "network.mtu-mismatch" {
				got = append(got, fmt.Sprint(finding.Code, " ", finding.Severity, " ", finding.Subject))
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
