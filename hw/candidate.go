package hw

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
)

// candidate is what the choice of roles needs to know of a port, or of an adapter that has none yet.
type candidate struct {
	name string
	// settled is a role that needs no comparing: the admin's own choice, or that of an internal port.
	settled Assignment

	infiniBand, software bool
	model                model
	board                string
	slot                 string // the same for all functions of one card; empty if it is unknown

	linked  bool
	gbps    float64 // of a linked port
	oneLane bool
	topGbps float64 // of its card

	defaultRoute bool
	underDefault bool // it has the default route, perhaps on one VLAN of several
	ssh          bool // a session arrives on it
	onlyWayIn    bool // and the machine has no default route
	configured   bool
	wasRail      bool
	lostLink     bool // it has had one since the boot
	switchedOff  bool
	noDevice     bool
}

func (c candidate) log() {
	slog.Debug("port", "port", c.name, "settled", c.settled.Role, "infiniband", c.infiniBand, "software", c.software, "linked", c.linked,
		"gbps", c.gbps, "card_gbps", c.topGbps, "default_route", c.defaultRoute, "ssh", c.ssh, "only_way_in", c.onlyWayIn,
		"configured", c.configured, "was_rail", c.wasRail, "lost_link", c.lostLink, "switched_off", c.switchedOff)
}

func (s *Survey) candidates() []candidate {
	var all []candidate
	inner := s.internalPorts()
	sessions := sshSessions(s.View)
	for _, port := range s.Ports() {
		c := candidate{name: port.Name(), settled: cmp.Or(s.corrected(port.Name()), inner[port.Name()])}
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
				name: adapter.Address, settled: cmp.Or(s.corrected(adapter.Address), s.internalAdapter(adapter)),
				noDevice: true, wasRail: slices.Contains(s.roles.recalled, adapter.Address),
				infiniBand: adapter.InfiniBandClass(), model: adapter.model(), slot: slotOf(adapter.Address), topGbps: adapter.topGbps(),
			})
		}
	}
	return all
}

// corrected is the role that the admin has given, if any.
func (s *Survey) corrected(name string) Assignment {
	if role, ok := s.roles.corrected[name]; ok {
		return Assignment{Role: role, Reason: "has the role that you gave it"}
	}
	return Assignment{}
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
		c.underDefault = link.outward != ""
		c.defaultRoute = c.underDefault && (link.Holder().Name == link.outward || c.software)
		c.ssh = sessions.arriveAt(link.Networks)
		c.onlyWayIn = c.ssh && s.interfaces.defaultRoute() == ""
	}
}
