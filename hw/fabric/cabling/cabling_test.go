package cabling

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/seeded"
)

// wired makes a cluster from one text for each node. Each word is a port: the switch that it is on, and perhaps after an = its address.
// Switches named ssh carry that, an address that ends in ! is ours, and a port on - has no cable.
func wired(software bool, nodes ...string) *Map {
	m, on := NewMap(nil), map[string]End{}
	for n, ports := range nodes {
		m.Nodes = append(m.Nodes, Node{Name: fmt.Sprint("n", n+1)})
		for p, word := range strings.Fields(ports) {
			name, address, _ := strings.Cut(word, "=")
			port := Port{Interface: fmt.Sprint("e", p), Role: hw.Fabric, Software: software, Linked: name != "-", CarriesAdmin: name == "ssh"}
			address, port.OwnAddress = strings.CutSuffix(address, "!")
			port.Address, _ = netip.ParsePrefix(address)
			if port.Address.IsValid() {
				m.Nodes[n].InUse = append(m.Nodes[n].InUse, port.Address)
			}
			if !software || port.OwnAddress {
				port.Device = fmt.Sprint("d", p)
			}
			m.Nodes[n].Ports = append(m.Nodes[n].Ports, port)
			if first, known := on[name]; known && port.Linked {
				m.AddHeard(n, Heard{p: {first}})
			} else {
				on[name] = End{n, p}
			}
		}
	}
	return m
}

func spellLinks(plan Plan) string {
	var nodes []string
	for n := range plan.Nodes {
		nodes = append(nodes, strings.ReplaceAll(fmt.Sprint(plan.Links()[n]), "192.168.", ""))
	}
	return strings.Join(nodes, "")
}

