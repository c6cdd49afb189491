package hw

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"rdma-setup/internal/host"
)

const (
	netClass      = "/sys/class/net/"
	virtualNet    = "/sys/devices/virtual/net/"
	arpEthernet   = 1
	arpInfiniBand = 32
)

// InterfaceKind says what a network interface is made of.
type InterfaceKind string

// The kinds of interface. Plain is a port's own, and any kind that is not listed.
const (
	Plain     InterfaceKind = ""
	Bond      InterfaceKind = "bond"
	Bridge    InterfaceKind = "bridge"
	VLAN      InterfaceKind = "VLAN"
	Partition InterfaceKind = "partition"
)

// Interface is a network interface.
type Interface struct {
	Name  string
	Kind  InterfaceKind
	IPoIB bool
	Up    bool // switched on, whatever the cable does
	MTU   int
	Mode  string // IPoIB's: datagram or connected
	// Networks are its own routable addresses. From files alone, one may be only the network that a route names.
	Networks []netip.Prefix
	// Below names the interfaces that it is built on.
	Below []string

	above []string
	// master is the interface that it has handed its addresses to: a bond, a bridge, a team or a cloud's synthetic card.
	master string
}

// Above names the interfaces that are built on it, an IPoIB interface's partitions among them.
func (i Interface) Above() []string { return i.above }

// interfaces reads a machine's network interfaces, and keeps what it has read.
type interfaces struct {
	view      *host.View
	addresses []host.Address
	routes    []host.Route
	read      map[string]Interface
	// virtualIPoIB names the IPoIB interfaces that are filed under no adapter.
	virtualIPoIB func() []string
}

func newInterfaces(view *host.View) *interfaces {
	virtualIPoIB := sync.OnceValue(func() []string {
		return slices.DeleteFunc(view.List(virtualNet), func(name string) bool { return view.Int(virtualNet+name+"/type") != arpInfiniBand })
	})
	return &interfaces{view, view.Addresses(), view.Routes(), map[string]Interface{}, virtualIPoIB}
}

func (n *interfaces) named(name string) Interface {
	if _, known := n.read[name]; !known {
		n.read[name] = n.load(name)
	}
	return n.read[name]
}

// ofPorts gives the interface of each of a device's ports, which has no name where the port has none.
// It keeps nothing, so that devices can be read side by side.
func (n *interfaces) ofPorts(device Device) []Interface {
	own := make([]Interface, len(device.Ports))
	for i, port := range device.Ports {
		if name := device.interfaceOf(n.view, port); name != "" {
			own[i] = n.load(name)
		}
	}
	return own
}

func (n *interfaces) load(name string) Interface {
	const flagUp = 1
	view, dir := n.view, n.view.Resolve(netClass+name)
	entries := view.List(dir)
	i := Interface{Name: name, MTU: view.Int(dir + "/mtu"), IPoIB: view.Int(dir+"/type") == arpInfiniBand, Networks: n.networksOf(name)}
	i.Up = !slices.Contains(entries, "flags") || view.Int(dir+"/flags")&flagUp != 0
	for _, entry := range entries {
		if lower, ok := strings.CutPrefix(entry, "lower_"); ok {
			i.Below = append(i.Below, lower)
		} else if upper, ok := strings.CutPrefix(entry, "upper_"); ok {
			i.above = append(i.above, upper)
		}
	}
	if slices.Contains(entries, "master") {
		i.master = n.masterOf(dir)
	}
	if i.master != "" && !slices.Contains(i.above, i.master) {
		i.above = append(i.above, i.master)
	}
	i.Kind = kindOf(view, name, dir, entries, len(i.Below) > 0)
	if slices.Contains(entries, "mode") {
		i.Mode = view.Text(dir + "/mode")
	}
	if i.IPoIB {
		n.addPartitions(&i, dir)
	}
	return i
}

