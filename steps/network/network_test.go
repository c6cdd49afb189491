package network_test

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// ipoib is on a Connect-IB, the last card that has connected mode.
const ipoib = "CARD/device: 0x1011;CARD/net/ib0/dev_port: 0;/sys/class/net/ib0/mode: datagram;/sys/class/net/ib0/mtu: 2044;/sys/class/net/ib0/flags: " +
	"0x1003;/sys/class/net/ib0/ifindex: 3;" +
	"/proc/net/route: eth0 006433C6 00000000 0001 0 0 0 00FFFFFF;"

func networkPlan(t *testing.T, listing string, answers step.Answers) (string, error) {
	m := steptest.Fault{Add: listing}.Machine(t)
	m.On("arping", hosttest.Missing)
	m.On("sh -c", hosttest.Prints("")) // netplan takes the new file
	m.On("nmcli", hosttest.Fails("Error: no such connection profile"))
	outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"network"}, Answers: answers})
	return steptest.Spell(outcome.Actions), outcome.Failure
}

func TestEachNetworkServiceKeepsAnIPoIBAddress(t *testing.T) {
	for listing, want := range map[string]string{
		"/etc/netplan/a.yaml:;/usr/sbin/netplan:": "addresses: [192.0.2.5/24]|echo connected >/sys%p/mode|netplan generate",
		"/run/systemd/netif/state:":               "Name=ib0|Address=192.0.2.5/24|MTUBytes=65520|echo connected >/sys%p/mode",
		"/run/NetworkManager/devices/3:": "type infiniband|ipv4.addresses " +
			"192.0.2.5/24|transport-mode connected|infiniband.mtu 65520",
		"/usr/sbin/wicked:;/etc/sysconfig/network/config:":                     `ifcfg-ib0|IPADDR_rdma="192.0.2.5/24"|IPOIB_MODE="connected"`,
		"/usr/sbin/ifup:;/etc/network/interfaces: auto lo":                     "source /etc/network/interfaces.d|address 192.0.2.5/24|mtu 65520",
		"/run/openrc/x:;/etc/init.d/net.lo:;/etc/conf.d/net: config_eth0=dhcp": `config_eth0=dhcp|config_ib0="192.0.2.5/24"|rc-update add net.ib0|echo connected`,
		"/run/systemd/netif/links/3: NETWORK_FILE=/a;/a: [Link];/a: X=1":       "00-rdma-setup-ib0|X=1|Address=192.0.2.5/24",
		"": "only until the next boot",
	} {
		got, err := networkPlan(t, ipoib+listing, step.Answers{"network.address": {"192.0.2.5/24"}, "network.ipoib_mode": {"connected"}})
		for part := range strings.SplitSeq(want, "|") {
			if err != nil || !strings.Contains(got, part) {
				t.Errorf("no %q: %v\n%s", part, err, got)
			}
		}
	}
}

func TestAnAddressIsNeverInventedClashingOrForeignToTheCloud(t *testing.T) {
	if got, err := networkPlan(t, ipoib, nil); got != "" || err != nil {
		t.Error(got, err)
	}
	_, err := networkPlan(t, ipoib, step.Answers{"network.address": {"198.51.100.9/24"}})
	if err == nil || !strings.Contains(err.Error(), "clashes with 198.51.100.0/24 on eth0") {
		t.Error(err)
	}
	_, err = networkPlan(t, ipoib+"/sys/class/dmi/id/sys_vendor: Amazon EC2", step.Answers{"network.address": {"192.0.2.5/24"}})
	if err == nil || !strings.Contains(err.Error(), "did not assign") {
		t.Error(err)
	}
}