func TestEachWayOfCablingGetsItsAddresses(t *testing.T) {
	first := netip.MustParsePrefix("192.168.7.10/24")
	for name, c := range map[string]struct {
		*Map
		Numbering
		want string
	}{
		"back to back":   {Map: wired(false, "a", "a"), want: "[e0=100.1/24][e0=100.2/24]"},
		"crossed rails":  {Map: wired(false, "a b", "b a"), want: "[e0=100.1/24 e1=101.1/24][e1=100.2/24 e0=101.2/24]"},
		"one switch":     {Map: wired(false, "a a", "a a"), want: "[e0=100.1/23 e1=101.1/23][e0=100.2/23 e1=101.2/23]"},
		"a ring":         {Map: wired(false, "a c", "a b", "b c"), want: "[e0=100.1/24 e1=101.1/24][e0=100.2/24 e1=102.2/24][e1=101.3/24 e0=102.3/24]"},
		"a node is down": {Map: wired(false, "a", "", "a"), want: "[e0=100.1/24][][e0=100.3/24]"},
		"no cable":       {Map: wired(false, "a -", "a -"), want: "[e0=100.1/24][e0=100.2/24]"},
		"a range in use": {Map: wired(true, "ssh=192.168.100.5/24 a", "ssh=192.168.100.6/24 a"), want: "[e1=101.1/24][e1=101.2/24]"},
		"site and bare":  {Map: wired(true, "s=10.0.0.1/8 a", "s=10.0.0.2/8 a"), want: "[e1=100.1/24][e1=100.2/24]"},
		"site and ssh":   {Map: wired(true, "ssh=10.1.0.1/16 s=10.2.0.1/16", "ssh=10.1.0.2/16 s=10.2.0.2/16"), want: "[e1][e1]"},
		"only ssh":       {Map: wired(true, "ssh=10.1.0.1/16", "ssh=10.1.0.2/16"), want: "[e0][e0]"},
		"routed":         {Map: wired(false, "a=10.0.0.1/31", "b=10.0.0.3/31"), want: "[][]"},
		"a newcomer":     {Map: wired(false, "a=192.168.9.2/24!", "a"), want: "[e0=9.2/24][e0=9.3/24]"},
		"the first rail": {wired(false, "a b", "b a"), Numbering{First: first, Layout: fabric.FirstOnly}, "[e0=7.10/24][e1=7.11/24]"},
		"separate":       {wired(false, "a a", "a a"), Numbering{First: first, Layout: fabric.Separate}, "[e0=7.10/24 e1=8.10/24][e0=7.11/24 e1=8.11/24]"},
		"shared":         {wired(false, "a b", "a b"), Numbering{First: first, Layout: fabric.Shared}, "[e0=7.10/24 e1=7.138/24][e0=7.11/24 e1=7.139/24]"},
		"renumbered":     {wired(false, "a=192.168.9.1/24!", "a=192.168.9.2/24!"), Numbering{First: first}, "[e0=7.10/24][e0=7.11/24]"},
		"a ring of /30s": {wired(false, "a c", "a b", "b c"), Numbering{First: netip.MustParsePrefix("192.168.0.1/30"), Layout: fabric.FirstOnly},
			"[e0=0.1/30 e1=0.5/30][e0=0.2/30 e1=0.10/30][e1=0.6/30 e0=0.9/30]"},
	} {
		plan, err := c.Plan(c.Networks(), c.Numbering)
		if got := spellLinks(plan); err != nil || got != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestTheBroadcastAddressIsNeverGivenOut(t *testing.T) {
	m := wired(false, "a", "a")
	if plan, err := m.Plan(m.Networks(), Numbering{First: netip.MustParsePrefix("192.0.2.254/24")}); err == nil {
		t.Error(spellLinks(plan))
	}
}

func TestOppositeNodesOfARingAreApart(t *testing.T) {
	m := wired(false, "a d", "a b", "b c", "c d")
	if plan, err := m.Plan(m.Networks(), Numbering{}); err != nil || !slices.Equal(plan.Apart(), []string{"n1 and n3", "n2 and n4"}) {
		t.Error(plan.Apart(), err)
	}
}

func TestInfiniBandIsJoinedBySweepsAndNotCondemnedWithoutOne(t *testing.T) {
	port := func(name string, guid uint64) Port {
		return Port{Interface: name, Device: name, GUID: guid, Role: hw.Fabric, Linked: true}
	}
	m := NewMap([]Node{{Ports: []Port{port("ib0", 1), port("ib1", 2)}}, {Ports: []Port{port("ib0", 3), port("ib1", 4)}}})
	if networks := m.Networks(); len(networks) != 2 || !networks[0].Unproved || networks[0].LeftAlone != "" {
		t.Errorf("before a sweep: %+v", networks)
	}
	m.AddSubnets([][]uint64{{1, 4, 99}, {2, 3}})
	if networks := m.Networks(); !slices.Equal(networks[0].Ends, []End{{0, 0}, {1, 1}}) || networks[0].Unproved || m.Unswept(1) != nil {
		t.Errorf("after it: %+v", networks)
	}
}

func TestPortsShareARangeExactlyIfTheyReachEachOtherAndASecondPlanChangesNothing(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		ports := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d", "-"}), 0, 4), 2, 7).Draw(t, "ports")
		cluster := func() *Map {
			var nodes []string
			for _, words := range ports {
				nodes = append(nodes, strings.Join(words, " "))
			}
			return wired(false, nodes...)
		}
		m := cluster()
		plan, err := m.Plan(m.Networks(), Numbering{})
		if err != nil {
			t.Fatal(err)
		}
		for a, one := range plan.Addresses {
			for b, other := range plan.Addresses {
				if a != b && one == other || one.Overlaps(other) != (ports[a.Node][a.Port] == ports[b.Node][b.Port]) {
					t.Fatal(spellLinks(plan))
				}
			}
		}
		for end, address := range plan.Addresses {
			ports[end.Node][end.Port] += "=" + address.String() + "!"
		}
		m = cluster()
		if again, err := m.Plan(m.Networks(), Numbering{}); err != nil || again.IsNew() {
			t.Fatal(err, spellLinks(plan), spellLinks(again))
		}
	})
}
