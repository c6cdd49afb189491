package fabric

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/host"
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
type Neighbourhood []host.Address

// NetworksBeside reads them, leaving one interface out.
func NetworksBeside(view *host.View, link string) Neighbourhood {
	networks := view.Addresses()
	for _, route := range view.Routes() {
		networks = append(networks, host.Address{Interface: route.Interface, Prefix: route.To})
	}
	return slices.DeleteFunc(networks, func(a host.Address) bool {
		return a.Interface == link || !a.Prefix.Addr().Is4() || !a.Prefix.Addr().IsGlobalUnicast()
	})
}

// Clash says why an address cannot be used beside those networks, or returns nil.
func (n Neighbourhood) Clash(address netip.Prefix) error {
	for _, other := range n {
		// A wider route, such as a site's 10.0.0.0/8, may well hold the cluster's network.
		if other.Prefix.Overlaps(address) && (other.Prefix.Bits() >= address.Bits() || other.Prefix != other.Prefix.Masked()) {
			return fmt.Errorf("%s clashes with %s on %s", address, other.Prefix, other.Interface)
		}
	}
	return nil
}

// Suggest proposes an address in a private network that is free here. It ends like the machine's first address,
// so that the nodes of one cluster each get their own.
func (n Neighbourhood) Suggest() string {
	last := byte(1)
	if len(n) > 0 {
		last = min(max(n[0].Prefix.Addr().As4()[3], 1), 254)
	}
	for third := byte(100); third > 0; third++ {
		if address := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, third, last}), 24); n.Clash(address) == nil {
			return address.String()
		}
	}
	return ""
}

// CheckUnused asks the network whether another machine has the address. Without arping, or root, that stays unknown.
func CheckUnused(ctx context.Context, view *host.View, link string, address netip.Prefix) error {
	output, _ := view.Query(ctx, "arping", "-D", "-c", "2", "-w", "3", "-I", link, address.Addr().String())
	if strings.Contains(output, "reply from") {
		return fmt.Errorf("another machine on %s already answers to %s", link, address.Addr())
	}
	return nil
}

// carriesAdmin reports whether changing an interface could cut the admin off: it is the way out, or an ssh session arrives on it.
func carriesAdmin(view *host.View, link hw.Link) bool {
	if slices.ContainsFunc(view.Routes(), func(r host.Route) bool { return r.Interface == link.Name && r.To.Bits() == 0 }) {
		return true
	}
	const established = "01"
	ports := []string{":0016"}
	if session := strings.Fields(os.Getenv("SSH_CONNECTION")); len(session) == 4 {
		port, _ := strconv.Atoi(session[3])
		ports = append(ports, fmt.Sprintf(":%04X", port))
	}
	for line := range strings.Lines(view.Text("/proc/net/tcp") + "\n" + view.Text("/proc/net/tcp6")) {
		fields := strings.Fields(line)
		for _, network := range link.Networks {
			// The kernel prints an address as words in the processor's byte order; a mapped IPv4 one is the last.
			local := ""
			for word := range slices.Chunk(network.Addr().AsSlice(), 4) {
				local += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
			}
			if len(fields) > 3 && fields[3] == established &&
				slices.ContainsFunc(ports, func(port string) bool { return strings.HasSuffix(fields[1], local+port) }) {
				return true
			}
		}
	}
	return false
}
