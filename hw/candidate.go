package hw

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// candidate is what the choice of roles needs to know of a port, or of an adapter that has none yet.
type candidate struct {
	name string
	// settled is a role that needs no comparing: the admin's own choice, or that of an internal port.
	settled Placement

	infiniBand, software bool
	model                model
	board                string
	slot                 string // the same for all functions of one card; empty if it is unknown

	linked  bool
	gbps    float64 // of a linked port
	oneLane bool
	topGbps float64 // of its card

	defaultRoute bool
	ssh          bool // a session arrives on it
	onlyWayIn    bool // and the machine has no default route
	configured   bool
	wasRail      bool
	lostLink     bool // it has had one since the boot
	switchedOff  bool
	noDevice     bool
}

func (s *Survey) candidates() []candidate {
	var all []candidate
	inner := s.internalPorts()
	sessions := sshAddresses(s.View)
	for _, port := range s.Ports() {
		c := candidate{name: port.Name(), settled: inner[port.Name()]}
		if role, ok := s.roles.corrected[c.name]; ok {
			c.settled = Placement{Role: role, Reason: "has the role that you gave it"}
		}
		if c.settled.Role != Internal {
			s.describePort(&c, port, sessions)
		}
		all = append(all, c)
	}
	// In a partial copy of a machine, a device that does not say where it is could be any adapter's.
	isUnplaced := func(d Device) bool { return d.Parent == "" && d.PCIAddress == "" }
	if slices.ContainsFunc(s.Devices, isUnplaced) {
		return all
	}
	for _, adapter := range s.Adapters {
		if _, has := s.DeviceOf(adapter); !has {
			all = append(all, candidate{
				name: adapter.Address, settled: s.internalAdapter(adapter), noDevice: true,
				infiniBand: adapter.InfiniBandClass(), model: adapter.model(), slot: slotOf(adapter.Address), topGbps: adapter.topGbps(),
			})
		}
	}
	return all
}

func (s *Survey) describePort(c *candidate, port Port, sessions sessions) {
	device := s.DeviceNamed(port.Device)
	c.infiniBand, c.software = port.InfiniBand, device.Parent != ""
	c.linked = port.Linked() || port.Active()
	c.wasRail = slices.Contains(s.roles.recalled, s.Socket(port))
	if c.software {
		c.configured = true // somebody has made it
	} else {
		c.model, c.board, c.slot = device.model, s.Text(device.File("board_id")), slotOf(device.PCIAddress)
		c.topGbps = cmp.Or(c.model.topGbps(), s.AdapterOf(device.Name).topGbps())
		c.gbps, c.oneLane = s.Gbps(port), port.InfiniBand && strings.Contains(port.Rate, "(1X")
		c.lostLink = !c.linked && s.Int(port.File("counters/link_downed")) > 0
	}
	if link, ok := s.LinkOf(port); ok {
		_, bonded := link.Bond()
		c.configured = c.configured || len(link.Networks) > 0 || bonded
		c.switchedOff = !link.Up && !port.InfiniBand
		c.defaultRoute = link.outward != "" && (link.Holder().Name == link.outward || c.software)
		c.ssh = sessions.arriveAt(link.Networks)
		c.onlyWayIn = c.ssh && s.interfaces.defaultRoute() == ""
	}
}

// Gbps is the speed of a port's link. It is 0 without a link, and for a software device.
func (s *Survey) Gbps(port Port) float64 {
	if !port.Linked() && !port.Active() || s.DeviceNamed(port.Device).Parent != "" {
		return 0
	}
	// On Ethernet the port's own rate is only the nearest InfiniBand one.
	if link, ok := s.LinkOf(port); ok && !port.InfiniBand {
		name := link.Name
		// A bond adds up its members, but a device that has not bonded them itself uses only its own.
		isOtherMember := func(other Link) bool { return other.Name == name && other.Port.Name() != port.Name() }
		if link.stack[0].Kind == Bond && slices.ContainsFunc(s.Links, isOtherMember) {
			name = link.Device.ownInterface(s.View, port)
		}
		if megabits := s.Int(netClass + name + "/speed"); megabits > 0 {
			return float64(megabits) / 1000
		}
	}
	return RateGbps(port.Rate)
}

// RateGbps reads the number from a rate such as "400 Gb/sec (4X NDR)". It is 0 if there is none.
func RateGbps(rate string) float64 {
	number, _, _ := strings.Cut(rate, " ")
	gbps, _ := strconv.ParseFloat(number, 64)
	return gbps
}
