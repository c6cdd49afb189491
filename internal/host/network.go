package host

import (
	"context"
	"encoding/binary"
	"math/bits"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Address is an IP address on a network interface.
type Address struct {
	Interface string
	Prefix    netip.Prefix
}

// Route is one row of the main IPv4 routing table.
type Route struct {
	Interface string
	To        netip.Prefix
	Direct    bool // it needs no gateway
}

// Routes reads the main IPv4 routing table.
func (v *View) Routes() []Route {
	var routes []Route
	for line := range strings.Lines(v.Text("/proc/net/route")) {
		fields := strings.Fields(line)
		if len(fields) < 8 {
			continue
		}
		to, toErr := strconv.ParseUint(fields[1], 16, 32)
		mask, maskErr := strconv.ParseUint(fields[7], 16, 32)
		if toErr == nil && maskErr == nil {
			address := netip.AddrFrom4([4]byte(binary.NativeEndian.AppendUint32(nil, uint32(to))))
			routes = append(routes, Route{fields[0], netip.PrefixFrom(address, bits.OnesCount64(mask)), strings.Trim(fields[2], "0") == ""})
		}
	}
	return routes
}

// RouteTo names the interface by which the main table sends to an IPv4 address, or returns "".
func (v *View) RouteTo(address netip.Addr) string {
	best := Route{}
	for _, route := range v.Routes() {
		if route.To.Contains(address) && route.To.Bits() > best.To.Bits() {
			best = route
		}
	}
	return best.Interface
}

// LookUp finds a host's IPv4 address.
func LookUp(ctx context.Context, name string) (netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", name)
	if err != nil {
		return netip.Addr{}, err
	}
	return addresses[0].Unmap(), nil
}

// Addresses lists the machine's IP addresses. Files do not hold them, so a directory has none.
func (v *View) Addresses() []Address {
	if !v.live {
		return slices.Clone(v.addresses)
	}
	var addresses []Address
	interfaces, _ := net.Interfaces()
	for _, link := range interfaces {
		assigned, _ := link.Addrs()
		for _, address := range assigned {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				addresses = append(addresses, Address{link.Name, prefix})
			}
		}
	}
	return addresses
}
