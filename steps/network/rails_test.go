package network_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

const (
	networkd = "/run/systemd/netif/state:"
	netplan  = "/usr/sbin/netplan:;/etc/netplan/50-site.yaml: network: {bonds: {bond0: {}}, vlans: {vlan7: {}}, bridges: {br0: {}}};"
	bond     = "NET/master -> ../bond0;/sys/class/net/bond0/bonding/mode: 802.3ad 4;/sys/class/net/bond0/lower_eth0/mtu: 1;" +
		"/sys/class/net/bond0/mtu: 1500;"
	vlan = "/sys/class/net/bond0/upper_vlan7/mtu: 1;/sys/class/net/vlan7/uevent: DEVTYPE=vlan;/sys/class/net/vlan7/lower_bond0/mtu: 1;"
)

var management, ndr, roce = hosttest.Management, hosttest.NDR, hosttest.RoCE

// answered reads pairs such as "mtu=9000" as the network step's answers.
func answered(pairs string) step.Answers {
	answers := step.Answers{}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		answers["network."+key] = []string{value}
	}
	return answers
}

func serverPlan(t *testing.T, pairs string, cards ...hosttest.Card) (string, error) {
	t.Helper()
	view := host.FromListing(hosttest.Server(cards...))
	outcome := steptest.MustWalk(t, walk.Options{View: view, Only: []string{"network"}, Answers: answered(pairs)})
	return steptest.Spell(outcome.Actions), outcome.Failure
}

func TestWhatIsPlannedOnAServer(t *testing.T) {
	rails := []hosttest.Card{management.With(networkd), roce, roce, roce}
	for name, c := range map[string]struct {
		answers       string
		cards         []hosttest.Card
		wanted, never string
	}{
		"a network each": {"address=10.0.0.5/24 rails=separate mtu=9000", rails,
			"10.0.0.5/24 dev eth1|10.0.1.5/24 dev eth2|10.0.2.5/24 dev eth3|eth3 mtu 9000", "eth0|arp_ignore|Table="},
		"one network": {"address=10.0.0.5/22 rails=shared", rails,
			"10.0.1.5/22 dev eth2|conf/eth3/arp_ignore = 1|From=10.0.2.5|Table=7102|PreferredSource=10.0.0.5", "eth0"},
		"an address alone is for one interface": {"address=10.0.0.5/24", rails, "10.0.0.5/24 dev eth1", "eth0|eth2"},
		"a named interface alone":               {"interface=eth2 address=10.0.0.5/24 rails=separate mtu=9000", rails, "10.0.0.5/24 dev eth2", "eth1|eth3"},
		"the management card when named":        {"interface=eth0 mtu=1400", rails, "eth0 mtu 1400", "eth1"},
		"a rail with an address keeps it": {"address=10.0.0.5/24 rails=separate",
			[]hosttest.Card{roce, roce.Addressed("172.16.0.1/24"), roce}, "10.0.2.5/24 dev eth2", "eth1"},
		"rails that share already": {"", []hosttest.Card{roce.Addressed("10.0.0.1/24"), roce.Addressed("10.0.0.2/24")},
			"rule add from 10.0.0.2 table 7101|dev eth0 src 10.0.0.1 table 7100", "address replace"},
		"only the fabric's firmware": {"port_mode=ethernet", []hosttest.Card{ndr.At(0).With("/usr/bin/mstconfig:"),
			{ID: "1017", Gbps: 100, Address: "198.51.100.5/24", DefaultRoute: true}}, "--dev 0000:01:00.0", "0000:02:00.0"},
		"a bond under netplan": {"address=10.0.0.5/24", []hosttest.Card{roce.With(netplan + bond)},
			"bonds:\n    bond0:|10.0.0.5/24 dev bond0", "ethernets|optional"},
		"a bond under NetworkManager": {"address=10.0.0.5/24", []hosttest.Card{roce.With("/run/NetworkManager/devices/3:;" + bond)},
			"modify bond0 +ipv4.addresses 10.0.0.5/24|device modify bond0", "ethernet|clone"},
		"a bridge on it": {"interface=eth0 address=10.0.0.5/24",
			[]hosttest.Card{roce.With(netplan + bond + "/sys/class/net/bond0/master -> ../br0;/sys/class/net/br0/bridge/stp_state: 0")},
			"bridges:\n    br0:", "ethernets|bonds"},
		"a VLAN raises the bond's MTU": {"interface=vlan7 address=10.0.0.5/24 mtu=9000", []hosttest.Card{roce.With(netplan + bond + vlan)},
			"vlans:\n    vlan7:|bonds:\n    bond0:\n      mtu: 9000|bond0 mtu 9000", "ethernets|dev eth0"},
		"a bond that netplan has not made": {"address=10.0.0.5/24",
			[]hosttest.Card{roce.With("/usr/sbin/netplan:;/etc/netplan/a.yaml: network: {};" + networkd + ";" + bond)},
			"only until the next boot", "netplan|.network"},
	} {
		got, err := serverPlan(t, c.answers, c.cards...)
		lacks := slices.ContainsFunc(strings.Split(c.wanted, "|"), func(part string) bool { return !strings.Contains(got, part) })
		if err != nil || lacks || slices.ContainsFunc(strings.Split(c.never, "|"), func(part string) bool { return strings.Contains(got, part) }) {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
}

func TestNothingIsPlannedThatTheCardOrNetplanWouldRefuse(t *testing.T) {
	if got, err := serverPlan(t, "address=10.0.0.5/24 ipoib_mode=connected", ndr); got != "" || err == nil {
		t.Error(got, err)
	}
	m := hosttest.New(t, hosttest.Server(roce.With(netplan)))
	m.On("arping", hosttest.Missing)
	m.On("sh -c", hosttest.Fails("/tmp/tmp.Xy12/etc/netplan/90.yaml:5:7: Error in network definition: changes device type"))
	outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"network"}, Answers: answered("address=10.0.0.5/24")})
	if outcome.Changed != 0 || outcome.Failure == nil || !strings.Contains(outcome.Failure.Error(), "new file: /etc/netplan/90.yaml:5:7") {
		t.Errorf("%+v", outcome)
	}
}

