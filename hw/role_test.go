package hw_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/hw"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
)

type cards = []hosttest.Card

var management, ndr, roce = hosttest.Management, hosttest.NDR, hosttest.RoCE

func survey(all cards) *hw.Survey { return hw.NewSurvey(host.FromListing(hosttest.Server(all...))) }

func times(n int, card hosttest.Card) cards { return slices.Repeat(cards{card}, n) }

// roles spells each port's role as a letter, with x for spare.
func roles(s *hw.Survey) string {
	letters := ""
	for _, port := range s.Ports() {
		letters += strings.Replace(string(s.Role(port)), "spare", "x", 1)[:1]
	}
	return letters
}

func TestRolesOnTheServersThatPeopleOwn(t *testing.T) {
	outward := hosttest.Card{ID: "1021", Gbps: 400, Ethernet: true, Address: "198.51.100.5/24", DefaultRoute: true}
	const ssh = "/proc/net/tcp: 0: 0100000A:0016 6300000A:D431 01 0"
	board := ndr.With("DEV/board_id: A")
	for name, c := range map[string]struct {
		cards cards
		want  string
	}{
		"a lone card that ssh uses":         {cards{management}, "f"},
		"and its idle second port":          {cards{management, {ID: "1015", Ethernet: true}}, "fx"},
		"InfiniBand beside management":      {cards{management, ndr}, "mf"},
		"which is down":                     {cards{management, ndr.At(0)}, "mf"},
		"which has no driver yet":           {cards{management, {ID: "1021", NoDevice: true}}, "m"},
		"which is slower than management":   {cards{outward, {ID: "1003", Gbps: 56}}, "mf"},
		"RoCE that is down":                 {cards{management, roce.At(0)}, "mf"},
		"a slow card beside the way out":    {cards{outward, {ID: "1015", Gbps: 25, Ethernet: true}}, "fs"},
		"like cards, one the way out":       {cards{outward, roce, roce}, "mff"},
		"and with a tunnel on it":           {cards{outward.With("NET/upper_flannel.1/mtu: 1;@ flannel.1 10.244.0.1/32"), roce}, "mf"},
		"ssh through a rail":                {cards{management, roce.Addressed("10.0.0.1/24").With(ssh), roce}, "mff"},
		"ssh as the only way in":            {cards{roce.Addressed("10.0.0.1/24").With(ssh), roce}, "mf"},
		"ssh through a slow card":           {cards{{ID: "1015", Gbps: 25, Ethernet: true, Address: "10.0.0.1/24", More: ssh}, ndr}, "mf"},
		"storage on Ethernet":               {append(times(4, ndr), roce.At(200)), "ffffs"},
		"storage on like cards":             {append(times(4, ndr), ndr.At(200), ndr.At(200)), "ffffss"},
		"storage on another board":          {append(times(4, board), ndr.At(200).With("DEV/board_id: B")), "ffffs"},
		"one rail at a quarter":             {append(times(7, ndr), ndr.At(100)), "ffffffff"},
		"two rails of one board at half":    {append(times(6, board), board.At(200), board.At(200)), "ffffffff"},
		"three of eight down":               {append(times(5, ndr), times(3, ndr.At(0))...), "ffffffff"},
		"all down beside an equal card":     {append(times(8, ndr.At(0)), roce), "ffffffffs"},
		"seven of eight down":               {append(times(7, ndr.At(0)), ndr), "ffffffff"},
		"one cable in two cards":            {append(times(3, ndr.At(0)), ndr), "xxxf"},
		"second ports uncabled":             {cards{ndr, ndr.At(0), ndr, ndr.At(0)}, "fxfx"},
		"a down port with an address":       {cards{ndr, ndr.At(0).Addressed("10.0.0.1/24")}, "ff"},
		"a down port that had a link":       {cards{ndr, ndr.At(0).With("DEV/ports/1/counters/link_downed: 1")}, "ff"},
		"an idle older card":                {cards{ndr, {ID: "101b"}}, "fx"},
		"an idle card beside a slow switch": {cards{roce.At(100), {ID: "101b"}}, "fx"},
		"NVSwitch functions":                {cards{ndr.At(100).With("PCI/vpd: SMDL=SW_MNG"), ndr.At(100)}, "if"},
		"a host's virtual function":         {cards{ndr, {ID: "101e", More: "PCI/physfn -> ../0000:01:00.0"}}, "fi"},
		"a guest's virtual function":        {cards{{ID: "101e", Gbps: 100}}, "f"},
	} {
		if got := roles(survey(c.cards)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnyServerThatWorksHasAFabricAndTheOrderOfItsCardsDoesNotMatter(t *testing.T) {
	card := rapid.Custom(func(t *rapid.T) hosttest.Card {
		kind := rapid.SampledFrom(cards{ndr, roce, {ID: "101b", Gbps: 200}, {ID: "1015", Gbps: 25, Ethernet: true}}).Draw(t, "kind")
		return kind.At(kind.Gbps / rapid.SampledFrom([]int{1, 1, 2, 1000}).Draw(t, "divisor"))
	})
	seeded.Check(t, 300, func(t *rapid.T) {
		all := rapid.SliceOfN(card, 1, 6).Draw(t, "cards")
		if rapid.Bool().Draw(t, "management") {
			all = append(all, management)
		}
		s := survey(all)
		forwards := roles(s)
		slices.Reverse(all)
		backwards := []byte(roles(survey(all)))
		slices.Reverse(backwards)
		if forwards != string(backwards) || !strings.Contains(forwards, "f") {
			t.Fatalf("%s forwards, %s backwards", forwards, backwards)
		}
		for _, port := range s.Ports() {
			if s.Assignment(port).Reason == "" || s.Role(port) == hw.Spare && port.Linked() {
				t.Fatalf("%s: %+v", port, s.Assignment(port))
			}
		}
	})
}

func TestCorrectionsAndTheLastSetUpOutrankTheRules(t *testing.T) {
	s := survey(cards{management, ndr, ndr.At(0), roce.At(200)})
	s.RecallRails([]string{"0000:03:00.0"})
	if roles(s) != "mffs" {
		t.Error(roles(s))
	}
	s.RecallRails(nil)
	must := expect.In(t, roles(s))
	must.Hold(s.Correct("ib1", hw.Secondary))
	must.Hold(s.Correct("0000:03:00.0", hw.Spare))
	must.NotHold(s.Correct("mlx5_9", hw.Spare))
	expect.Equal(must, roles(s), "msxf")
}

func TestOnlyAnOpenChoiceIsDoubtful(t *testing.T) {
	for i, all := range []cards{{management, ndr}, {ndr, roce}} {
		s := survey(all)
		if doubtful := s.Assignment(s.Rails()[0]).Doubtful; doubtful != (i == 1) {
			t.Errorf("%+v: doubtful is %v", all, doubtful)
		}
	}
}

func TestRepresentorsAndPlanesAreInternal(t *testing.T) {
	switchdev := roce
	for port := 2; port <= 129; port++ {
		switchdev = switchdev.With(fmt.Sprintf("DEV/ports/%d/state: 1: DOWN", port))
	}
	const smi = "/sys/class/infiniband/smi0/"
	planes := ndr.With(smi + "device -> PCI;" + smi + "ports/1/link_layer: InfiniBand;" + smi + "ports/2/link_layer: InfiniBand")
	if got := roles(survey(cards{switchdev})) + roles(survey(cards{planes})); got != "f"+strings.Repeat("i", 128)+"fii" {
		t.Error(got)
	}
}

func TestWhatIsStackedOnAPortHoldsItsAddress(t *testing.T) {
	const bond = "NET/master -> ../bond0;/sys/class/net/bond0/bonding/mode: 802.3ad 4;/sys/class/net/bond0/lower_eth0/mtu: 1;"
	const vlans = "/sys/class/net/bond0/upper_out/mtu: 1;/sys/class/net/bond0/upper_vlan7/mtu: 1;@ out 198.51.100.5/24;" +
		"/proc/net/route: out 00000000 016433C6 0003 0 0 0 00000000;/sys/class/net/vlan7/uevent: DEVTYPE=vlan;@ vlan7 10.7.0.1/24"
	for want, card := range map[string]hosttest.Card{
		"bond0 bond": roce.With(bond),
		"br0 bridge": roce.With(bond + "/sys/class/net/bond0/master -> ../br0;/sys/class/net/br0/bridge/stp_state: 0"),
		"vlan7 VLAN": roce.With(bond + vlans),
		"eth0 ":      roce.With("NET/master -> ../blue;/sys/class/net/blue/uevent: DEVTYPE=vrf"),
		"storage partition": ndr.With("NET/ifindex: 4;@ storage 10.0.0.1/24;/sys/class/net/storage -> ../../devices/virtual/net/storage;" +
			"/sys/devices/virtual/net/storage/type: 32;/sys/devices/virtual/net/storage/iflink: 4"),
		"ib0.8001 partition": ndr.With("NET/device -> PCI;PCI/net/ib0.8001/dev_port: 0;@ ib0.8001 10.0.0.1/24;/sys/class/net/ib0.8001/type: 32;" +
			"/sys/class/net/ib0.8001/device -> PCI;/sys/class/net/ib0.8001/parent: ib0"),
	} {
		if holder := survey(cards{card}).Links[0].Holder(); holder.Name+" "+string(holder.Kind) != want {
			t.Errorf("got %+v, want %s", holder, want)
		}
	}
}
