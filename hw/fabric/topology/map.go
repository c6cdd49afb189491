// Package topology holds the cable map of a fabric: reading it, judging it, and comparing it with an earlier one.
package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/internal/lazy"
)

// Version is that of a saved map's format.
const Version = 1

// Kind is what a node of the fabric is.
type Kind string

// The kinds.
const (
	Switch  Kind = "switch"
	Adapter Kind = "adapter"
	Router  Kind = "router"
)

// Map is a fabric's nodes and cables.
type Map struct {
	Version int `json:"version"`
	// Time is when the fabric was read. It is zero for a map from ibnetdiscover's output.
	Time  time.Time `json:"time,omitzero"`
	Nodes []Node    `json:"nodes"`
	Links []Link    `json:"links"`
	// Counted means that the ports' error counters were read.
	Counted bool `json:"counted"`
	// Unanswered has the routes at which the sweep got no answer, and Twins the GUIDs that it met twice.
	Unanswered []string `json:"unanswered,omitempty"`
	Twins      []string `json:"twins,omitempty"`

	nodeAt map[string]int
}

// Node is a switch or an adapter.
type Node struct {
	// GUID is an Ethernet switch's chassis ID, or else 0x and 16 digits.
	GUID string `json:"guid"`
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Model is the device ID, where the map tells it.
	Model string `json:"model,omitempty"`
}

// End is where a cable is plugged in.
type End struct {
	GUID string `json:"guid"`
	Name string `json:"name"`
	Port int    `json:"port"`
	// PortGUID is an adapter's port's own. PortName is an Ethernet port's, which has no number.
	PortGUID string `json:"port_guid,omitempty"`
	PortName string `json:"port_name,omitempty"`
	// LID is the port's address, or its switch's. Subnet tells the subnets of one map apart, since each has its own LIDs.
	LID    int `json:"lid,omitempty"`
	Subnet int `json:"subnet,omitempty"`
	// Bytes is what the port has received, where that was read.
	Bytes *int64 `json:"bytes,omitempty"`
	// Errors holds the counters of damaged packets and lost links that are not zero.
	Errors map[string]int64 `json:"errors,omitempty"`
}

// Link is a cable. Its first end is the switch, or of two switches the one nearer to the hosts.
type Link struct {
	A End `json:"a"`
	B End `json:"b"`
	// Width is in lanes, and Speed names a lane's generation, such as HDR. Ethernet has only Gbps.
	Width int     `json:"width"`
	Speed string  `json:"speed"`
	Gbps  float64 `json:"gbps"`
	// State, such as Active, and CouldBe, a higher rate that both ends support, are known only of a live fabric.
	State   string `json:"state,omitempty"`
	CouldBe string `json:"could_be,omitempty"`
}

var (
	speeds   = []string{"SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"}
	laneGbps = []float64{2.5, 5, 10, 10, 14, 25, 50, 100, 200}
)

func newLink(a, b End, width, speed string) Link {
	link := Link{A: a, B: b, Speed: strings.ToUpper(speed)}
	link.Width, _ = strconv.Atoi(width)
	if i := slices.Index(speeds, link.Speed); i >= 0 {
		link.Gbps = float64(link.Width) * laneGbps[i]
	}
	return link
}

// Socket is the end's port, as people name it.
func (e End) Socket() string { return cmp.Or(e.PortName, strconv.Itoa(e.Port)) }

func (e End) String() string { return e.Name + " port " + e.Socket() }

// key is the same for one socket in both of ibnetdiscover's forms, of which the short one knows an adapter only by its port's GUID.
func (e End) key() string { return cmp.Or(e.PortGUID, e.GUID+"/"+e.Socket()) }

func (l Link) key() string { return min(l.A.key(), l.B.key()) + " " + max(l.A.key(), l.B.key()) }

func (l Link) String() string { return l.A.String() + " to " + l.B.String() }

// Rate is the link's width and speed, such as "4x HDR".
func (l Link) Rate() string {
	switch {
	case l.Width > 0:
		return strings.TrimSpace(fmt.Sprintf("%dx %s", l.Width, l.Speed))
	case l.Gbps > 0:
		return fmt.Sprintf("%g Gb/s", l.Gbps)
	}
	return ""
}

// From gives the link with a node's own end first.
func (l Link) From(guid string) Link {
	if l.A.GUID != guid {
		l.A, l.B = l.B, l.A
	}
	return l
}

// Node finds a node by its GUID.
func (m *Map) Node(guid string) Node {
	if i, ok := m.nodeAt[guid]; ok {
		return m.Nodes[i]
	}
	return Node{}
}

// Merge adds another subnet's map.
func (m *Map) Merge(other *Map) {
	m.MergeAll([]*Map{other})
}

