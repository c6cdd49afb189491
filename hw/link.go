package hw

import (
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/internal/system/host"
)

// Link is the network interface of an RDMA port: its Ethernet interface, or its IPoIB one.
type Link struct {
	Name   string
	Device Device
	Port   Port
	Up     bool // switched on, whatever the cable does
	MTU    int
	Mode   string // IPoIB's: datagram or connected
	// Networks are its routable addresses. From files alone, one may be only the network that a route names.
	Networks []netip.Prefix
}

// readInterface reads one network interface.
func readInterface(view *host.View, name string, addresses []host.Address, routes []host.Route) Link {
	const flagUp = 1
	dir := "/sys/class/net/" + name
	link := Link{Name: name, Up: view.Text(dir+"/flags") == "" || view.Int(dir+"/flags")&flagUp != 0, MTU: view.Int(dir + "/mtu"),
		Mode: view.Text(dir + "/mode")}
	// A VLAN, a bond or a bridge above the interface holds the address in its place.
	carriers := []string{name, view.LinkName(dir + "/master")}
	for _, entry := range view.List(dir) {
		if upper, ok := strings.CutPrefix(entry, "upper_"); ok {
			carriers = append(carriers, upper)
		}
	}
	for _, address := range addresses {
		if slices.Contains(carriers, address.Interface) && address.Prefix.Addr().IsGlobalUnicast() {
			link.Networks = append(link.Networks, address.Prefix)
		}
	}
	for _, route := range routes {
		if len(addresses) == 0 && slices.Contains(carriers, route.Interface) && route.Direct && route.To.Addr().IsGlobalUnicast() {
			link.Networks = append(link.Networks, route.To)
		}
	}
	return link
}

func (l *Link) addFromGIDs() {
	for _, gid := range l.RoutableGIDs() {
		if i := slices.IndexFunc(l.Networks, func(n netip.Prefix) bool { return n.Contains(gid.Address) }); i < 0 {
			l.Networks = append(l.Networks, netip.PrefixFrom(gid.Address, gid.Address.BitLen()))
		} else if l.Networks[i] == l.Networks[i].Masked() {
			l.Networks[i] = netip.PrefixFrom(gid.Address, l.Networks[i].Bits())
		}
	}
}

// IsRoCE reports whether the link's GIDs mirror its IP addresses.
func (l Link) IsRoCE() bool { return !l.Port.InfiniBand && !l.Device.IWARP }

// RoutableGIDs are those of a RoCE link that work beyond its own cable.
func (l Link) RoutableGIDs() []GID {
	return slices.DeleteFunc(slices.Clone(l.Port.GIDs), func(gid GID) bool { return !l.IsRoCE() || !gid.Address.IsGlobalUnicast() })
}

func (d Device) interfaceOf(view *host.View, port Port) string {
	if len(port.GIDs) > 0 && port.GIDs[0].Interface != "" {
		return port.GIDs[0].Interface
	}
	dir := deviceClass + "/" + d.Name + "/device/net/"
	for _, name := range view.List(dir) {
		// A partition's interface is a child of the port's own.
		if d.Parent == "" && view.Int(dir+name+"/dev_port") == port.Number-1 && !view.Exists(dir+name+"/parent") {
			return name
		}
	}
	if port.InfiniBand {
		return ""
	}
	return d.Interface(view)
}
