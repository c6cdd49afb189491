// Package cabling works out which ports of a cluster's nodes reach each other, and gives each such network its addresses.
//
// Each node describes its ports, and says whom they hear. All the rest is done on the node that leads, from those reports alone.
package cabling

import (
	"net/netip"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
)

// Node is what one node tells of itself. One that does not answer has only its name, and keeps its place in the numbering.
type Node struct {
	Name  string
	Ports []Port
	// InUse lists the networks that it has an address in, or a route to.
	InUse []netip.Prefix
	// Cloud means that a cloud assigns its addresses, and has no cables to find.
	Cloud bool
}

// Port is an RDMA port or, on a node without an adapter, an Ethernet interface that could carry a software device.
type Port struct {
	// Interface is the one that has the port's address, or would get it. InfiniBand without IPoIB has none.
	Interface string
	// Device names the RDMA port, if there is one.
	Device string
	// GUID is set for InfiniBand.
	GUID uint64
	Role hw.Role
	// Software means that it carries a software device, or would.
	Software bool
	// Off means that it is switched off, so that nothing can be known of its cable.
	Off, Linked bool
	// CarriesAdmin means that it has the default route or an ssh session.
	CarriesAdmin bool
	Address      netip.Prefix
	// OwnAddress means that rdma-setup has given it that address.
	OwnAddress bool
}

// Name is what the admin knows the port by.
func (p Port) Name() string {
	if p.Interface == "" {
		return p.Device
	}
	return p.Interface
}

// InfiniBand reports whether the port is found by a sweep, rather than by calling out.
func (p Port) InfiniBand() bool { return p.GUID != 0 }

func (p Port) hasSiteAddress() bool { return p.Address.IsValid() && !p.OwnAddress }

// Describe reads a node's ports.
func Describe(s *hw.Survey) Node {
	node := Node{Cloud: hw.AssignsAddresses(s.View)}
	for _, address := range s.Addresses() {
		node.InUse = append(node.InUse, address.Prefix)
	}
	for _, route := range s.Routes() {
		node.InUse = append(node.InUse, route.To)
	}
	// A VPN's two halves of the default route hold every address, and rule none out.
	const widestNetwork = 8
	node.InUse = slices.DeleteFunc(node.InUse, func(p netip.Prefix) bool { return !p.Addr().Is4() || p.Bits() < widestNetwork })
	if s.WantedSoftware != nil {
		node.Ports = softwarePorts(s)
	} else {
		node.Ports = adapterPorts(s)
	}
	return node
}

// Rails lists the ports that are the node's fabric now.
func (n Node) Rails() []Port {
	return slices.DeleteFunc(slices.Clone(n.Ports), func(p Port) bool { return p.Device == "" || p.Role != hw.Fabric })
}

// SwitchedOff lists the interfaces that must be switched on before their cables can be found.
func (n Node) SwitchedOff() (names []string) {
	for _, port := range n.Ports {
		if port.Off {
			names = append(names, port.Interface)
		}
	}
	return names
}

func withInterface(s *hw.Survey, port Port, holder hw.Interface) Port {
	port.Interface, port.Address, port.CarriesAdmin = holder.Name, holder.Address(), s.CarriesAdmin(holder.Name)
	port.OwnAddress = port.Address.IsValid() && fabric.HasOwnAddress(s.View, holder)
	if !port.InfiniBand() {
		port.Off, port.Linked = !holder.Up, s.Int("/sys/class/net/"+holder.Name+"/carrier") == 1
	}
	return port
}

func adapterPorts(s *hw.Survey) (ports []Port) {
	for _, found := range s.PortsOf(hw.Fabric, hw.Management, hw.Secondary, hw.Spare) {
		port := Port{Device: found.Name(), Role: s.Role(found), Linked: found.Linked()}
		if port.Role == hw.Spare && s.IsCorrected(found) {
			continue
		}
		if found.InfiniBand {
			port.GUID = fabric.ParseGUID(found.GUID())
		}
		link, hasInterface := s.LinkOf(found)
		if hasInterface {
			port = withInterface(s, port, link.Holder())
		}
		// The members of a bond count once.
		if !slices.ContainsFunc(ports, func(other Port) bool { return other.Name() == port.Name() }) {
			ports = append(ports, port)
		}
	}
	return ports
}

func softwarePorts(s *hw.Survey) (ports []Port) {
	for _, link := range hw.EthernetInterfaces(s.View) {
		if !hasCable(s, link.Name) {
			continue
		}
		port := Port{Software: true, Role: hw.Fabric}
		for _, device := range s.PortsNamed(link.Name) {
			port.Device, port.Role = device.Name(), s.Role(device)
		}
		ports = append(ports, withInterface(s, port, s.Interface(link.Name)))
	}
	slices.SortFunc(ports, func(a, b Port) int { return hw.NumbersInOrder(a.Interface, b.Interface) })
	return ports
}

// hasCable leaves out radios, and the bridges and pairs that containers bring.
func hasCable(s *hw.Survey, name string) bool {
	dir := "/sys/class/net/" + name
	return s.Exists(dir+"/device") && !s.Exists(dir+"/wireless") ||
		slices.ContainsFunc(s.Interface(name).Below, func(lower string) bool { return hasCable(s, lower) })
}
