package cabling

import (
	"fmt"
	"net/netip"
	"slices"

	"rdma-setup/hw/fabric"
)

// Plan is what each port of the fabric is to have.
type Plan struct {
	*Map
	Networks []Network
	Ranges   []Range
	// Addresses lacks the ports that are to get none.
	Addresses map[End]netip.Prefix
}

// Plan gives the fabric's networks their ranges, and each port an address. A port that has one in its range keeps it.
func (m *Map) Plan(networks []Network, numbering Numbering) (Plan, error) {
	ranges, err := m.choosePrefixes(m.ranges(networks, numbering.Layout), numbering)
	p := Plan{Map: m, Networks: networks, Ranges: ranges, Addresses: map[End]netip.Prefix{}}
	held := map[netip.Addr]bool{}
	for _, end := range m.ends() {
		held[m.Port(end).Address.Addr()] = true
	}
	firstHost := 1
	if numbering.First.IsValid() {
		firstHost = number(numbering.First.Addr()) - number(numbering.First.Masked().Addr())
	}
	for _, r := range ranges {
		for rail := range r.Rails {
			if err == nil && r.Prefix.IsValid() {
				err = p.number(r, rail, firstHost, held, numbering.Reserved)
			}
		}
	}
	return p, err
}

// number gives a node the same place on every rail where it can: the first node's, counted up by its place in the list.
func (p Plan) number(r Range, rail, firstHost int, held map[netip.Addr]bool, reserved []netip.Prefix) error {
	size := 1 << (32 - r.Prefix.Bits()) >> fabric.RailBits(len(r.Rails))
	addressOf := func(host int) netip.Prefix {
		return netip.PrefixFrom(offset(r.Prefix.Addr(), rail*size+host), r.Prefix.Bits())
	}
	isFree := func(host int) bool {
		_, err := fabric.ParseAddress(addressOf(host).String())
		isReserved := slices.ContainsFunc(reserved, func(other netip.Prefix) bool { return number(other.Addr())%size == host })
		return host < size && err == nil && !held[addressOf(host).Addr()] && !isReserved
	}
	for _, end := range r.Rails[rail] {
		port := p.Port(end)
		if port.Address.Masked() == r.Prefix || r.Site && port.Address.IsValid() {
			p.Addresses[end] = port.Address
			continue
		}
		if r.Site || port.Interface == "" {
			continue
		}
		host := firstHost + end.Node
		// Another's place is taken only in a range that is too small for all, such as one cable's.
		for spare := 0; !isFree(host); spare++ {
			if spare >= size-firstHost {
				return fmt.Errorf("%s leaves no address for %s; start lower, or use a larger network", r.Prefix, p.Nodes[end.Node].Name)
			}
			host = firstHost + (len(p.Nodes)+spare)%(size-firstHost)
		}
		p.Addresses[end], held[addressOf(host).Addr()] = addressOf(host), true
	}
	return nil
}

// Uses reports whether a network is part of the fabric.
func (p Plan) Uses(network Network) bool { return len(p.rangesOf(network)) > 0 }

func (p Plan) rangesOf(network Network) []Range {
	return slices.DeleteFunc(slices.Clone(p.Ranges), func(r Range) bool {
		return !slices.ContainsFunc(r.Rails, func(rail []End) bool { return slices.Contains(network.Ends, rail[0]) })
	})
}

// PrefixesOf lists a network's ranges.
func (p Plan) PrefixesOf(network Network) (prefixes []netip.Prefix) {
	for _, r := range p.rangesOf(network) {
		if r.Prefix.IsValid() {
			prefixes = append(prefixes, r.Prefix)
		}
	}
	return prefixes
}

// Apart names the pairs of nodes that are both on the fabric and share no network, such as "a and c".
func (p Plan) Apart() (pairs []string) {
	networksOf := make([][]int, len(p.Nodes))
	for i, network := range p.Networks {
		for _, end := range network.Ends {
			if network.LeftAlone == "" {
				networksOf[end.Node] = append(networksOf[end.Node], i)
			}
		}
	}
	for a, mine := range networksOf {
		for b := a + 1; b < len(p.Nodes) && len(mine) > 0; b++ {
			theirs := networksOf[b]
			if len(theirs) > 0 && !slices.ContainsFunc(mine, func(network int) bool { return slices.Contains(theirs, network) }) {
				pairs = append(pairs, p.Nodes[a].Name+" and "+p.Nodes[b].Name)
			}
		}
	}
	return pairs
}

