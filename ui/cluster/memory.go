package cluster

import (
	"net/netip"
	"slices"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

const (
	memoryFile    = "/cluster.json"
	memoryVersion = 1
)

// Memory is what a node knows of the others that it has set up.
type Memory struct {
	Version int `json:"version"`
	// Nodes are in the order in which they joined. The first is the usual server and manager.
	Nodes []string `json:"nodes"`
	// FirstAddress is where their addresses count up from, and Addresses has those that were given.
	FirstAddress netip.Prefix            `json:"first_address,omitzero"`
	Addresses    map[string]netip.Prefix `json:"addresses,omitempty"`
	// Managers are the nodes that were chosen to manage a subnet.
	Managers []string `json:"managers,omitempty"`
	// Peers are the runs that the wizard has made on another node.
	Peers []PeerRun `json:"peers,omitempty"`
}

// PeerRun is one run on a peer.
type PeerRun struct {
	Node string    `json:"node"`
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
}

// Recall reads a machine's memory, which is empty if it has led no other. A user who has none of their own is given root's.
func Recall(machine *host.Machine) (m Memory, err error) {
	file := change.ResultDir(machine) + memoryFile
	if !machine.Exists(file) {
		file = change.StateDir + memoryFile
	}
	err = change.LoadStored(machine.View, file, memoryVersion, &m)
	return m, err
}

// amend changes the memory, unless it is damaged. One that knows no node is deleted.
func amend(machine *host.Machine, edit func(*Memory)) error {
	m, err := Recall(machine)
	if err != nil {
		return err
	}
	edit(&m)
	name := change.ResultDir(machine) + memoryFile
	m.Version = memoryVersion
	if len(m.Nodes)+len(m.Peers) == 0 {
		return machine.Remove(name)
	}
	return change.Store(machine, name, 0o644, m)
}

// With lists the remembered nodes, and after them those of the others that are new.
func (m Memory) With(others []string) []string { return union(m.Nodes, others) }

func union(first, second []string) []string {
	isKnown := func(node string) bool { return slices.Contains(first, node) }
	return slices.Concat(first, slices.DeleteFunc(slices.Clone(second), isKnown))
}

func (m *Memory) forget(nodes []string) {
	isGone := func(node string) bool { return slices.Contains(nodes, node) }
	m.Nodes, m.Managers = slices.DeleteFunc(m.Nodes, isGone), slices.DeleteFunc(m.Managers, isGone)
	m.Peers = slices.DeleteFunc(m.Peers, func(peer PeerRun) bool { return isGone(peer.Node) })
	for _, node := range nodes {
		delete(m.Addresses, node)
	}
}

// remember adds the nodes that a rollout has reached.
func (r *rollout) remember() error {
	reached := slices.DeleteFunc(r.reachable(r.Nodes), func(node string) bool {
		_, has := r.Changed[node]
		return !has
	})
	if len(reached) == 0 || r.Repair {
		return nil
	}
	return amend(r.Machine, func(m *Memory) {
		m.Nodes, m.Managers = m.With(reached), union(m.Managers, r.managers)
		if r.FirstAddress.IsValid() && r.FirstAddress != m.FirstAddress {
			m.FirstAddress, m.Addresses = r.FirstAddress, nil
		}
		for _, node := range reached {
			if address, has := r.addresses[node]; has {
				if m.Addresses == nil {
					m.Addresses = map[string]netip.Prefix{}
				}
				m.Addresses[node] = address
			}
		}
	})
}
