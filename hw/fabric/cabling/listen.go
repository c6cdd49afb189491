package cabling

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
)

// End is one port of one node, by their places in the lists.
type End struct{ Node, Port int }

func (e End) compare(other End) int { return cmp.Or(e.Node-other.Node, e.Port-other.Port) }

// Heard holds for each of a node's ports the ones that it has heard.
type Heard map[int][]End

// mostKept bounds a port's report. All ports of a network hear its lowest ones, so those are enough to join them.
const mostKept = 4

// Listener is a node's part in finding Ethernet cables. First all nodes listen, then all call out on every port at once,
// and then all report whom they heard. So the number of rounds does not grow with the nodes.
type Listener struct {
	// token is the same on all nodes, and tells this search from another on the same switch.
	token []byte
	node  int
	wires map[int]host.Wire

	noting sync.Mutex
	heard  Heard
}

// Listen opens a node's Ethernet ports. One that cannot be opened hears nobody, and is not heard.
func Listen(machine *host.Machine, token string, number int, node Node) *Listener {
	l := &Listener{token: []byte(token), node: number, wires: map[int]host.Wire{}, heard: Heard{}}
	for i, port := range node.Ports {
		if port.InfiniBand() || port.Off {
			continue
		}
		if wire, err := machine.OpenWire(port.Interface); err == nil {
			l.wires[i] = wire
			go l.receive(i, wire)
		}
	}
	return l
}

func (l *Listener) receive(port int, wire host.Wire) {
	for {
		frame, err := wire.Receive()
		if err != nil {
			return
		}
		if body, ours := bytes.CutPrefix(frame, l.token); ours && len(body) >= 4 {
			l.note(port, End{int(binary.BigEndian.Uint16(body)), int(binary.BigEndian.Uint16(body[2:]))})
		}
	}
}

func (l *Listener) note(port int, caller End) {
	l.noting.Lock()
	defer l.noting.Unlock()
	at, known := slices.BinarySearchFunc(l.heard[port], caller, End.compare)
	if !known && at < mostKept {
		heard := slices.Insert(l.heard[port], at, caller)
		l.heard[port] = heard[:min(len(heard), mostKept)]
	}
}

// Call has each port say who it is.
func (l *Listener) Call() {
	for port, wire := range l.wires {
		frame := binary.BigEndian.AppendUint16(slices.Clone(l.token), uint16(l.node))
		_ = wire.Broadcast(binary.BigEndian.AppendUint16(frame, uint16(port))) // a port without a link is simply not heard
	}
}

// Close stops listening, and reports.
func (l *Listener) Close() Heard {
	for _, wire := range l.wires {
		_ = wire.Close() // nothing is lost if that fails
	}
	l.noting.Lock()
	defer l.noting.Unlock()
	heard := Heard{}
	for port, ends := range l.heard {
		heard[port] = slices.Clone(ends)
	}
	return heard
}

// Sweep lists the ports' GUIDs on the subnets of some of a node's InfiniBand ports. It goes by directed routes, which need no manager.
func Sweep(ctx context.Context, s *hw.Survey, guids []uint64) (subnets [][]uint64) {
	ports := slices.DeleteFunc(s.Ports(), func(port hw.Port) bool { return !slices.Contains(guids, fabric.ParseGUID(port.GUID())) })
	for _, subnet := range fabric.Subnets(ctx, s.View, ports) {
		if len(subnet.Nodes) > 0 {
			subnets = append(subnets, slices.Sorted(maps.Keys(subnet.Nodes)))
		}
	}
	return subnets
}