// MergeAll adds the maps of several subnets, or of several nodes' neighbours.
func (m *Map) MergeAll(others []*Map) {
	subnets := 0
	for _, link := range m.Links {
		subnets = max(subnets, link.A.Subnet+1)
	}
	for _, other := range others {
		first := subnets
		for _, link := range other.Links {
			link.A.Subnet, link.B.Subnet = link.A.Subnet+first, link.B.Subnet+first
			m.Links, subnets = append(m.Links, link), max(subnets, link.A.Subnet+1)
		}
		m.Nodes = append(m.Nodes, other.Nodes...)
		m.Unanswered = append(m.Unanswered, other.Unanswered...)
		m.Twins = append(m.Twins, other.Twins...)
	}
	m.joinNeighbours()
	m.settle()
}

// settle keeps each node and each cable once, gives every end its node's name, and puts all in order.
func (m *Map) settle() {
	nodes, at := []Node{}, map[string]int{}
	for _, node := range m.Nodes {
		if i, seen := at[node.GUID]; seen {
			nodes[i].Model, nodes[i].Name = cmp.Or(nodes[i].Model, node.Model), cmp.Or(nodes[i].Name, node.Name)
		} else {
			at[node.GUID], nodes = len(nodes), append(nodes, node)
		}
	}
	for i := range nodes {
		nodes[i].Name = cmp.Or(nodes[i].Name, nodes[i].GUID)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(byName(a.Name, b.Name), cmp.Compare(a.GUID, b.GUID)) })
	m.Version, m.Nodes, m.nodeAt = Version, nodes, at
	for i, node := range nodes {
		at[node.GUID] = i
	}
	links, seen := []Link{}, map[string]bool{}
	for _, link := range m.Links {
		if key := link.key(); !seen[key] {
			link.A.Name, link.B.Name = m.label(link.A), m.label(link.B)
			seen[key], links = true, append(links, link)
		}
	}
	m.Twins = slices.Compact(slices.Sorted(slices.Values(m.Twins)))
	m.Links = links
	m.orient()
}

// label tells apart the switches that nobody has named, which all have their maker's name.
func (m *Map) label(end End) string {
	i, known := m.nodeAt[end.GUID]
	if !known {
		return cmp.Or(end.Name, end.GUID)
	}
	name := m.Nodes[i].Name
	if i > 0 && m.Nodes[i-1].Name == name || i+1 < len(m.Nodes) && m.Nodes[i+1].Name == name {
		return name + " (" + end.GUID + ")"
	}
	return name
}

func (m *Map) orient() {
	levels := m.Levels()
	rank := func(end End) int {
		if m.Node(end.GUID).Kind != Switch {
			return len(m.Nodes)*(len(m.Nodes)+2) + m.nodeAt[end.GUID]
		}
		return len(m.Nodes)*levels[end.GUID] + m.nodeAt[end.GUID]
	}
	for i, link := range m.Links {
		if cmp.Or(rank(link.A)-rank(link.B), link.A.Port-link.B.Port) > 0 {
			m.Links[i].A, m.Links[i].B = link.B, link.A
		}
	}
	slices.SortFunc(m.Links, func(a, b Link) int {
		return cmp.Or(m.nodeAt[a.A.GUID]-m.nodeAt[b.A.GUID], a.A.Port-b.A.Port, cmp.Compare(a.key(), b.key()))
	})
}

// byName puts leaf2 before leaf10.
func byName(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), cmp.Compare(a, b))
}

var (
	hostAndDevice = lazy.Regexp(`^([A-Za-z0-9][\w.-]*)(?: +([\w.-]+))?$`)
	makersName    = lazy.Regexp(`^(MT\d+|0x[0-9a-f]{16}|localhost)\b`)
)

// Host reads an adapter's name as rdma-ndd sets it: the host's name, and then the device's. Both are "" for any other.
func (n Node) Host() (host, device string) {
	match := hostAndDevice().FindStringSubmatch(n.Name)
	if n.Kind != Adapter || match == nil || makersName().MatchString(n.Name) {
		return "", ""
	}
	host, _, _ = strings.Cut(match[1], ".")
	return host, match[2]
}

var managedName = lazy.Regexp(`^MF0;([^:]+):[^/]*(/[LS]\d+)?`)

// ShortName drops the model from the name of a managed switch, which calls itself "MF0;NAME:MODEL/U1".
func (n Node) ShortName() string {
	if match := managedName().FindStringSubmatch(n.Name); match != nil {
		return match[1] + match[2]
	}
	return n.Name
}

// IsBuiltIn is true of the adapter inside a switch that does its collective operations. It has no cable.
func (n Node) IsBuiltIn() bool { return strings.Contains(n.Name, "Aggregation Node") }

func spellGUID(digits string) string {
	value, _ := strconv.ParseUint(digits, 16, 64)
	return fmt.Sprintf("0x%016x", value)
}