func TestAnAddressThatCannotBeThisNodesIsRefused(t *testing.T) {
	for _, address := range []string{"192.0.2.0/24", "192.0.2.255/24", "127.0.0.2/8", "224.0.0.5/24", "192.0.2.5/32"} {
		if _, err := answers.Parse(steptest.Steps(), []byte("network.address = '"+address+"'")); err == nil {
			t.Errorf("%s is taken", address)
		}
	}
	m := steptest.Fault{Add: ipoib}.Machine(t)
	m.On("arping -D", hosttest.Fails("Unicast reply from 192.0.2.5 [52:54:00:00:00:02]  0.7ms"))
	outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"network"}, Answers: step.Answers{"network.address": {"192.0.2.5/24"}}})
	if outcome.Changed > 0 || outcome.Failure == nil || !strings.Contains(outcome.Failure.Error(), "already answers") {
		t.Errorf("%+v", outcome)
	}
}

func TestPortModes(t *testing.T) {
	ethernet := step.Answers{"network.port_mode": {"ethernet"}}
	got, err := networkPlan(t, "CARD/device: 0x1003;DEV/ports/2/link_layer: InfiniBand", ethernet)
	second, first := strings.Index(got, "mlx4_port2"), strings.Index(got, "mlx4_port1")
	must := expect.In(t, got, err)
	must.NoError(err)
	must.NotHold(second < 0)
	must.NotHold(first < second)
	must.Hold(strings.Contains(got, `KERNEL=="0000:04:00.0", DRIVER=="mlx4_core"`))
	m := steptest.Fault{Add: "/usr/bin/mstconfig:;PORT/state: 1: DOWN"}.Machine(t)
	m.On("mstconfig --dev 0000:04:00.0 --yes set LINK_TYPE_P1=2", hosttest.Prints(""))
	m.On("mstconfig --dev 0000:04:00.0 query", hosttest.Prints("LINK_TYPE_P1 IB(1)"))
	setup := walk.Options{Only: []string{"network"}, Answers: ethernet}
	outcome := steptest.WalkOn(t, m, setup)
	if steptest.CodeOf(outcome.Failure) != "setup.risk-not-accepted" || steptest.Ran(m, "--yes set") {
		t.Errorf("%+v", outcome)
	}
	setup.Accepted = []string{"change-firmware"}
	if outcome := steptest.WalkOn(t, m, setup); !outcome.Reboot || !steptest.Ran(m, "--yes set") {
		t.Errorf("%+v", outcome)
	}
}

func TestTheSettingsOutlastWhatTheSystemHasOfItsOwn(t *testing.T) {
	const (
		netplan = "/usr/sbin/netplan:;/run/systemd/netif/state:;"
		stanza  = netplan + "/etc/netplan/a.yaml: network: {ethernets: {site: {match: {%s}, dhcp4: true}}};" +
			"/run/systemd/network/10-netplan-site.network: [Network];/run/systemd/network/10-netplan-site.network: DHCP=ipv4;"
		plain = netplan + "/etc/netplan/a.yaml: network: {};"
	)
	for name, c := range map[string]struct{ listing, want, never string }{
		"cloud-init's profile":           {"/run/NetworkManager/devices/3:", "autoconnect-priority 999", "netplan"},
		"a stanza with a pattern":        {fmt.Sprintf(stanza, `name: "ib*"`), "00-rdma-setup-ib0.network|DHCP=ipv4|Address=192.0.2.5/24", ".yaml"},
		"a stanza for other cards":       {fmt.Sprintf(stanza, `name: "ib*", driver: [hfi1, ib_qib]`), "90-rdma-setup-ib0.yaml", "DHCP"},
		"a mode, which networkd ignores": {plain, `NAME=="ib0", PROGRAM=|mtu: 65520`, "infiniband-mode"},
	} {
		got, err := networkPlan(t, ipoib+c.listing, step.Answers{"network.address": {"192.0.2.5/24"}, "network.ipoib_mode": {"connected"}})
		for part := range strings.SplitSeq(c.want, "|") {
			if err != nil || !strings.Contains(got, part) || strings.Contains(got, c.never) {
				t.Errorf("%s: %v\n%s", name, err, got)
			}
		}
	}
}
