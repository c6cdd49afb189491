package fabric

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"net/netip"
)

// Layout is how one address is spread over a node's rails.
type Layout string

// The layouts.
const (
	// FirstOnly gives the address to the first rail, and none to the others.
	FirstOnly Layout = "first"
	// Separate gives each further rail the same place in the next network.
	Separate Layout = "separate"
	// Shared divides one network into equal parts, and gives each rail the same place in its own part.
	Shared Layout = "shared"
)

// RailBits is how many bits of an address it takes to number the rails.
func RailBits(rails int) int { return bits.Len(uint(max(rails-1, 0))) }

// Spread gives the addresses of so many rails, starting with the first one's.
func (l Layout) Spread(first netip.Prefix, rails int) ([]netip.Prefix, error) {
	if l == FirstOnly {
		return []netip.Prefix{first}, nil
	}
	partBits := first.Bits()
	if l == Shared {
		partBits += RailBits(rails)
		start := netip.PrefixFrom(first.Masked().Addr(), partBits)
		if !start.IsValid() || !start.Contains(first.Addr()) {
			return nil, fmt.Errorf("%s leaves no room for %d rails in one network: the address must be in the first 1/%d of it; "+
				"use a lower address or a larger network", first, rails, 1<<RailBits(rails))
		}
	}
	var addresses []netip.Prefix
	number := binary.BigEndian.Uint32(first.Addr().AsSlice())
	for range rails {
		address := netip.PrefixFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, number))), first.Bits())
		if _, err := ParseAddress(address.String()); err != nil {
			return nil, fmt.Errorf("rail %d would get an address that will not do: %w", len(addresses)+1, err)
		}
		if first.Addr().IsPrivate() && !address.Addr().IsPrivate() {
			return nil, fmt.Errorf("rail %d would get %s, which is not a private address; start in a lower network", len(addresses)+1, address)
		}
		addresses, number = append(addresses, address), number+1<<(32-partBits)
	}
	return addresses, nil
}
