package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"rdma-setup/hw"
	"rdma-setup/internal/text"
)

// PortStatus is all that is shown of one port.
type PortStatus struct {
	Device    string  `json:"device"`
	Port      int     `json:"port"`
	Interface string  `json:"interface"`
	Role      hw.Role `json:"role"`
	Reason    string  `json:"reason"`
	// Purpose is what an internal port is there for.
	Purpose hw.Purpose `json:"purpose,omitempty"`
	GPUs    []string   `json:"gpus"`

	Card       string       `json:"card"`
	PCIAddress string       `json:"pci_address"`
	NUMANode   *int         `json:"numa_node"`
	Transport  hw.Transport `json:"transport"`
	State      string       `json:"state"`
	Linked     bool         `json:"linked"`
	// Gbps is the link's nominal speed. It is 0 without a link, and for a software device.
	Gbps     float64 `json:"rate_gbps"`
	Address  string  `json:"address"`
	Firmware string  `json:"firmware"`
	BoardID  string  `json:"board_id"`
}

// Overview lists every port, in the order of their cards.
func Overview(s *hw.Survey) []PortStatus {
	all := []PortStatus{}
	nearest := map[string][]string{}
	for _, pair := range s.GPUPairs() {
		if pair.Distance != hw.UnknownDistance || len(s.Rails()) == 1 {
			nearest[pair.Port.Name()] = append(nearest[pair.Port.Name()], pair.GPU)
		}
	}
	for _, port := range s.Ports() {
		device, placement := s.DeviceNamed(port.Device), s.Assignment(port)
		status := PortStatus{
			Device: port.Device, Port: port.Number, Role: placement.Role, Reason: placement.Reason, Purpose: placement.Purpose,
			GPUs: append([]string{}, nearest[port.Name()]...), Card: device.Card(), PCIAddress: device.PCIAddress,
			Transport: device.Transport(port), State: port.State, Linked: port.Linked() || port.Active(), Gbps: s.Gbps(port),
			Firmware: s.Text(device.File("fw_ver")), BoardID: s.Text(device.File("board_id")),
		}
		if device.OmniPath() {
			status.Transport = hw.OmniPath
		}
		if node := s.NUMANode(device); node >= 0 {
			status.NUMANode = &node
		}
		if link, ok := s.LinkOf(port); ok {
			status.Interface = link.Holder().Name
			if address := link.Holder().Address(); address.IsValid() {
				status.Address = address.String()
			}
		}
		all = append(all, status)
	}
	return all
}

// Name is what the port is called in tables and answers.
func (p PortStatus) Name() string { return hw.Port{Device: p.Device, Number: p.Port}.Name() }

// Rate is the link's speed in a few characters, or "".
func (p PortStatus) Rate() string {
	if p.Gbps == 0 {
		return ""
	}
	return fmt.Sprintf("%gG", p.Gbps)
}

// NUMA is the port's NUMA node, or "".
func (p PortStatus) NUMA() string {
	if p.NUMANode == nil {
		return ""
	}
	return strconv.Itoa(*p.NUMANode)
}

// PortGroup is a port, or many internal ones with the same purpose.
type PortGroup struct {
	PortStatus // of the first
	Count      int
}

// Fold keeps each port that leads out of the node, and adds one group for each kind of internal port.
func Fold(ports []PortStatus) []PortGroup {
	var groups, inner []PortGroup
	for _, port := range ports {
		if port.Purpose == "" {
			groups = append(groups, PortGroup{port, 1})
		} else if i := slices.IndexFunc(inner, func(g PortGroup) bool { return g.Purpose == port.Purpose }); i >= 0 {
			inner[i].Count++
		} else {
			inner = append(inner, PortGroup{port, 1})
		}
	}
	for i, group := range inner {
		if group.Count > 1 {
			inner[i].PortStatus = PortStatus{Device: group.Device, Port: group.Port, Role: group.Role, Reason: group.Reason, Purpose: group.Purpose}
		}
	}
	return append(groups, inner...)
}

// Label is the port's name, or says how many the group has.
func (g PortGroup) Label() string {
	if g.Count == 1 {
		return g.Name()
	}
	return g.Name() + "…"
}

// What is the card, or what the group's ports are.
func (g PortGroup) What() string {
	if g.Count == 1 {
		return cmp.Or(g.Card, string(g.Purpose))
	}
	return text.Count(g.Count, string(g.Purpose))
}

// Why is a sentence that gives the reason for the role.
func (g PortGroup) Why() string {
	if g.Count > 1 {
		return fmt.Sprintf("%s, the first of %d, %s.", g.Name(), g.Count, g.Reason)
	}
	return g.Name() + " " + g.Reason + "."
}

// RailCount is how many rails some ports include, and how many of those are active.
type RailCount struct{ All, Active int }

// Add counts the rails among the ports in.
func (c *RailCount) Add(ports ...PortStatus) {
	for _, port := range ports {
		if port.Role == hw.Fabric {
			c.All++
		}
		if port.Role == hw.Fabric && port.State == "ACTIVE" {
			c.Active++
		}
	}
}