// masterOf leaves out a VRF, whose members keep their addresses, and Open vSwitch, whose bridges are not stacked on theirs.
func (n *interfaces) masterOf(dir string) string {
	facts := host.Assignments([]byte(n.view.Text(dir + "/master/uevent")))
	name := n.view.LinkName(dir + "/master")
	if name == "" {
		name = facts["INTERFACE"] // a copy made over ssh has no links
	}
	if facts["DEVTYPE"] == "vrf" || name == "ovs-system" {
		return ""
	}
	return name
}

func kindOf(view *host.View, name, dir string, entries []string, stacked bool) InterfaceKind {
	deviceType := host.Assignments([]byte(view.Text(dir + "/uevent")))["DEVTYPE"]
	switch {
	case deviceType == "bond" || slices.Contains(entries, "bonding") || stacked && deviceType == "" && isBondName(name):
		return Bond
	case deviceType == "bridge" || slices.Contains(entries, "bridge"):
		return Bridge
	case deviceType == "vlan" || stacked && view.Exists("/proc/net/vlan/"+name):
		return VLAN
	}
	return Plain
}

func isBondName(name string) bool {
	return strings.HasPrefix(name, "bond") && !strings.Contains(name, ".")
}

// addPartitions joins an IPoIB interface with its children, which the kernel does not list as stacked on it.
// It may file those that "ip link add" has made among the virtual interfaces.
func (n *interfaces) addPartitions(i *Interface, dir string) {
	siblings := n.view.List(dir + "/device/net")
	if strings.HasPrefix(dir, virtualNet) {
		siblings = n.view.List(netClass)
	}
	for _, sibling := range slices.Concat(siblings, n.virtualIPoIB()) {
		switch {
		case sibling == i.Name || slices.Contains(i.above, sibling):
		case isPartitionOf(n.view, sibling, i.Name):
			i.above = append(i.above, sibling)
		case isPartitionOf(n.view, i.Name, sibling):
			i.Kind, i.Below = Partition, []string{sibling}
		}
	}
}

// isPartitionOf knows both ways of making one: only those made through sysfs name their parent.
func isPartitionOf(view *host.View, child, parent string) bool {
	index := view.Text(netClass + parent + "/ifindex")
	return view.Text(netClass+child+"/parent") == parent || index != "" && view.Text(netClass+child+"/iflink") == index
}

func (n *interfaces) networksOf(name string) []netip.Prefix {
	var networks []netip.Prefix
	for _, address := range n.addresses {
		if address.Interface == name && address.Prefix.Addr().IsGlobalUnicast() {
			networks = append(networks, address.Prefix)
		}
	}
	for _, route := range n.routes {
		if len(n.addresses) == 0 && route.Interface == name && route.Direct && route.To.Addr().IsGlobalUnicast() {
			networks = append(networks, route.To)
		}
	}
	return networks
}

// stackOn lists an interface and then all that are built on it, nearest first.
func (n *interfaces) stackOn(name string) []Interface {
	stack := []Interface{n.named(name)}
	for i := 0; i < len(stack); i++ {
		for _, upper := range stack[i].above {
			if !slices.ContainsFunc(stack, func(seen Interface) bool { return seen.Name == upper }) {
				stack = append(stack, n.named(upper))
			}
		}
	}
	return stack
}

// defaultRoute names the interface that leads to the outside, or is "". The kernel lists the preferred route first.
func (n *interfaces) defaultRoute() string {
	for _, route := range n.routes {
		if route.To.Bits() == 0 {
			return route.Interface
		}
	}
	return ""
}

// Interface reads any of the machine's network interfaces.
func (s *Survey) Interface(name string) Interface { return s.interfaces.named(name) }

// Address is the interface's first IPv4 address, with the size of its network. There may be none.
func (i Interface) Address() netip.Prefix {
	for _, network := range i.Networks {
		if network.Addr().Is4() {
			return network
		}
	}
	return netip.Prefix{}
}

// Stacked reports whether the interface is built on others, or others are built on it.
func (i Interface) Stacked() bool { return i.Kind != Plain || len(i.Below)+len(i.above) > 0 }
