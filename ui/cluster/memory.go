package cluster

import (
	"cmp"
	"context"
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
	// Peers are the runs that the wizard has made on the other nodes, which its undo takes back too.
	Peers []PeerRun `json:"peers,omitempty"`
}

// PeerRun is one run on a peer.
type PeerRun struct {
	Node string    `json:"node"`
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
}

// Recall reads this machine's record of its cluster, which is empty if it has led no other node.
// Only a user who cannot become root here has one of their own.
func Recall(machine *host.Machine) (m Memory, err error) {
	file := change.ResultDir(machine) + memoryFile
	if !machine.Exists(file) {
		file = change.StateDir + memoryFile
	}
	err = change.LoadStored(machine.View, file, memoryVersion, &m)
	// An earlier wizard noted its peers only by their runs.
	if len(m.Nodes) == 0 && len(m.Peers) > 0 {
		m.Nodes = []string{machine.Hostname()}
		for _, peer := range m.Peers {
			m.Nodes = m.With([]string{peer.Node})
		}
	}
	return m, err
}

func (f *Fleet) recall() (Memory, error) {
	if f.Machine == nil {
		return Memory{}, nil
	}
	return Recall(f.Machine)
}

// store deletes a record that knows no node.
func (m Memory) store(machine *host.Machine) error {
	name := change.ResultDir(machine) + memoryFile
	m.Version = memoryVersion
	if len(m.Nodes)+len(m.Peers) == 0 {
		return machine.Remove(name)
	}
	return change.Store(machine, name, 0o644, m)
}

// amend changes the record, unless it is damaged. An ordinary user does that through sudo, so that there is only one.
func (f *Fleet) amend(ctx context.Context, edit func(*Memory)) error {
	m, err := f.recall()
	if err != nil || f.Machine == nil {
		return err
	}
	edit(&m)
	if f.Machine.Privileged() || !f.storeAsRoot(ctx, m) {
		return m.store(f.Machine)
	}
	return Memory{}.store(f.Machine)
}

func (f *Fleet) storeAsRoot(ctx context.Context, m Memory) bool {
	here := "localhost"
	if i := slices.IndexFunc(f.Nodes, f.isHere); i >= 0 {
		here = f.Nodes[i]
	}
	s := f.session(here)
	if s == nil {
		var err error
		if s, err = f.open(ctx, here, asRootIfCan, nil); err != nil {
			return false
		}
		defer s.close()
	}
	if !s.Root {
		return false
	}
	result, err := s.do(ctx, request{Task: taskRemember, Memory: &m}, nil)
	return err == nil && result.Failure == ""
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

// remember adds the nodes that a rollout has reached, with their addresses. The wizard's runs are noted for its undo.
func (r *rollout) remember(ctx context.Context) error {
	reached := slices.DeleteFunc(slices.Clone(r.Nodes), func(node string) bool {
		changed, has := r.Changed[node]
		return !has || r.trouble(node) != "" && (changed == 0 || r.guide == nil)
	})
	if len(reached) == 0 || r.Repair {
		return nil
	}
	return r.amend(context.WithoutCancel(ctx), func(m *Memory) {
		m.Nodes, m.Managers = m.With(reached), union(m.Managers, r.managers)
		r.noteAddresses(m)
		for _, node := range reached {
			isNoted := slices.ContainsFunc(m.Peers, func(peer PeerRun) bool { return peer.Node == node && peer.Run == r.run() })
			if r.guide != nil && node != r.Nodes[0] && r.Changed[node] > 0 && !isNoted {
				m.Peers = append(m.Peers, PeerRun{node, r.run(), time.Now()})
			}
		}
	})
}

// noteAddresses keeps those of the first rail, from which a later node's follow.
func (r *rollout) noteAddresses(m *Memory) {
	if r.cables == nil || len(r.cables.Ranges) == 0 || r.cables.Ranges[0].Site || !r.cables.Ranges[0].Prefix.IsValid() {
		m.FirstAddress = cmp.Or(r.FirstAddress, m.FirstAddress)
		return
	}
	first := r.cables.Ranges[0]
	if m.FirstAddress.Masked() != first.Prefix {
		m.FirstAddress, m.Addresses = r.cables.Addresses[first.Rails[0][0]], nil
	}
	if r.FirstAddress.Masked() == first.Prefix {
		m.FirstAddress = r.FirstAddress
	}
	for _, end := range first.Rails[0] {
		if node := r.cables.Nodes[end.Node].Name; slices.Contains(m.Nodes, node) {
			set(&m.Addresses, node, r.cables.Addresses[end])
		}
	}
}