func TestTheManagementCardDoesNotStandInForAFabricWithoutItsDriver(t *testing.T) {
	got, err := serverPlan(t, "address=10.0.0.5/24", management, hosttest.Card{ID: "1021", NoDevice: true})
	if got != "" || steptest.CodeOf(err) != "network.no-device" {
		t.Error(got, err)
	}
}

func TestEnterAloneAddressesEveryRail(t *testing.T) {
	view := host.FromListing(hosttest.Server(management, roce, roce))
	outcome := steptest.MustWalk(t, walk.Options{View: view, Only: []string{"network"}, Attended: true, Front: &steptest.User{}})
	if got := steptest.Spell(outcome.Actions); !strings.Contains(got, "192.168.100.5/24 dev eth1") ||
		!strings.Contains(got, "192.168.101.5/24 dev eth2") {
		t.Error(got)
	}
}

func TestDoctorComparesRailsWithEachOtherAndWithTheLastSetUp(t *testing.T) {
	saved := func(json string) hosttest.Card { return ndr.With(state.Path + `: {"version": 2, ` + json + "}") }
	const twoRails = `"records": {"rails": [{"name": "mlx5_0", "socket": "0000:01:00.0", "gbps": 400}, ` +
		`{"name": "mlx5_1", "socket": "0000:02:00.0", "gbps": 400}]}`
	unmanaged := hosttest.Card{ID: "1021", NoDevice: true, More: "DEV/device -> PCI;DEV/ports/1/link_layer: InfiniBand;" +
		"DEV/ports/1/state: 2: INIT;DEV/ports/1/phys_state: 5: LinkUp;DEV/ports/1/rate: 400 Gb/sec (4X NDR)"}
	for want, cards := range map[string][]hosttest.Card{
		"mlx5_2 port 1 runs at 100 Gb/s, and mlx5_0, a card like it, at 400.":  {ndr, ndr, ndr.At(100)},
		"mlx5_0 port 1 runs at 200 Gb/s, and ran at 400 at the last set-up.":   {saved(twoRails).At(200), ndr.At(200)},
		"The rail that was mlx5_1 at 0000:02:00.0 at the last set-up is gone.": {saved(twoRails)},
		"mlx5_1 port 1 has no link (Polling).":                                 {saved(twoRails), ndr.At(0)},
		"This node has 2 rails, and should have 8.":                            {saved(`"answers": {"network.expect": ["8x400"]}`), ndr},
		"mlx5_0 port 1 runs at 400 Gb/s, and should run at 800.":               {saved(`"answers": {"network.expect": ["1x800"]}`)},
		"mlx5_1 port 1 is cabled, but no subnet manager has brought it up.":    {ndr, unmanaged},
		"": {saved(`"answers": {"hardware.roles": ["mlx5_2=secondary"]}`), ndr, ndr.At(100)},
	} {
		listing := hosttest.Server(cards...)
		findings := slices.DeleteFunc(steptest.Diagnose(t, hw.NewSurvey(host.FromListing(listing)), nil), func(f check.Finding) bool {
			return f.Severity != check.Fail || !strings.HasPrefix(f.Code, "network.") && !strings.HasPrefix(f.Code, "subnet.")
		})
		if want == "" && len(findings) > 0 || want != "" && (len(findings) == 0 || findings[0].Observed != want) {
			t.Errorf("want %q, got %+v", want, findings)
		}
	}
}

func TestSevenRailsAreSuspectUnlessTheEighthCardHasAnotherJob(t *testing.T) {
	seven, outward := slices.Repeat([]hosttest.Card{ndr}, 7), hosttest.Card{ID: "1021", Gbps: 400, Ethernet: true, DefaultRoute: true}
	for eighth, suspect := range map[hosttest.Card]bool{management: true, outward: false, ndr: false} {
		survey := hw.NewSurvey(host.FromListing(hosttest.Server(append(seven, eighth)...)))
		findings := steptest.Diagnose(t, survey, nil)
		if slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Code == "network.rail-missing" }) != suspect {
			t.Errorf("beside %+v: %+v", eighth, findings)
		}
	}
}

func TestUndoPutsBackOnlyWhatNetworkManagerReallySaidOfABond(t *testing.T) {
	m := hosttest.New(t, hosttest.Server(roce.With("/run/NetworkManager/devices/3:;"+bond)))
	m.On("nmcli", func(args []string) (string, error) {
		if slices.Contains(args, "--active") {
			return "eth9:other:/etc/other\nbond0:1234:/etc/NetworkManager/system-connections/a:b.nmconnection", nil
		}
		return hosttest.Fails("Error: invalid field")(args)
	})
	outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"network"}, Answers: answered("mtu=9000")})
	undo := fmt.Sprint(outcome.Actions[0].Undo[0].Commands())
	if !strings.Contains(undo, "modify 1234 802-3-ethernet.mtu 0 cp ") ||
		!strings.Contains(undo, "load /etc/NetworkManager/system-connections/a:b") {
		t.Error(undo)
	}
}
