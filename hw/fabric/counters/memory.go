package counters

import (
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// MemoryPath is where monitoring keeps the counters between its runs.
const MemoryPath = change.StateDir + "/counters.json"

const memoryVersion = 1

// These are in seconds.
const (
	Day  = 86400
	Hour = 3600
)

// Memory holds the last reading of each port's flaps and errors, and when they grew in the day before it.
// Its times are seconds since the boot, which no setting of the clock disturbs.
type Memory struct {
	Version int     `json:"version"`
	Boot    string  `json:"boot"`
	Uptime  float64 `json:"uptime"`
	// Counters is by the port's socket, a space, and the counter's key.
	Counters map[string]History `json:"counters"`
}

// History is one counter's.
type History struct {
	Value uint64 `json:"value"`
	Rises []Rise `json:"rises,omitempty"`
}

// Rise is a growth that one run has seen.
type Rise struct {
	Uptime float64 `json:"uptime"`
	By     uint64  `json:"by"`
}

// Uptime is the seconds since the machine's boot, or 0.
func Uptime(view *host.View) float64 {
	first, _, _ := strings.Cut(view.Text("/proc/uptime"), " ")
	seconds, _ := strconv.ParseFloat(first, 64)
	return seconds
}

// Recall reads the memory. It has no counters if it is from another boot, or from more than a day ago.
func Recall(view *host.View) (Memory, error) {
	var kept Memory
	err := change.LoadStored(view, MemoryPath, memoryVersion, &kept)
	now := Memory{Version: memoryVersion, Boot: view.Text("/proc/sys/kernel/random/boot_id"), Uptime: Uptime(view)}
	if err == nil && kept.Boot == now.Boot && now.Uptime-kept.Uptime <= Day {
		now.Counters = kept.Counters
	}
	return now, err
}

// Grown is how much a counter, which now has a value, has grown within the last so many seconds.
// It is not known for a counter that the memory has never seen.
func (m Memory) Grown(socket string, c Counter, value uint64, within float64) (growth uint64, known bool) {
	history, known := m.Counters[socket+" "+c.Key()]
	if !known {
		return 0, false
	}
	growth, _ = c.Growth(history.Value, value)
	for _, rise := range history.Rises {
		if m.Uptime-rise.Uptime <= within {
			growth += rise.By
		}
	}
	return growth, true
}

// Remember adds the present readings to a machine's memory.
func Remember(machine *host.Machine, s *hw.Survey) error {
	m, err := Recall(machine.View)
	if err != nil {
		return err
	}
	earlier := m.Counters
	m.Counters = map[string]History{}
	for _, port := range s.PortsOf(hw.Fabric, hw.Management, hw.Secondary) {
		own := slices.DeleteFunc(Of(s, port), func(c Counter) bool { return c.Kind != Flaps && c.Kind != Errors })
		values := Read(s.View, own)
		for _, c := range own {
			key := s.Socket(port) + " " + c.Key()
			value, isRead := values[c.Key()]
			history, wasSeen := earlier[key]
			history.Rises = slices.DeleteFunc(history.Rises, func(rise Rise) bool { return m.Uptime-rise.Uptime > Day })
			if isRead {
				if growth, _ := c.Growth(history.Value, value); wasSeen && growth > 0 {
					history.Rises = append(history.Rises, Rise{m.Uptime, growth})
				}
				history.Value = value
			}
			if isRead || wasSeen {
				m.Counters[key] = history
			}
		}
	}
	return change.Store(machine, MemoryPath, 0o644, m)
}