// IsNew reports whether the plan gives any port an address or a software device that it does not have.
func (p Plan) IsNew() bool {
	for _, r := range p.Ranges {
		for _, end := range slices.Concat(r.Rails...) {
			if port := p.Port(end); port.Device == "" || p.Addresses[end].IsValid() && p.Addresses[end] != port.Address {
				return true
			}
		}
	}
	return false
}

// Links lists what each node is to set up, by its place in the list.
func (p Plan) Links() map[int][]fabric.Link {
	links, routed := map[int][]fabric.Link{}, map[End]bool{}
	for _, network := range p.Networks {
		for _, end := range network.Ends {
			routed[end] = network.Unproved && p.Port(end).hasSiteAddress() && p.Addresses[end] == p.Port(end).Address
		}
	}
	for _, r := range p.Ranges {
		for _, end := range slices.Concat(r.Rails...) {
			port := p.Port(end)
			link := fabric.Link{Interface: port.Interface, Address: p.Addresses[end]}
			if link.Address == port.Address && !port.OwnAddress {
				link.Address = netip.Prefix{} // it stays the site's to change
			}
			if port.Interface != "" && !routed[end] {
				links[end.Node] = append(links[end.Node], link)
			}
		}
	}
	// A rail of ours that reaches nobody just now stays one: its cable or its far end may only be down.
	for _, network := range p.Networks {
		for _, end := range network.Ends {
			if port := p.Port(end); network.Unproved && port.OwnAddress && !p.Uses(network) && len(links[end.Node]) > 0 {
				links[end.Node] = append(links[end.Node], fabric.Link{Interface: port.Interface, Address: port.Address})
			}
		}
	}
	return links
}

// Move is a port's change from an address that we have given it to another.
type Move struct {
	End      End
	From, To netip.Prefix
}

// Moves lists the ports that the plan renumbers.
func (p Plan) Moves() (moves []Move) {
	for _, end := range p.ends() {
		if port, to := p.Port(end), p.Addresses[end]; port.OwnAddress && to.IsValid() && to != port.Address {
			moves = append(moves, Move{end, port.Address, to})
		}
	}
	return moves
}

// Neighbours lists whom each node is to watch its rails by.
func (p Plan) Neighbours() map[int][]fabric.Neighbour {
	neighbours := map[int][]fabric.Neighbour{}
	for _, r := range p.Ranges {
		for _, rail := range r.Rails {
			p.addNeighbours(neighbours, slices.DeleteFunc(slices.Clone(rail), func(end End) bool { return !p.Addresses[end].IsValid() }))
		}
	}
	return neighbours
}

// addNeighbours gives each port the next two on its rail, so that one node that is off is not taken for a dead cable.
func (p Plan) addNeighbours(neighbours map[int][]fabric.Neighbour, rail []End) {
	for i, end := range rail {
		for step := 1; step < min(len(rail), 3); step++ {
			other := rail[(i+step)%len(rail)]
			neighbours[end.Node] = append(neighbours[end.Node],
				fabric.Neighbour{Interface: p.Port(end).Interface, Node: p.Nodes[other.Node].Name, Address: p.Addresses[other].Addr()})
		}
	}
}

// NeighboursByAddress goes by the addresses that the rails have, for a cluster that is set up.
// Rails that share a network with no other node's are taken to be routed, and go together by their order.
func NeighboursByAddress(nodes []Node) map[int][]fabric.Neighbour {
	p := Plan{Map: NewMap(nodes), Addresses: map[End]netip.Prefix{}}
	var rails []End
	for _, end := range p.ends() {
		if port := p.Port(end); port.Address.IsValid() && slices.Contains(nodes[end.Node].Rails(), port) {
			rails, p.Addresses[end] = append(rails, end), port.Address
		}
	}
	var shared Range
	var routed Network
	for _, ends := range gather(rails, func(end End) netip.Prefix { return p.Addresses[end].Masked() }) {
		if network := (Network{Ends: ends}); network.NodeCount() > 1 {
			shared.Rails = append(shared.Rails, railsOf(network)...)
		} else {
			routed.Ends = append(routed.Ends, ends...)
		}
	}
	if len(shared.Rails) == 0 {
		shared.Rails = railsOf(routed)
	}
	p.Ranges = []Range{shared}
	return p.Neighbours()
}
