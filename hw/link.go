package hw

import (
	"net/netip"
	"slices"
	"strconv"

	"rdma-setup/internal/host"
)

// Link is the network interface of an RDMA port: its Ethernet interface, or its IPoIB one.
// Where the port's GIDs belong to a bond, it is that bond.
type Link struct {
	Name   string
	Device Device
	Port   Port
	Up     bool // switched on, whatever the cable does
	MTU    int
	Mode   string // IPoIB's: datagram or connected
	// Networks are its routable addresses, and those of all that is stacked on it.
	// From files alone, one may be only the network that a route names.
	Networks []netip.Prefix

	stack []Interface
	// outward is the interface in the stack that has the default route, or "".
	outward string
}

func (n *interfaces) linkOf(device Device, port Port, own Interface) Link {
	// One that is known stays, since an earlier port may have added addresses to it from its GIDs.
	if _, known := n.read[own.Name]; !known {
		n.read[own.Name] = own
	}
	link := Link{Name: own.Name, Device: device, Port: port, stack: n.stackOn(own.Name)}
	link.stack[0].IPoIB = port.InfiniBand
	link.Up, link.MTU, link.Mode = link.stack[0].Up, link.stack[0].MTU, link.stack[0].Mode
	for _, gid := range link.RoutableGIDs() {
		link.addFromGID(gid)
	}
	for _, i := range link.stack {
		link.Networks, n.read[i.Name] = append(link.Networks, i.Networks...), i
		if i.Name == n.defaultRoute() {
			link.outward = i.Name
		}
	}
	return link
}

// addFromGID completes the addresses of a machine that is read from files, where routes name only their networks.
func (l *Link) addFromGID(gid GID) {
	for i := range l.stack {
		networks := slices.Clone(l.stack[i].Networks)
		if j := slices.IndexFunc(networks, func(n netip.Prefix) bool { return n.Contains(gid.Address) }); j >= 0 {
			if networks[j] == networks[j].Masked() {
				networks[j] = netip.PrefixFrom(gid.Address, networks[j].Bits())
			}
			l.stack[i].Networks = networks
			return
		}
	}
	holder := &l.stack[max(l.indexOf(gid.Interface), 0)]
	holder.Networks = append(slices.Clone(holder.Networks), netip.PrefixFrom(gid.Address, gid.Address.BitLen()))
}

func (l Link) indexOf(name string) int {
	return slices.IndexFunc(l.stack, func(i Interface) bool { return i.Name == name })
}

// Stack lists the link's interface, and then the bonds, bridges, VLANs and partitions that are built on it.
func (l Link) Stack() []Interface { return l.stack }

// Carries reports whether the named interface is the link's own, or is built on it.
func (l Link) Carries(name string) bool { return l.indexOf(name) >= 0 }

// Base is the lowest interface that can have an address: a member of a bond or a bridge cannot.
func (l Link) Base() Interface {
	if len(l.stack) == 0 {
		return Interface{Name: l.Name, Up: l.Up, MTU: l.MTU, Mode: l.Mode, Networks: l.Networks}
	}
	return l.topOf(l.stack[0])
}

func (l Link) topOf(i Interface) Interface {
	for range l.stack {
		if above := l.indexOf(i.master); above >= 0 {
			i = l.stack[above]
		}
	}
	return i
}

// Holder is the interface that has the port's address, or else the one that should get it.
// Where a VLAN shares the port with the way to the outside, it is the one that does not lead there.
func (l Link) Holder() Interface {
	holder := l.Base()
	for _, i := range l.stack {
		// A tunnel or a container's interface has an address of its own, which is not the port's.
		if i.Kind != Plain && i.Address().IsValid() && (!holder.Address().IsValid() || holder.Name == l.outward) {
			holder = i
		}
	}
	return holder
}

// HolderNamed is the interface that takes an address which is meant for the named one.
func (l Link) HolderNamed(name string) Interface { return l.topOf(l.stack[max(l.indexOf(name), 0)]) }

// Bond is the bond that the port is a member of, if there is one.
func (l Link) Bond() (Interface, bool) {
	for _, i := range l.stack[:min(len(l.stack), 2)] {
		if i.Kind == Bond {
			return i, true
		}
	}
	return Interface{}, false
}

// IsRoCE reports whether the link's GIDs mirror its IP addresses.
func (l Link) IsRoCE() bool { return !l.Port.InfiniBand && !l.Device.IWARP }

// RoutableGIDs are those of a RoCE link that work beyond its own cable.
func (l Link) RoutableGIDs() []GID {
	return slices.DeleteFunc(slices.Clone(l.Port.GIDs), func(gid GID) bool { return !l.IsRoCE() || !gid.Address.IsGlobalUnicast() })
}

func (d Device) interfaceOf(view *host.View, port Port) string {
	if d.Parent != "" {
		return d.Parent
	}
	if len(port.GIDs) > 0 && port.GIDs[0].Interface != "" {
		return port.GIDs[0].Interface
	}
	if own := d.ownInterface(view, port); own != "" || port.InfiniBand || port.Number > 1 {
		return own
	}
	return d.Interface(view)
}

// ownInterface is the interface that the card's driver has made for a port, or "".
func (d Device) ownInterface(view *host.View, port Port) string {
	dir := d.File("device/net/")
	names := view.List(dir)
	for _, name := range names {
		isPartition := slices.ContainsFunc(names, func(parent string) bool {
			return port.InfiniBand && parent != name && isPartitionOf(view, name, parent)
		})
		if view.Int(dir+name+"/dev_port") == port.Number-1 && !isPartition && !isRepresentor(view, name) {
			return name
		}
	}
	return ""
}

// KnowsGIDs reports whether a port's GIDs are all that it has. A partial copy has them all if it shows every slot up to an empty one.
func (s *Survey) KnowsGIDs(port Port) bool {
	if s.Whole() && len(port.GIDs) > 0 {
		return true
	}
	slots := numbered(s.View, port.File("gids"))
	last, err := netip.ParseAddr(s.Text(port.File("gids/" + strconv.Itoa(len(slots)-1))))
	return err == nil && isEmptyGID(last) && slots[len(slots)-1] == len(slots)-1
}

func isEmptyGID(address netip.Addr) bool {
	return address.IsUnspecified() || address == netip.MustParseAddr("fe80::")
}
