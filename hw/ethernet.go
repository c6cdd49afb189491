package hw

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// Ethernet is a network interface that could carry a software RDMA device.
type Ethernet struct {
	Name         string
	Up           bool
	Megabits     int // 0 when unknown
	Network      netip.Prefix
	DefaultRoute bool
}

// EthernetInterfaces lists the candidates, best first: a cluster's fast network is rarely its way to the world.
func EthernetInterfaces(view *host.View) []Ethernet {
	var found []Ethernet
	routes, addresses := view.Routes(), view.Addresses()
	for _, name := range view.List("/sys/class/net") {
		dir := "/sys/class/net/" + name
		// The kernel refuses a VLAN, and a bond's or bridge's member has no address of its own.
		if view.Int(dir+"/type") != arpEthernet || strings.Contains(view.Text(dir+"/uevent"), "DEVTYPE=vlan") || view.Exists(dir+"/master") {
			continue
		}
		link := Ethernet{Name: name, Up: view.Int(dir+"/carrier") == 1, Megabits: max(view.Int(dir+"/speed"), 0)}
		for _, route := range routes {
			if route.Interface == name && route.To.Bits() == 0 {
				link.DefaultRoute = true
			} else if route.Interface == name && !link.Network.IsValid() {
				link.Network = route.To
			}
		}
		i := slices.IndexFunc(addresses, func(a host.Address) bool { return a.Interface == name && a.Prefix.Addr().Is4() })
		if i >= 0 {
			link.Network = addresses[i].Prefix
		}
		found = append(found, link)
	}
	rank := func(e Ethernet) int {
		physical := view.Exists("/sys/class/net/"+e.Name+"/device") || view.Exists("/sys/class/net/"+e.Name+"/bonding")
		switch {
		case !e.Up:
			return 0
		case !e.Network.IsValid():
			return 1
		case !physical:
			return 2
		case e.DefaultRoute:
			return 3
		}
		return 4
	}
	slices.SortStableFunc(found, func(a, b Ethernet) int { return cmp.Or(rank(b)-rank(a), b.Megabits-a.Megabits) })
	return found
}

// ConnectableAddresses has an IPv4 address of each active rail that has one.
func (s *Survey) ConnectableAddresses() (found []netip.Addr) {
	addresses := s.PortAddresses()
	for _, port := range s.Rails() {
		if address, has := addresses[port.Name()]; has {
			found = append(found, address)
		}
	}
	return slices.Compact(found)
}

// PortAddresses has, by the name of each active port, an IPv4 address that RDMA can use there.
func (s *Survey) PortAddresses() map[string]netip.Addr {
	found, addresses := map[string]netip.Addr{}, s.Addresses()
	for _, port := range s.Ports() {
		link, _ := s.LinkOf(port)
		i := slices.IndexFunc(addresses, func(address host.Address) bool {
			ip := address.Prefix.Addr()
			isGID := slices.ContainsFunc(port.GIDs, func(gid GID) bool { return gid.Address == ip })
			return ip.Is4() && (isGID || !link.IsRoCE() && link.Carries(address.Interface))
		})
		if i >= 0 && port.Active() {
			found[port.Name()] = addresses[i].Prefix.Addr()
		}
	}
	return found
}
