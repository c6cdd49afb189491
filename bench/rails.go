package bench

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// Rail is one of a node's ports, with the peer's port that it should reach.
type Rail struct {
	Path
	// Fault says why the rail cannot be measured, or is nil.
	Fault *check.Finding
}

// Pairing is how two nodes' rails go together.
type Pairing struct {
	Rails []Rail
	// Unpaired names the rails that have no counterpart, each with its node.
	Unpaired []string
}

// Usable lists the paths of the rails that can be measured.
func (p Pairing) Usable() []Path {
	var paths []Path
	for _, rail := range p.Rails {
		if rail.Fault == nil {
			paths = append(paths, rail.Path)
		}
	}
	return paths
}

// FindPath chooses a port and a GID on each node: those of the first rail that can be measured.
// For a test of one machine against itself, pass it twice.
func FindPath(client, server Node) (Path, error) {
	pairing, err := FindRails(client, server)
	if err != nil {
		return Path{}, err
	}
	return pairing.Usable()[0], nil
}

// FindRails pairs the two nodes' rails. Where a device is named, there is only that one.
// It fails unless at least one can be measured. It looks afresh every time, because GID indexes move.
func FindRails(client, server Node) (Pairing, error) {
	isNamed := client.namesPort() || server.namesPort()
	near, err := ends(client, isNamed)
	if err != nil {
		return Pairing{}, err
	}
	far, err := farEnds(server, near, isNamed)
	if err != nil {
		return Pairing{}, err
	}
	pairing := pair(near, far, isNamed || server.Typist != nil)
	pairing.routeHandshakes()
	usable := pairing.Usable()
	switch {
	case len(pairing.Rails) == 0 && areApart(near[0], far[0]):
		return pairing, fault(CodeApart, server.Name, client.Name+" and "+server.Name+" share no network.",
			"Without a switch, a node reaches only those that it has a cable to.", "Measure against one of its neighbours.")
	case len(pairing.Rails) == 0:
		return pairing, cmp.Or(firstFault(near), firstFault(far), fault("bench.no-common-transport", server.Name,
			fmt.Sprintf("%s speaks %s, and %s speaks %s.", client.Name, near[0].transport, server.Name, far[0].transport),
			"Both ends must use the same kind of RDMA.", "Choose a peer with the same kind of adapter, in the same mode."))
	case len(usable) == 0:
		return pairing, pairing.Rails[0].Fault
	case usable[0].Loopback() && usable[0].Client.family.NoLoopback:
		return pairing, fault("bench.no-loopback", client.Name, usable[0].Client.device.Name+" cannot connect to its own node.",
			"This iWARP adapter has no path from its sender to its receiver. MPI must therefore use shared memory within the node.",
			"Name a peer to test against.")
	}
	return pairing, nil
}

// firstFault is why none of a node's ends can be used, or nil if one can.
func firstFault(ends []End) *check.Finding {
	if slices.ContainsFunc(ends, func(e End) bool { return e.fault == nil }) {
		return nil
	}
	return ends[0].fault
}

// farEnds takes a peer that cannot be looked at to be of our own kind, and leaves its device and GID to its perftest.
func farEnds(server Node, near []End, anyRole bool) ([]End, error) {
	if server.Typist == nil {
		return ends(server, anyRole)
	}
	var far []End
	server.View = host.FromListing("")
	for _, end := range near {
		far = append(far, End{Node: server, transport: end.transport, gid: -1, network: netip.PrefixFrom(server.Reached, 32)})
		far[len(far)-1].Port.Device = server.Device
	}
	return far, nil
}

// pair matches local ports with the peer's, best match first. With onlyOne it returns one pair.
func pair(near, far []End, onlyOne bool) Pairing {
	type match struct {
		a, b  End
		score int
	}
	var matches []match
	// The order says more, unless a card is missing from it on one side.
	bySlot := len(railNames(near)) != len(railNames(far))
	for _, a := range near {
		for _, b := range far {
			if score := affinity(a, b, onlyOne, bySlot); score > 0 {
				matches = append(matches, match{a, b, score})
			}
		}
	}
	slices.SortStableFunc(matches, func(x, y match) int { return y.score - x.score })
	var pairing Pairing
	nearTaken, farTaken := map[string]bool{}, map[string]bool{}
	for _, m := range matches {
		// A secondary port stands in only for a node whose fabric is of another kind altogether.
		areRails := m.a.role == hw.Fabric && m.b.role == hw.Fabric
		if nearTaken[m.a.Port.Name()] || farTaken[m.b.Port.Name()] || len(pairing.Rails) > 0 && (onlyOne || !areRails) {
			continue
		}
		nearTaken[m.a.Port.Name()], farTaken[m.b.Port.Name()] = true, true
		pairing.Rails = append(pairing.Rails, Rail{newPath(m.a, m.b), cmp.Or(m.a.fault, m.b.fault)})
	}
	slices.SortStableFunc(pairing.Rails, func(x, y Rail) int { return x.Client.order - y.Client.order })
	if !onlyOne {
		pairing.Unpaired = slices.Concat(unpaired(near, nearTaken), unpaired(far, farTaken))
	}
	return pairing
}

func railNames(ends []End) (names []string) {
	for _, end := range ends {
		if end.role == hw.Fabric {
			names = append(names, end.Port.Name())
		}
	}
	return slices.Compact(names)
}

func unpaired(ends []End, taken map[string]bool) (names []string) {
	for _, name := range railNames(ends) {
		if !taken[name] {
			names = append(names, name+" on "+ends[0].Name)
		}
	}
	return names
}

// CodeApart is the finding that two nodes have no cable or switch between them.
const CodeApart = "bench.no-shared-network"

// areApart reports whether two ends are known not to reach each other, as in a ring.
func areApart(a, b End) bool { return a.cabled.IsValid() && b.cabled.IsValid() && a.cabled != b.cabled }

// affinity scores two ends by how likely they are to reach each other. Each sign outweighs all that follow it.
func affinity(a, b End, onlyOne, bySlot bool) (score int) {
	if a.transport != b.transport || !onlyOne && areApart(a, b) {
		return 0
	}
	sameNetwork := a.network.Contains(b.network.Addr())
	// Within one network, the main table sends everything through the first rail, which says nothing about the cabling.
	routed := func(from, to End) bool {
		return !sameNetwork && from.link != "" && from.View.RouteTo(to.network.Addr()) == from.link
	}
	score = 1
	for _, sign := range []bool{
		onlyOne && a.fault == nil && b.fault == nil,
		!onlyOne && a.role == hw.Fabric && b.role == hw.Fabric,
		a.View == b.View && a.Port.String() == b.Port.String() && a.network == b.network,
		a.Port.InfiniBand && subnetOf(a.Port) == subnetOf(b.Port),
		sameNetwork,
		a.role == b.role,
		routed(a, b),
		routed(b, a),
		onlyOne && b.Reached.IsValid() && b.Reached == b.network.Addr(),
		// Like nodes are usually cabled alike.
		bySlot && a.device.PCIAddress != "" && a.device.PCIAddress == b.device.PCIAddress && a.Port.Number == b.Port.Number,
		a.order == b.order,
		a.preferred && b.preferred,
	} {
		score *= 2
		if sign {
			score++
		}
	}
	return score
}

// subnetOf is the prefix that an InfiniBand port's manager has given it. Most subnets keep the default.
func subnetOf(port hw.Port) netip.Prefix {
	if len(port.GIDs) == 0 {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(port.GIDs[0].Address, 64).Masked()
}
