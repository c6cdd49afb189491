package topology

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
)

// neighbours is lldpcli's "json0", in which every part is a list.
type neighbours struct {
	LLDP []struct {
		Interface []struct {
			Name    string
			Chassis []chassis
			Port    []struct{ ID, Descr lldpValues }
		}
	}
}

type chassis struct {
	ID, Name   lldpValues
	Capability []struct {
		Type    string
		Enabled bool
	}
}

// kind takes a neighbour for a switch, unless it says that it forwards nothing.
func (c chassis) kind() Kind {
	for _, capability := range c.Capability {
		if capability.Type == "Station" && capability.Enabled {
			return Adapter
		}
	}
	return Switch
}

type lldpValues []struct{ Type, Value string }

func (v lldpValues) first() string {
	if len(v) == 0 {
		return ""
	}
	return tidy(v[0].Value)
}

func (m *Map) addNeighbours(ctx context.Context, view *host.View, s *hw.Survey, ports []hw.Port) (unread []string) {
	if len(ports) == 0 {
		return nil
	}
	output, err := view.Query(ctx, "lldpcli", "-f", "json0", "show", "neighbors")
	var heard neighbours
	if err != nil || json.Unmarshal([]byte(output), &heard) != nil {
		return []string{"An Ethernet port's neighbour shows only where lldpd runs, and only to root."}
	}
	var silent []string
	for _, port := range ports {
		before := len(m.Links)
		link, _ := s.LinkOf(port)
		for _, all := range heard.LLDP {
			for _, n := range all.Interface {
				if n.Name != link.Name && !slices.Contains(s.Interface(link.Name).Below, n.Name) || len(n.Chassis) == 0 || len(n.Port) == 0 {
					continue
				}
				far := Node{GUID: n.Chassis[0].ID.first(), Name: n.Chassis[0].Name.first(), Kind: n.Chassis[0].kind()}
				near := Node{GUID: s.Hostname() + "/" + port.Name(), Name: s.Hostname() + " " + port.Device, Kind: Adapter}
				socket := n.Port[0].ID.first()
				if len(n.Port[0].ID) > 0 && n.Port[0].ID[0].Type == "mac" {
					socket = cmp.Or(n.Port[0].Descr.first(), socket)
				}
				m.Merge(&Map{Nodes: []Node{far, near},
					Links: []Link{{A: End{GUID: far.GUID, PortName: socket}, B: End{GUID: near.GUID, PortName: n.Name}, Gbps: s.Gbps(port)}}})
			}
		}
		if len(m.Links) == before {
			silent = append(silent, port.Name())
		}
	}
	if len(silent) > 0 {
		return []string{"lldpd has heard no neighbour on " + strings.Join(silent, ", ") +
			". The switch, or the card's own agent, may hold LLDP back."}
	}
	return nil
}

// joinNeighbours finds the cables that lead straight to another node of the map. Each of the two has told of such a cable,
// and knows its far end only by the host's name and the interface.
func (m *Map) joinNeighbours() {
	type socket struct{ host, name string }
	socketOf := func(host string, end *End) socket {
		short, _, _ := strings.Cut(host, ".")
		return socket{short, end.PortName}
	}
	var heard []*End
	own := map[socket]string{}
	for i := range m.Links {
		for _, end := range []*End{&m.Links[i].A, &m.Links[i].B} {
			if host, _, isOwn := strings.Cut(end.GUID, "/"); isOwn {
				own[socketOf(host, end)] = end.GUID
			} else if end.PortName != "" {
				heard = append(heard, end)
			}
		}
	}
	replaced, kept := map[string]bool{}, map[string]bool{}
	for _, end := range heard {
		if guid, isKnown := own[socketOf(end.Name, end)]; isKnown {
			replaced[end.GUID] = true
			end.GUID = guid
		} else {
			kept[end.GUID] = true
		}
	}
	m.Nodes = slices.DeleteFunc(m.Nodes, func(node Node) bool { return replaced[node.GUID] && !kept[node.GUID] })
}
