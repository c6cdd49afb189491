package steps

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/system/host/hosttest"
)

const ipoib = "CARD/net/ib0/dev_port: 0;/sys/class/net/ib0/mode: datagram;/sys/class/net/ib0/mtu: 2044;/sys/class/net/ib0/flags: 0x1003;/sys/class/net/ib0/ifindex: 3;" +
	"/proc/net/route: eth0 006433C6 00000000 0001 0 0 0 00FFFFFF;"

func networkPlan(t *testing.T, listing string, answers Answers) (string, error) {
	m := fault{add: listing}.machine(t)
	m.On("arping", hosttest.Missing)
	m.On("nmcli", hosttest.Fails("Error: no such connection profile"))
	outcome := mustWalk(t, Setup{View: m.View, Only: []string{"network"}, Answers: answers})
	return spell(outcome.Actions), outcome.Failure
}

func TestEachNetworkServiceKeepsAnIPoIBAddress(t *testing.T) {
	for listing, want := range map[string]string{
		"/etc/netplan/a.yaml:;/usr/sbin/netplan:":                        "addresses: [192.0.2.5/24]|infiniband-mode: connected|netplan generate",
		"/run/systemd/netif/state:":                                      "Name=ib0|Address=192.0.2.5/24|MTUBytes=65520|Mode=connected",
		"/run/NetworkManager/devices/3:":                                 "type infiniband|ipv4.addresses 192.0.2.5/24|transport-mode connected|infiniband.mtu 65520",
		"/usr/sbin/wicked:;/etc/sysconfig/network/config:":               `ifcfg-ib0|IPADDR_rdma="192.0.2.5/24"|IPOIB_MODE="connected"`,
		"/usr/sbin/ifup:;/etc/network/interfaces: auto lo":               "source /etc/network/interfaces.d|address 192.0.2.5/24|mtu 65520",
		"/etc/init.d/net.lo:;/etc/conf.d/net: config_eth0=dhcp":          `config_eth0=dhcp|config_ib0="192.0.2.5/24"|rc-update add net.ib0|echo connected`,
		"/run/systemd/netif/links/3: NETWORK_FILE=/a;/a: [Link];/a: X=1": "00-rdma-setup-ib0|X=1|Address=192.0.2.5/24",
		"": "only until the next boot",
	} {
		got, err := networkPlan(t, ipoib+listing, Answers{keyAddress: {"192.0.2.5/24"}, keyIPoIBMode: {"connected"}})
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
	if _, err := networkPlan(t, ipoib, Answers{keyAddress: {"198.51.100.9/24"}}); err == nil || !strings.Contains(err.Error(), "clashes with 198.51.100.0/24 on eth0") {
		t.Error(err)
	}
	if _, err := networkPlan(t, ipoib+"/sys/class/dmi/id/sys_vendor: Amazon EC2", Answers{keyAddress: {"192.0.2.5/24"}}); err == nil || !strings.Contains(err.Error(), "did not assign") {
		t.Error(err)
	}
}

func TestPortModes(t *testing.T) {
	ethernet := Answers{keyPortMode: {"ethernet"}}
	got, err := networkPlan(t, "CARD/device: 0x1003;DEV/ports/2/link_layer: InfiniBand", ethernet)
	if second, first := strings.Index(got, "mlx4_port2"), strings.Index(got, "mlx4_port1"); err != nil || second < 0 || first < second || !strings.Contains(got, "port_type_array=2,2") {
		t.Error(got, err)
	}
	m := fault{add: "/usr/bin/mstconfig:;PORT/state: 1: DOWN"}.machine(t)
	m.On("mstconfig --dev 0000:04:00.0 --yes set LINK_TYPE_P1=2", hosttest.Prints(""))
	setup := Setup{Only: []string{"network"}, Answers: ethernet}
	if outcome := walkOn(t, m, setup); codeOf(outcome.Failure) != "setup.risk-not-accepted" || ran(m, "mstconfig") {
		t.Errorf("%+v", outcome)
	}
	setup.Accepted = []string{"change-firmware"}
	if outcome := walkOn(t, m, setup); !outcome.Reboot || !ran(m, "mstconfig") {
		t.Errorf("%+v", outcome)
	}
}

// cutOff never sees the question that follows the change.
type cutOff struct{ user }

func (c *cutOff) Ask(ctx context.Context, screen Screen) ([]string, error) {
	if strings.Contains(screen.Question.Prompt, "Keep the change") {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return c.user.Ask(ctx, screen)
}

func TestAChangeToTheAdminsInterfaceIsTakenBackUnlessConfirmed(t *testing.T) {
	confirmTime = 10 * time.Millisecond
	defer func() { confirmTime = time.Minute }()
	m := fault{add: roce + "/proc/net/tcp: 0: 010200C0:0016 630200C0:D431 01 0"}.machine(t)
	m.On("ibv_devinfo", hosttest.Prints("hca_id: mlx5_0"))
	m.On("ip link set dev eth1 mtu", func(args []string) (string, error) {
		m.Add(places.Replace("ETH1/mtu: ") + args[6])
		return "", nil
	})
	setup := Setup{View: m.View, Machine: m.Machine, Only: []string{"network"}, Attended: true, Answers: Answers{keyMTU: {"1500"}}}
	setup.Front = &cutOff{user{replies: map[string]any{"Do you accept": answerYes}}}
	if _, err := Walk(t.Context(), setup); !errors.Is(err, errUnconfirmed) || !ran(m, "mtu 1500") || m.Text(places.Replace("ETH1/mtu")) != "9000" {
		t.Error(err, m.Ran)
	}
	confirmTime = time.Minute
	setup.Front = &user{replies: map[string]any{"Do you accept": answerYes}}
	if outcome := mustWalk(t, setup); outcome.Failure != nil || m.Text(places.Replace("ETH1/mtu")) != "1500" {
		t.Error(outcome.Failure, m.Ran)
	}
}
