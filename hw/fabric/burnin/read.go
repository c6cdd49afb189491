// Package burnin plans the load of a whole fabric, and passes or fails each rail and cable by what that has brought out.
// It runs nothing itself.
package burnin

import (
	"context"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/hw/fabric/signal"
	"rdma-setup/internal/host"
)

// Node is what one machine tells, before the load and after it.
type Node struct {
	Hostname string
	Ports    []Port
	// Users name what has RDMA in use there.
	Users []string
}

// Port is one rail.
type Port struct {
	Name, GUID string
	Active     bool
	// Received is in bytes, and 0 where the port has no meter.
	Received uint64
	Counts   []Count
	Cable    *signal.Reading
}

// Count is a counter's value.
type Count struct {
	// Key tells it from the same counter of a bond's other member.
	Name, Key      string
	Kind           counters.Kind
	Value, StopsAt uint64
	// Inbound marks a loss in what the port receives.
	Inbound bool
}

// Read reads a node's rails. It clears no counter.
func Read(ctx context.Context, s *hw.Survey) Node {
	node := Node{Hostname: s.Hostname(), Users: fabric.DeviceUsers(s.View)}
	if len(s.Processes("slurmstepd")) > 0 {
		node.Users = append(node.Users, "Slurm's jobs")
	}
	if strings.Contains(s.Text("/proc/mounts"), "proto=rdma") {
		node.Users = append(node.Users, "an NFS mount")
	}
	node.Ports = host.Gather(s.View, s.Rails(), func(rail hw.Port) Port {
		port := Port{Name: rail.Name(), Active: rail.Active(), Received: counters.MeterOf(s, rail).Received(s.View)}
		if rail.InfiniBand {
			port.GUID = rail.GUID()
		}
		own := counters.Of(s, rail)
		values := counters.Read(s.View, own)
		for _, c := range own {
			if value, wasRead := values[c.Key()]; wasRead {
				port.Counts = append(port.Counts, Count{c.Name, c.Key(), c.Kind, value, c.StopsAt, c.Inbound})
			}
		}
		if reading, ok := signal.Ask(ctx, s, rail); ok {
			port.Cable = &reading
		}
		return port
	})
	return node
}
