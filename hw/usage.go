package hw

import (
	"slices"
	"strconv"
)

// Usage is what has gone over a rail, or over an interface that is none, in both directions together.
type Usage struct {
	// Rail is "" for an interface that is none.
	Rail      string `json:"rail"`
	Interface string `json:"interface"`
	// Unit is that of both figures: bytes, or packets where the device counts only those.
	Unit string `json:"unit"`
	// RDMA is nil where the device has no counter. TCP has all that went through the kernel's own network code.
	RDMA *int64 `json:"rdma"`
	TCP  int64  `json:"tcp"`

	Active     bool `json:"active"`
	HasAddress bool `json:"has_address"`
	InfiniBand bool `json:"infiniband"`
	Software   bool `json:"software"`
}

// The units of a usage.
const (
	Bytes   = "bytes"
	Packets = "packets"
)

// ReadUsage reads the counters as they stand. Only the difference of two readings means anything.
func (s *Survey) ReadUsage() (all []Usage) {
	statistic := func(name, unit string) int64 {
		counts := s.InterfaceStatistics(name)
		return int64(counts["rx_"+unit] + counts["tx_"+unit])
	}
	for _, port := range s.Rails() {
		link, _ := s.LinkOf(port)
		u := Usage{Rail: port.Name(), Interface: link.Name, Unit: Bytes, Active: port.Active(), HasAddress: len(link.Networks) > 0,
			InfiniBand: port.InfiniBand, Software: link.Device.Parent != ""}
		for _, counter := range receiveCounters {
			received, err := strconv.ParseInt(s.Text(port.File(counter.file)), 10, 64)
			if err != nil {
				continue
			}
			sent, _ := strconv.ParseInt(s.Text(port.File(counter.sent)), 10, 64) // one way is better than none
			u.RDMA = new((received + sent) * max(counter.bytes, 1))
			if counter.bytes == 0 {
				u.Unit = Packets
			}
			break
		}
		u.TCP = statistic(link.Name, u.Unit)
		all = append(all, u)
	}
	for _, name := range s.List("/sys/class/net") {
		isRail := slices.ContainsFunc(s.RailLinks(), func(link Link) bool { return link.Carries(name) })
		if !isRail && name != "lo" && len(s.Interface(name).Networks) > 0 {
			all = append(all, Usage{Interface: name, Unit: Bytes, TCP: statistic(name, Bytes)})
		}
	}
	return all
}

// UsageSince gives what has gone over each rail between two readings, and counts nothing twice.
func UsageSince(before, after []Usage) (grown []Usage) {
	for _, u := range after {
		i := slices.IndexFunc(before, func(other Usage) bool { return other.Rail == u.Rail && other.Interface == u.Interface })
		if i < 0 {
			continue
		}
		u.TCP = max(u.TCP-before[i].TCP, 0)
		if u.RDMA != nil && before[i].RDMA != nil {
			rdma := max(*u.RDMA-*before[i].RDMA, 0)
			switch {
			case u.Software: // its packets pass through the interface
				u.TCP = max(u.TCP-rdma, 0)
			case u.InfiniBand: // IPoIB's pass through the port
				rdma = max(rdma-u.TCP, 0)
			}
			u.RDMA = &rdma
		}
		grown = append(grown, u)
	}
	return grown
}
