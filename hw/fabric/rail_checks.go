package fabric

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// Rail is one of the fabric's ports, as it was at the last set-up.
type Rail struct {
	Name string `json:"name"`
	// Socket outlasts the name: devices are numbered anew when a card is gone.
	Socket string  `json:"socket"`
	Gbps   float64 `json:"gbps,omitempty"`
}

// Expectation is what a node's fabric should have. A zero field expects nothing.
type Expectation struct {
	Rails int
	Gbps  float64
}

var expectationText = lazy.Regexp(`(?i)^([1-9]\d{0,2})(?: ?[x×] ?([1-9]\d{0,3}(?:\.\d)?) ?(?:g|gb|gb/s|gbps)?)?$`)

// ParseExpectation reads a count of rails and their speed, such as "8x400", or the count alone.
func ParseExpectation(value string) (Expectation, error) {
	match := expectationText().FindStringSubmatch(strings.TrimSpace(value))
	if match == nil {
		return Expectation{}, fmt.Errorf("%q is not a number of rails and their speed in Gb/s, such as 8x400", value)
	}
	rails, _ := strconv.Atoi(match[1])
	gbps, _ := strconv.ParseFloat(match[2], 64)
	return Expectation{rails, gbps}, nil
}

// Yardsticks are what a node's rails are compared with, besides each other.
type Yardsticks struct {
	LastSetUp []Rail
	Expected  Expectation
}

const ifMeant = "If that is meant, run rdma-setup again to take note of it."

// RailChecks look for rails that are gone or slow. The yardsticks are read only when a check is made.
func RailChecks(s *hw.Survey, yardsticks func() Yardsticks) []check.Check {
	return []check.Check{{
		Code: "network.rail-missing", Severity: check.Fail,
		Why:  "A job that counts on every rail hangs, or runs at the pace of the rail that must carry double.",
		Look: func(_ context.Context, found *check.Collector) { findMissingRails(found, s, yardsticks()) },
	}, {
		Code: "network.rate-low", Severity: check.Warn,
		Why: "A link falls back to fewer lanes or a lower speed when its cable is bad, or of an older kind. " +
			"One slow rail holds back every job that uses them all.",
		Look: func(_ context.Context, found *check.Collector) {
			measures := yardsticks()
			for _, port := range s.PortsOf(hw.Fabric, hw.Secondary) {
				findLowRate(found, s, port, measures)
			}
		},
	}}
}

func findMissingRails(found *check.Collector, s *hw.Survey, measures Yardsticks) {
	const fix = "See whether lspci lists the card, and read dmesg. "
	gone := slices.DeleteFunc(slices.Clone(measures.LastSetUp), func(rail Rail) bool {
		return len(s.PortsNamed(rail.Socket)) > 0 || onlyLacksDevice(s, rail)
	})
	// A card that was moved to another slot is not missing.
	if len(s.Rails()) >= len(measures.LastSetUp) {
		gone = nil
	}
	for _, rail := range gone {
		where := ""
		if rail.Socket != rail.Name {
			where = " at " + rail.Socket
		}
		found.Add(rail.Name, fix+ifMeant, "The rail that was %s%s at the last set-up is gone.", rail.Name, where)
	}
	rails := len(s.Rails())
	switch {
	case len(gone) > 0:
	case rails < measures.Expected.Rails:
		found.Add(s.Hostname(), "\"rdma-setup status\" shows each port's role. "+strings.TrimSpace(fix),
			"This node has %s, and should have %d.", text.Count(rails, "rail"), measures.Expected.Rails)
	case s.Whole() && measures.Expected.Rails+len(measures.LastSetUp) == 0 && rails == oddRails && likeCards(s, s.Rails()[0]) == oddRails:
		found.Add(s.Hostname(), fix+"If that is meant, state it: rdma-setup doctor --expect 7",
			"This node has 7 like rails. Servers are built with 8, so a card may be gone.").When(true, check.Warn)
	}
}

// oddRails is the one count that says by itself that a rail is missing.
const oddRails = 7

// likeCards counts the ports, and the adapters without one, that are on the same kind of card as a port.
func likeCards(s *hw.Survey, port hw.Port) (count int) {
	card := s.DeviceNamed(port.Device).Card()
	for _, other := range s.PortsOf(hw.Fabric, hw.Management, hw.Secondary, hw.Spare) {
		if s.DeviceNamed(other.Device).Card() == card {
			count++
		}
	}
	for _, adapter := range slices.Concat(s.Adapters, s.PassedThrough) {
		if _, has := s.DeviceOf(adapter); !has && adapter.Card() == card {
			count++
		}
	}
	return count
}

