package fabric

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
)

// ParseAddress reads an IPv4 address with the size of its network.
func ParseAddress(value string) (netip.Prefix, error) {
	address, err := netip.ParsePrefix(value)
	switch {
	case err != nil || !address.Addr().Is4():
		return address, fmt.Errorf("%q is not an IPv4 address with its network's size, such as 192.168.100.5/24", value)
	case !address.Addr().IsGlobalUnicast() || address.Bits() < 8 || address.Bits() > 31:
		return address, fmt.Errorf("%s cannot be a node's address in a network", value)
	case address.Bits() < 31 && (address == address.Masked() || !address.Contains(address.Addr().Next())):
		return address, fmt.Errorf("%s is its network's first or last address, which no node may have", value)
	}
	return address, nil
}

// ParseMTU reads a packet size.
func ParseMTU(value string) (int, error) {
	mtu, err := strconv.Atoi(value)
	if err != nil || mtu < 576 || mtu > 65520 {
		return 0, fmt.Errorf("%q is not an MTU from 576 to 65520", value)
	}
	return mtu, nil
}

// Neighbourhood is the networks that a machine's other interfaces are in.
type Neighbourhood struct {
	networks []host.Address
	own      netip.Addr // the address that tells this node from the others
	rails    []string   // the interfaces that may share a network with another rail
}

// NetworksBeside reads them, leaving one interface out.
func NetworksBeside(s *hw.Survey, link string) Neighbourhood {
	networks := s.Addresses()
	for _, route := range s.Routes() {
		networks = append(networks, host.Address{Interface: route.Interface, Prefix: route.To})
	}
	n := Neighbourhood{networks: slices.DeleteFunc(networks, func(a host.Address) bool {
		return a.Interface == link || !a.Prefix.Addr().Is4() || !a.Prefix.Addr().IsGlobalUnicast()
	})}
	n.own = ownAddress(s, n.networks)
	rails := s.RailLinks()
	if slices.ContainsFunc(rails, func(rail hw.Link) bool { return rail.Carries(link) }) {
		for _, rail := range slices.DeleteFunc(rails, func(rail hw.Link) bool { return rail.Carries(link) }) {
			n.rails = append(n.rails, rail.Holder().Name)
		}
	}
	return n
}

// ownAddress is the one that /etc/hosts gives the machine's name, or else the one that leads outside, or else the first.
func ownAddress(s *hw.Survey, addresses []host.Address) netip.Addr {
	for line := range strings.Lines(s.Text("/etc/hosts")) {
		if fields := strings.Fields(line); slices.Contains(fields, s.Hostname()) {
			if address, _ := netip.ParseAddr(fields[0]); address.Is4() && address.IsGlobalUnicast() {
				return address
			}
		}
	}
	if len(addresses) == 0 {
		return netip.Addr{}
	}
	outward := s.RouteTo(netip.IPv4Unspecified())
	return addresses[max(slices.IndexFunc(addresses, func(a host.Address) bool { return a.Interface == outward }), 0)].Prefix.Addr()
}

// Clash says why an address cannot be used beside those networks, or returns nil.
func (n Neighbourhood) Clash(address netip.Prefix) error {
	for _, other := range n.networks {
		if slices.Contains(n.rails, other.Interface) && other.Prefix.Bits() == address.Bits() && other.Prefix != address {
			continue
		}
		// A wider route, such as a site's 10.0.0.0/8, may well hold the cluster's network.
		if other.Prefix.Overlaps(address) && (other.Prefix.Bits() >= address.Bits() || other.Prefix != other.Prefix.Masked()) {
			return fmt.Errorf("%s clashes with %s on %s", address, other.Prefix, other.Interface)
		}
	}
	return nil
}

// Suggest proposes the first rail's address, in private networks that are free here. It ends like the machine's own
// address, so that the nodes of one cluster each get their own.
func (n Neighbourhood) Suggest(layout Layout, rails int) string {
	last, size := byte(1), 24
	if n.own.Is4() {
		last = min(max(n.own.As4()[3], 1), 254)
	}
	if layout == Shared {
		size -= RailBits(rails)
	}
	n.rails = nil // a suggestion shares no network
	for third := byte(100); third > 0; third++ {
		first := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, third, last}), size)
		addresses, err := layout.Spread(first, rails)
		if err == nil && !slices.ContainsFunc(addresses, func(address netip.Prefix) bool { return n.Clash(address) != nil }) {
			return first.String()
		}
	}
	return ""
}

// OwnAddress is the one of an interface's addresses that an earlier run has given it. It is unset if there is none.
func OwnAddress(view *host.View, link hw.Interface) netip.Prefix {
	words := ownWords(view, link.Name)
	for i, address := range link.Networks {
		// A profile of ours may have begun as a copy of the admin's, whose addresses then come first.
		isLast := i == len(link.Networks)-1
		if slices.Contains(words, address.String()) || isLast && strings.Contains(ownProfile(view, link.Name), "="+address.String()) {
			return address
		}
	}
	return netip.Prefix{}
}

// HasOwnAddress reports whether an earlier run has given an interface its first address.
func HasOwnAddress(view *host.View, link hw.Interface) bool {
	address := link.Address().String()
	return slices.Contains(ownWords(view, link.Name), address) || strings.Contains(ownProfile(view, link.Name), "="+address)
}

// CheckUnused asks the network whether another machine has the address. Without arping, or root, that stays unknown.
func CheckUnused(ctx context.Context, view *host.View, link string, address netip.Prefix) error {
	output, _ := view.Query(ctx, "arping", "-D", "-c", "2", "-w", "3", "-I", link, address.Addr().String())
	if strings.Contains(output, "reply from") {
		return fmt.Errorf("another machine on %s already answers to %s", link, address.Addr())
	}
	return nil
}
