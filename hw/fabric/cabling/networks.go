package cabling

import (
	"slices"

	"rdma-setup/hw"
)

// Map is what has been found out about a cluster's cables.
type Map struct {
	Nodes []Node
	// leader points from each port towards the one that stands for its network.
	leader map[End]End
	// swept holds the GUIDs that a sweep has seen.
	swept map[uint64]bool
}

// NewMap starts with no cable known.
func NewMap(nodes []Node) *Map {
	return &Map{Nodes: nodes, leader: map[End]End{}, swept: map[uint64]bool{}}
}

// Port looks an end up.
func (m *Map) Port(end End) Port { return m.Nodes[end.Node].Ports[end.Port] }

func (m *Map) ends() (all []End) {
	for n, node := range m.Nodes {
		for p := range node.Ports {
			all = append(all, End{n, p})
		}
	}
	return all
}

func (m *Map) root(end End) End {
	above, joined := m.leader[end]
	if !joined {
		return end
	}
	m.leader[end] = m.root(above)
	return m.leader[end]
}

func (m *Map) join(a, b End) {
	a, b = m.root(a), m.root(b)
	if a != b {
		m.leader[b] = a
	}
}

// AddHeard takes in one node's report of its Ethernet ports.
func (m *Map) AddHeard(node int, heard Heard) {
	for port, callers := range heard {
		for _, caller := range callers {
			m.join(caller, End{node, port})
		}
	}
}

// AddSubnets takes in what sweeps have seen.
func (m *Map) AddSubnets(subnets [][]uint64) {
	byGUID := map[uint64]End{}
	for _, end := range m.ends() {
		byGUID[m.Port(end).GUID] = end
	}
	for _, guids := range subnets {
		var members []End
		for _, guid := range guids {
			m.swept[guid] = true
			if end, ours := byGUID[guid]; ours {
				members = append(members, end)
				m.join(members[0], end)
			}
		}
	}
}

// Unswept lists the GUIDs of a node's InfiniBand ports that have a link, and that no sweep has seen.
func (m *Map) Unswept(node int) (guids []uint64) {
	for _, port := range m.Nodes[node].Ports {
		if port.InfiniBand() && port.Linked && !m.swept[port.GUID] {
			guids = append(guids, port.GUID)
		}
	}
	return guids
}

// Network is a set of ports that reach each other.
type Network struct {
	// Ends are in the order of the nodes, and of their ports.
	Ends []End
	// Unproved means that the ports were not seen to reach each other. They only have the same place in their nodes.
	Unproved bool
	// LeftAlone says why the network is not to be part of the fabric, or is "".
	LeftAlone string
}

// NodeCount is how many nodes have a port on the network.
func (n Network) NodeCount() int {
	return len(slices.CompactFunc(slices.Clone(n.Ends), func(a, b End) bool { return a.Node == b.Node }))
}

func (m *Map) has(n Network, is func(Port) bool) bool {
	return slices.ContainsFunc(n.Ends, func(end End) bool { return is(m.Port(end)) })
}

// Networks sorts the ports into networks, and decides which of those are the fabric.
// The ports that reach no other node follow, gathered by their names, so that the admin can still choose them.
func (m *Map) Networks() []Network {
	var networks []Network
	var lone []End
	for _, ends := range gather(m.ends(), m.root) {
		if network := (Network{Ends: ends}); network.NodeCount() > 1 {
			networks = append(networks, network)
		} else {
			lone = append(lone, ends...)
		}
	}
	m.chooseFabric(networks)
	slices.SortFunc(lone, End.compare)
	type place struct{ name, reason string }
	placeOf := func(end End) place { return place{m.Port(end).Name(), m.whyLone(m.Port(end))} }
	for _, ends := range gather(lone, placeOf) {
		networks = append(networks, Network{Ends: ends, Unproved: true, LeftAlone: placeOf(ends[0]).reason})
	}
	return networks
}

// gather groups ends by a key, in the order in which the keys come up.
func gather[K comparable](ends []End, keyOf func(End) K) (groups [][]End) {
	index := map[K]int{}
	for _, end := range ends {
		key := keyOf(end)
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], end)
	}
	return groups
}

// The reasons for leaving a network alone.
const (
	carriesSSH    = "carries ssh or the way out"
	siteAddresses = "has the site's addresses"
	notTheFabric  = "is not of the fabric's ports"
	noLink        = "has no link"
	reachesNobody = "reaches nobody"
	switchedOff   = "is switched off"
)

// whyLone is "" for a rail whose silence says nothing against its cable: InfiniBand that could not be swept,
// as without its tools, and an adapter that the site has addressed, which may be behind a router.
func (m *Map) whyLone(port Port) string {
	switch {
	case port.Off:
		return switchedOff
	case !port.Linked:
		return noLink
	case port.InfiniBand() && !m.swept[port.GUID] && port.Role == hw.Fabric:
		return ""
	case port.hasSiteAddress() && port.Device != "" && port.Role == hw.Fabric && !port.Software:
		return ""
	case port.CarriesAdmin:
		return carriesSSH
	case port.hasSiteAddress():
		return siteAddresses
	}
	return reachesNobody
}

// chooseFabric leaves a network that is in other use alone, as long as there is another.
func (m *Map) chooseFabric(networks []Network) {
	for i, n := range networks {
		switch {
		case m.has(n, func(p Port) bool { return p.CarriesAdmin && !p.OwnAddress }):
			networks[i].LeftAlone = carriesSSH
		case !m.has(n, func(p Port) bool { return p.Role == hw.Fabric }):
			networks[i].LeftAlone = notTheFabric
		// An adapter is a rail whoever has addressed it, and so is a software device that is there already.
		case m.has(n, Port.hasSiteAddress) && !m.has(n, func(p Port) bool { return p.Device != "" }):
			networks[i].LeftAlone = siteAddresses
		}
	}
	for _, reason := range []string{siteAddresses, carriesSSH} {
		if slices.ContainsFunc(networks, func(n Network) bool { return n.LeftAlone == "" }) {
			return
		}
		for i, n := range networks {
			// The management ports never stand in for a fabric whose cables are missing.
			if n.LeftAlone == reason && m.has(n, func(p Port) bool { return p.Role == hw.Fabric }) {
				networks[i].LeftAlone = ""
			}
		}
	}
}

// MayBeWaiting reports whether a port that is of no other use has a link, and has reached nobody.
// A switch with spanning tree holds a port back for half a minute after its link has come up.
func (m *Map) MayBeWaiting(networks []Network) bool {
	return slices.ContainsFunc(networks, func(n Network) bool { return n.LeftAlone == reachesNobody && !m.Port(n.Ends[0]).InfiniBand() })
}

// IsSuspect reports whether ports that reach no other node look as if they were meant to.
func (m *Map) IsSuspect(n Network) bool {
	isRail := func(p Port) bool { return p.Device != "" && p.Role == hw.Fabric }
	return n.LeftAlone == reachesNobody || n.LeftAlone == noLink && m.has(n, isRail)
}

// Unconnected lists the nodes that answer, and are on none of the fabric's networks.
func (m *Map) Unconnected(networks []Network) (names []string) {
	connected := map[int]bool{}
	for _, n := range networks {
		for _, end := range n.Ends {
			connected[end.Node] = connected[end.Node] || n.LeftAlone == ""
		}
	}
	for i, node := range m.Nodes {
		if len(node.Ports) > 0 && !connected[i] {
			names = append(names, node.Name)
		}
	}
	return names
}
