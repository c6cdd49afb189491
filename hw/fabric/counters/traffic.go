package counters

import (
	"strconv"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
)

type trafficSpec struct {
	Sent     []string `toml:"sent"`
	Received []string `toml:"received"`
	From     string   `toml:"from"`
	Bytes    uint64   `toml:"bytes"`
	StopsAt  uint64   `toml:"stops_at"`
}

// Meter is where a port counts its traffic. The zero Meter has nowhere.
type Meter struct {
	// Interface is set where only the port's interface counts, and so counts other traffic too.
	Interface string

	spec trafficSpec
	dir  string
}

// MeterOf finds a port's meter.
func MeterOf(s *hw.Survey, port hw.Port) Meter {
	for _, spec := range table().Traffic {
		meter := Meter{spec: spec, dir: port.File("")}
		if spec.From != "" {
			// An adapter's RDMA traffic passes its interface by.
			meter.Interface = s.DeviceNamed(port.Device).Parent
			meter.dir = "/sys/class/net/" + meter.Interface + "/"
		}
		if meter.Read(s.View).known {
			return meter
		}
	}
	return Meter{}
}

// Traffic is a meter's reading.
type Traffic struct {
	sent, received uint64
	known          bool
}

// Read reads the meter.
func (m Meter) Read(view *host.View) Traffic {
	t := Traffic{known: m.dir != ""}
	sum := func(files []string) (total uint64) {
		for _, file := range files {
			value, err := strconv.ParseUint(view.Text(m.dir+file), 10, 64)
			total, t.known = total+value, t.known && err == nil
		}
		return total
	}
	t.sent, t.received = sum(m.spec.Sent), sum(m.spec.Received)
	return t
}

// Gbps gives the rates between two readings. Each is nil where a counter was unreadable, full or reset.
func (m Meter) Gbps(before, now Traffic, seconds float64) (sending, receiving *float64) {
	spec := Spec{StopsAt: m.spec.StopsAt}
	rate := func(from, to uint64) *float64 {
		growth, wasReset := spec.Growth(from, to)
		if !before.known || !now.known || wasReset || spec.IsFull(to) || seconds <= 0 {
			return nil
		}
		return new(float64(growth) * float64(m.spec.Bytes) * 8 / 1e9 / seconds)
	}
	return rate(before.sent, now.sent), rate(before.received, now.received)
}

// IsFull reports whether an old card's counter of 32 bits has stopped, which takes only seconds of traffic.
func (m Meter) IsFull(t Traffic) bool {
	spec := Spec{StopsAt: m.spec.StopsAt}
	return spec.IsFull(t.sent) || spec.IsFull(t.received)
}

// Received is how many bytes the port has received, or 0 where it does not tell. It counts no further once the meter is full.
func (m Meter) Received(view *host.View) uint64 { return m.Read(view).received * m.spec.Bytes }