// onlyLacksDevice reports whether a rail's card or interface is still there. Other checks then say why it has no device.
// Of a rail that is known only by its name, that could be any that has none.
func onlyLacksDevice(s *hw.Survey, rail Rail) bool {
	anywhere := rail.Socket == rail.Name
	for _, adapter := range slices.Concat(s.Adapters, s.PassedThrough) {
		if _, has := s.DeviceOf(adapter); !has && (anywhere || strings.HasPrefix(rail.Socket, adapter.Address)) {
			return true
		}
	}
	for link := range s.Software {
		if len(s.PortsNamed(link)) == 0 && (anywhere || rail.Socket == link) {
			return true
		}
	}
	return false
}

var widthAndSpeed = lazy.Regexp(`\((\d+)X ?(\w*)\)`)

func findLowRate(found *check.Collector, s *hw.Survey, port hw.Port, measures Yardsticks) {
	const fix = "Seat the cable again, or try another cable or switch port."
	gbps := s.Gbps(port)
	if gbps == 0 {
		return
	}
	if s.Role(port) == hw.Fabric {
		i := slices.IndexFunc(measures.LastSetUp, func(rail Rail) bool { return rail.Socket == s.Socket(port) })
		switch like := fastestLike(s, port); {
		case gbps < measures.Expected.Gbps:
			found.Add(port.String(), fix, "%s runs at %g Gb/s, and should run at %g.", port, gbps, measures.Expected.Gbps).When(true, check.Fail)
			return
		case gbps < s.Gbps(like):
			found.Add(port.String(), fix+" If it is meant to be slower, make it secondary on the wizard's Hardware screen.",
				"%s runs at %g Gb/s, and %s, a card like it, at %g.", port, gbps, like.Name(), s.Gbps(like)).When(true, check.Fail)
			return
		case i >= 0 && gbps < measures.LastSetUp[i].Gbps:
			found.Add(port.String(), fix+" "+ifMeant, "%s runs at %g Gb/s, and ran at %g at the last set-up.",
				port, gbps, measures.LastSetUp[i].Gbps).When(true, check.Fail)
			return
		}
	}
	// A switch may well be a generation or two behind the card, so only what no working link does is a warning.
	link, family := widthAndSpeed().FindStringSubmatch(port.Rate), s.AdapterOf(port.Device).Family
	mellanox := family != nil && slices.Contains([]string{"mlx5", "mlx4"}, family.Name)
	isOwn, top := port.Active() && CanHostManager(s, port), s.TopGbps(port)
	switch {
	case isOwn && link != nil && (degraded(link[1], link[2]) || mellanox && slices.Contains([]string{"", "SDR", "DDR"}, link[2])),
		isOwn && gbps <= 20 && top > 40:
		found.Add(port.String(), fix, "%s runs at only %s.", port, port.Rate)
	case gbps < top && s.Role(port) == hw.Fabric && gbps != measures.Expected.Gbps && !isSplit(port) && port.Name() == firstAt(s, gbps).Name():
		found.Add(port.String(), "Nothing, if that is what you bought. Otherwise check that the cable and the switch port are rated for more.",
			"The fabric runs at %g Gb/s, and the usual %s can do %g.", gbps, s.DeviceNamed(port.Device).Card(), top).When(true, check.Info)
	}
}

// isSplit reports whether a port has half of a switch's port by design, as HDR100 and NDR200 do.
func isSplit(port hw.Port) bool { return port.InfiniBand && strings.Contains(port.Rate, "(2X") }

// firstAt finds the first rail of a speed, which stands for them all.
func firstAt(s *hw.Survey, gbps float64) hw.Port {
	rails := s.Rails()
	return rails[slices.IndexFunc(rails, func(port hw.Port) bool { return s.Gbps(port) == gbps })]
}

// fastestLike finds the fastest rail that is on the same kind of card as a port. That may be the port itself.
func fastestLike(s *hw.Survey, port hw.Port) hw.Port {
	fastest := port
	for _, other := range s.Rails() {
		if s.Alike(port, other) && s.Gbps(other) > s.Gbps(fastest) {
			fastest = other
		}
	}
	return fastest
}

func degraded(width, speed string) bool {
	lanes, _ := strconv.Atoi(width)
	return topology.LostLanes(lanes, speed)
}
