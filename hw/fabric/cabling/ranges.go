package cabling

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"net/netip"
	"slices"

	"rdma-setup/hw/fabric"
)

// Numbering is what the admin has said about addresses. Its zero value leaves all to us.
type Numbering struct {
	// First is the first node's address on the first rail. The others count up from it.
	First netip.Prefix
	// Layout is "" for a range for each network, which a node's ports on it then share.
	Layout fabric.Layout
	// Reserved holds the addresses of nodes that do not answer now.
	Reserved []netip.Prefix
}

// Range is one IP network of the fabric.
type Range struct {
	// Prefix is unset where no port of it has an interface.
	Prefix netip.Prefix
	// Site means that it has the site's own addresses, to which none is added.
	Site bool
	// Rails each have at most one port of a node.
	Rails [][]End
}

// ranges divides the fabric's networks as the layout says.
func (m *Map) ranges(networks []Network, layout fabric.Layout) (ranges []Range) {
	var everyRail [][]End
	present := map[int]bool{}
	for _, network := range networks {
		if network.LeftAlone == "" {
			ranges = append(ranges, Range{Rails: railsOf(network)})
			everyRail = append(everyRail, railsOf(network)...)
			for _, end := range network.Ends {
				present[end.Node] = true
			}
		}
	}
	// In a ring or a mesh no rail has all nodes, so each cable needs its range whatever the layout.
	switched := slices.ContainsFunc(everyRail, func(rail []End) bool { return len(rail) == len(present) })
	switch {
	case layout == fabric.Shared && switched:
		return []Range{{Rails: everyRail}}
	case layout == fabric.Separate, layout == fabric.FirstOnly && switched:
		ranges = nil
		for _, rail := range everyRail {
			if layout == fabric.Separate || len(rail) == len(present) {
				ranges = append(ranges, Range{Rails: [][]End{rail}})
			}
		}
	}
	return ranges
}

// railsOf puts each node's first port on a network together, then each one's second, and so on.
func railsOf(network Network) [][]End {
	seen := map[int]int{}
	return gather(network.Ends, func(end End) int {
		seen[end.Node]++
		return seen[end.Node]
	})
}

// present finds the network that most of a range's ports are in now, and whether rdma-setup has put them there.
func (m *Map) present(r Range) (prefix netip.Prefix, own bool) {
	counts, ours := map[netip.Prefix]int{}, map[netip.Prefix]bool{}
	for _, end := range slices.Concat(r.Rails...) {
		if port := m.Port(end); port.Address.IsValid() {
			network := port.Address.Masked()
			counts[network]++
			ours[network] = ours[network] || port.OwnAddress
			if counts[network] > counts[prefix] {
				prefix = network
			}
		}
	}
	return prefix, ours[prefix]
}

// choosePrefixes keeps what a range has, unless the admin has named other addresses, and gives the rest what no node uses.
func (m *Map) choosePrefixes(ranges []Range, numbering Numbering) ([]Range, error) {
	wanted := numbering.First.Masked()
	// The admin's address is for the range that has it already, or else for the first that is bare or ours.
	rank := func(r Range) int {
		switch prefix, own := m.present(r); {
		case wanted.IsValid() && prefix == wanted:
			return 0
		case !prefix.IsValid() || own:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(ranges, func(a, b Range) int { return rank(a) - rank(b) })
	renumbers := wanted.IsValid() && len(ranges) > 0 && rank(ranges[0]) > 0
	if numbering.Layout == fabric.FirstOnly && len(ranges) > 0 && len(ranges[0].Rails[0]) == m.countNodes(ranges) {
		ranges = ranges[:1]
	}
	taken := m.inUse()
	for i, r := range ranges {
		prefix, own := m.present(r)
		var err error
		switch {
		case !slices.ContainsFunc(slices.Concat(r.Rails...), func(end End) bool { return m.Port(end).Interface != "" }):
		case i == 0 && wanted.IsValid():
			ranges[i].Prefix = wanted
		case prefix.IsValid() && (!own || !renumbers):
			ranges[i].Prefix, ranges[i].Site = prefix, !own
		default:
			ranges[i].Prefix, err = m.freePrefix(r, wanted, taken)
		}
		if err != nil {
			return nil, err
		}
		taken = append(taken, ranges[i].Prefix)
	}
	return ranges, nil
}

func (m *Map) countNodes(ranges []Range) int {
	nodes := map[int]bool{}
	for _, r := range ranges {
		for _, end := range slices.Concat(r.Rails...) {
			nodes[end.Node] = true
		}
	}
	return len(nodes)
}

// inUse lists the networks that any node has. Even those that are about to be given up count, since they go one at a time.
func (m *Map) inUse() (taken []netip.Prefix) {
	seen := map[netip.Prefix]bool{}
	for _, node := range m.Nodes {
		for _, prefix := range node.InUse {
			if network := prefix.Masked(); !seen[network] {
				seen[network], taken = true, append(taken, network)
			}
		}
	}
	return taken
}

// pools are where our own ranges come from, each from this address to the end of its private block.
var pools = []string{"192.168.100.0", "10.100.0.0", "172.28.0.0"}

// freePrefix finds the next free range after the wanted one or, without that, in the pools.
func (m *Map) freePrefix(r Range, wanted netip.Prefix, taken []netip.Prefix) (netip.Prefix, error) {
	const smallest, networkAndBroadcast = 8, 2
	size := 32 - max(smallest, bits.Len(uint(len(m.Nodes)+networkAndBroadcast-1))) - fabric.RailBits(len(r.Rails))
	var starts []netip.Addr
	for _, pool := range pools {
		starts = append(starts, netip.MustParseAddr(pool))
	}
	if wanted.IsValid() {
		// A wider route, such as a site's 10.0.0.0/8, may well hold the ranges that the admin has chosen.
		starts, size = []netip.Addr{wanted.Addr()}, wanted.Bits()
		taken = slices.DeleteFunc(slices.Clone(taken), func(p netip.Prefix) bool { return p.Bits() < size && p.Contains(wanted.Addr()) })
	}
	for _, start := range starts {
		next := netip.PrefixFrom(start, size).Masked()
		for ; next.Addr().IsPrivate() == start.IsPrivate(); next = netip.PrefixFrom(offset(next.Addr(), 1<<(32-size)), size) {
			if !next.Addr().Less(start) && !slices.ContainsFunc(taken, next.Overlaps) {
				return next, nil
			}
		}
	}
	return netip.Prefix{}, errors.New("no free private range is left for a further rail; name a lower first address, or a smaller network")
}

func number(address netip.Addr) int { return int(binary.BigEndian.Uint32(address.AsSlice())) }

func offset(address netip.Addr, by int) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(number(address)+by))))
}
