package fabric

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// Topology is the subnet that one port is on. It is empty where that could not be found out.
type Topology struct {
	// Switches and Nodes hold names by GUID. A node with two ports on the subnet is there twice.
	Switches, Nodes map[uint64]string
	// Narrow links have lost lanes, and Slow ones run below the speed of most.
	Narrow, Slow []string
	// NeverManaged means that the sweep was whole, and that no port has an address from a manager.
	NeverManaged bool
}

// Subnet is a swept subnet, with this node's ports on it.
type Subnet struct {
	Topology
	Ports []hw.Port
}

// Subnets groups ports by their subnet, and sweeps each subnet once: a port that a sweep has seen needs none of its own.
func Subnets(ctx context.Context, view *host.View, ports []hw.Port) []Subnet {
	var subnets []Subnet
	for _, port := range ports {
		i := slices.IndexFunc(subnets, func(subnet Subnet) bool {
			_, seen := subnet.Nodes[ParseGUID(port.GUID())]
			return seen
		})
		if i < 0 {
			i, subnets = len(subnets), append(subnets, Subnet{Topology: discover(ctx, view, port)})
		}
		subnets[i].Ports = append(subnets[i].Ports, port)
	}
	return subnets
}

// discover walks the subnet with ibnetdiscover, which needs root but no manager.
func discover(ctx context.Context, view *host.View, port hw.Port) Topology {
	output, sweepErr := view.Query(ctx, "ibnetdiscover", "--ports", "--Ca", port.Device, "--Port", strconv.Itoa(port.Number))
	t := Topology{Switches: map[uint64]string{}, Nodes: map[uint64]string{}}
	m, err := topology.Parse([]byte(output))
	if err != nil {
		return t
	}
	t.NeverManaged = sweepErr == nil && len(m.Links) > 0 && !strings.Contains(output, "ibwarn") && !hasAssignedLID(output)
	for _, node := range m.Nodes {
		if node.Kind == topology.Switch {
			t.Switches[ParseGUID(node.GUID)] = node.Name
		} else {
			t.Nodes[ParseGUID(node.GUID)] = node.Name
		}
	}
	for _, finding := range m.Judge(nil) {
		switch finding.Code {
		case "fabric.link-narrow":
			t.Narrow = append(t.Narrow, finding.Subject+" ("+finding.Link.Rate()+")")
		case "fabric.link-slow":
			t.Slow = append(t.Slow, finding.Subject+" ("+finding.Link.Rate()+")")
		}
	}
	return t
}

var listedLID = lazy.Regexp(`(?m)^(?:CA|SW|RT) +(\d+) `)

// hasAssignedLID reads the output of "ibnetdiscover --ports". Until a port is given a LID, it reports 0 or, on newer cards, 65535.
func hasAssignedLID(listing string) bool {
	return slices.ContainsFunc(listedLID().FindAllStringSubmatch(listing, -1), func(match []string) bool {
		return match[1] != "0" && match[1] != "65535"
	})
}

// ParseGUID reads a GUID with or without its 0x and leading zeros. One that cannot be read is 0.
func ParseGUID(guid string) uint64 {
	value, _ := strconv.ParseUint(strings.TrimPrefix(guid, "0x"), 16, 64)
	return value
}

var ibstatField = lazy.Regexp(`(?m)^\s*(State|Base lid): (\w+)`)

// PortState asks ibstat for a port's state and address, and falls back on what the kernel's files said.
func PortState(ctx context.Context, view *host.View, port hw.Port) (state, lid string) {
	output, _ := view.Query(ctx, "ibstat", port.Device, strconv.Itoa(port.Number))
	fields := map[string]string{"State": port.State, "Base lid": view.Text(port.File("lid"))}
	for _, match := range ibstatField().FindAllStringSubmatch(output, -1) {
		fields[match[1]] = match[2]
	}
	return strings.Replace(strings.ToUpper(fields["State"]), "INITIALIZING", "INIT", 1), fields["Base lid"]
}

// SweptPorts lists the GUIDs of the rails from which doctor sweeps, and of all the ports that those sweeps show.
func SweptPorts(ctx context.Context, s *hw.Survey) (guids []uint64) {
	for _, subnet := range Subnets(ctx, s.View, sweptRails(s)) {
		guids = slices.AppendSeq(guids, maps.Keys(subnet.Nodes))
		for _, port := range subnet.Ports {
			guids = append(guids, ParseGUID(port.GUID()))
		}
	}
	return guids
}

func sweptRails(s *hw.Survey) []hw.Port {
	return slices.DeleteFunc(s.Rails(), func(p hw.Port) bool { return !p.Active() || !CanHostManager(s, p) })
}
