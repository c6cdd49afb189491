package hw

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Role is what a port is for.
type Role string

// The roles.
const (
	// Fabric ports are the node's rails: the fastest like ports that lead out of it. One that is down is a fault.
	Fabric Role = "fabric"
	// Management carries the default route or ssh. It is never measured, addressed or switched unless it is named.
	Management Role = "management"
	// Secondary works, and is slower than the fabric. It serves storage, as a rule.
	Secondary Role = "secondary"
	// Internal does not lead out of the node by itself.
	Internal Role = "internal"
	// Spare was never cabled, as far as can be told.
	Spare Role = "spare"
)

// Roles lists them all.
func Roles() []Role { return []Role{Fabric, Management, Secondary, Internal, Spare} }

// Purpose is what an internal port is there for.
type Purpose string

// The purposes. Each is a noun that can be counted.
const (
	NVSwitchPort    Purpose = "NVSwitch port"
	Representor     Purpose = "representor"
	VirtualFunction Purpose = "virtual function"
	BondMember      Purpose = "bond member"
	Plane           Purpose = "plane"
)

// Assignment is a port's role, with the reason for it.
type Assignment struct {
	Role Role
	// Reason completes a sentence that starts with the port, such as "carries the default route".
	Reason string
	// Purpose is set for an internal port.
	Purpose Purpose
	// Doubtful means that another role would be as likely, so the admin should be asked.
	Doubtful bool
}

// Name is what the port is called in answers and tables: its device, with its number if that is not the first.
func (p Port) Name() string {
	if p.Number <= 1 {
		return p.Device
	}
	return p.Device + "/" + strconv.Itoa(p.Number)
}

// Socket names a port by where it is, which outlasts its name: devices are numbered anew when a card is added or gone.
// It is the PCI address, or the interface under a software device.
func (s *Survey) Socket(port Port) string {
	device := s.DeviceNamed(port.Device)
	if first := s.deviceAt[device.PCIAddress]; device.PCIAddress != "" && first.Name != device.Name {
		return port.Name()
	}
	port.Device = cmp.Or(device.PCIAddress, device.Parent, port.Device)
	return port.Name()
}

// Alike reports whether two ports speak the same, on the same model of card.
func (s *Survey) Alike(a, b Port) bool {
	one, other := s.DeviceNamed(a.Device), s.DeviceNamed(b.Device)
	return one.Transport(a) == other.Transport(b) && one.model == other.model && (one.Parent == "") == (other.Parent == "")
}

// Correct gives a role to the ports that go by a name, as PortsOnceNamed finds them. It reports whether there are any.
func (s *Survey) Correct(name string, role Role) bool {
	ports := s.PortsOnceNamed(name)
	for _, port := range ports {
		s.roles.corrected[port.Name()] = role
	}
	s.roles.placed = nil
	// An adapter keeps its role while its driver is not loaded.
	if len(ports) == 0 && slices.ContainsFunc(s.Adapters, func(a Adapter) bool { return a.Address == name }) {
		s.roles.corrected[name] = role
		return true
	}
	return len(ports) > 0
}

// IsCorrected reports whether the admin has given a port its role.
func (s *Survey) IsCorrected(port Port) bool { return s.corrected(port.Name()).Role != "" }

// RecallRails names the sockets that were the fabric at the last set-up. They still are when they are down or slow.
func (s *Survey) RecallRails(sockets []string) { s.roles.recalled, s.roles.placed = sockets, nil }

// PortsNamed finds a port by its name or its socket, or else the ports under an interface.
func (s *Survey) PortsNamed(name string) []Port {
	var ports []Port
	for _, port := range s.Ports() {
		if short := strings.TrimSuffix(name, "/1"); port.Name() == short || s.Socket(port) == short {
			return []Port{port}
		}
		if link, ok := s.LinkOf(port); ok && link.Carries(name) {
			ports = append(ports, port)
		}
	}
	return ports
}

// Assignment says what a port is for, and why.
func (s *Survey) Assignment(port Port) Assignment { return s.placements()[port.Name()] }

// Role says what a port is for.
func (s *Survey) Role(port Port) Role { return s.Assignment(port).Role }

// AdapterAssignment says what an adapter that has no RDMA device would be for.
func (s *Survey) AdapterAssignment(adapter Adapter) Assignment {
	return s.placements()[adapter.Address]
}

// InFabric reports whether an adapter has one of the fabric's ports, or would have with its driver.
func (s *Survey) InFabric(adapter Adapter) bool {
	device, _ := s.DeviceOf(adapter)
	return s.AdapterAssignment(adapter).Role == Fabric || slices.ContainsFunc(device.Ports, func(p Port) bool { return s.Role(p) == Fabric })
}

// PortsOf lists the ports that have one of the roles, in the order of their cards.
func (s *Survey) PortsOf(roles ...Role) []Port {
	return slices.DeleteFunc(s.Ports(), func(port Port) bool { return !slices.Contains(roles, s.Role(port)) })
}

// Rails lists the fabric's ports, in the order of their cards.
func (s *Survey) Rails() []Port { return s.PortsOf(Fabric) }

// RailLinks lists the interfaces of the fabric's ports. Ports that share one count once.
func (s *Survey) RailLinks() []Link {
	var links []Link
	for _, port := range s.Rails() {
		link, ok := s.LinkOf(port)
		if ok && !slices.ContainsFunc(links, func(other Link) bool { return other.Base().Name == link.Base().Name }) {
			links = append(links, link)
		}
	}
	return links
}

// FabricWorks reports whether any of the fabric's ports is active.
func (s *Survey) FabricWorks() bool { return slices.ContainsFunc(s.Rails(), Port.Active) }

// roleBook holds what is known beyond the machine's files, and the roles that follow. Copies of a survey share it.
type roleBook struct {
	corrected map[string]Role
	recalled  []string
	// socketOfName holds the names that ports had at the last set-up.
	socketOfName map[string]string
	// placed is by the port's name, or by the address of an adapter without a device. It is nil until it is needed.
	placed map[string]Assignment
}

func (s *Survey) placements() map[string]Assignment {
	if s.roles == nil {
		return nil
	}
	if s.roles.placed == nil {
		s.roles.placed = elect(s.candidates())
	}
	return s.roles.placed
}

// byCard orders devices as their cards sit on the bus, which like nodes have in common even where names differ.
// A function's own device comes before one that manages its planes, which has a port for each and is usually called smiN.
func byCard(a, b Device) int {
	planes := func(d Device) int {
		if strings.HasPrefix(d.Name, "smi") {
			return math.MaxInt
		}
		return len(d.Ports)
	}
	return cmp.Or(cmp.Compare(a.PCIAddress, b.PCIAddress), NumbersInOrder(a.Parent, b.Parent), cmp.Compare(planes(a), planes(b)),
		NumbersInOrder(a.Name, b.Name))
}

// NumbersInOrder puts mlx5_2 before mlx5_10.
func NumbersInOrder(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
