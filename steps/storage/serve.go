package storage

import (
	"context"
	"reflect"
	"slices"
	"strconv"

	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

const oneNodeOnly = "Only one node at a time may mount this disk. Two would destroy its data."

const nfsServer = "nfs-server.service"

var stopNFS = []string{"systemctl", "stop", nfsServer}

// server plans this node's shares.
type server struct {
	look                *step.Look
	own                 []endpoint
	clients, srpClients []string // as the admin named them
	shares              []share
}

func (s server) plan(ctx context.Context) ([]step.Action, error) {
	var actions []step.Action
	if slices.ContainsFunc(s.shares, func(one share) bool { return one.protocol == nfs }) && s.look.Int("/proc/fs/nfsd/threads") <= 0 {
		actions = append(actions, step.Run("Start the NFS server", "systemctl", "start", nfsServer).
			UndoneBy(step.Run("Stop the NFS server", stopNFS...)))
	}
	var holes []fabric.Hole
	for _, one := range s.shares {
		planOne := s.planDisk
		if one.protocol == nfs {
			planOne = s.planFolder
		}
		more, err := planOne(ctx, one)
		if err != nil {
			return nil, err
		}
		more = serveKey.Serving(one.answer(), more)
		// All of SRP's disks are behind one target, from which a client is withdrawn once.
		actions = append(actions, slices.DeleteFunc(more, func(a step.Action) bool {
			return a.Command != nil && slices.ContainsFunc(actions, func(b step.Action) bool { return reflect.DeepEqual(a.Command, b.Command) })
		})...)
		// iSER's targets are found over TCP, and all of Soft-iWARP is TCP. Other RDMA traffic passes no firewall.
		at := s.endpointOf(one)
		hole := fabric.Hole{Link: at.holder.Name, Network: at.holder.Address().Masked(), Protocol: "tcp", Port: one.protocol.facts().Port}
		isNew := !slices.ContainsFunc(holes, func(other fabric.Hole) bool { return other.Port == hole.Port })
		if isNew && (one.protocol == iser || at.link.Device.IWARP && at.link.Device.Parent != "") {
			holes = append(holes, hole)
		}
	}
	return append(actions, fabric.PlanHoles(ctx, s.look.View, fabric.Shut(ctx, s.look.View, holes))...), nil
}

// endpointOf keeps a share at the address by which its clients know it, for as long as the node has that.
// NVMe's disks have one listener, so a new one joins those that are there.
func (s server) endpointOf(one share) endpoint {
	for _, other := range slices.Concat([]share{one}, ownShares(s.look.View)) {
		address := recordOf(s.look.View, other.name()).Address
		if i := slices.IndexFunc(s.own, func(at endpoint) bool { return at.address.String() == address }); i >= 0 &&
			other.protocol == one.protocol {
			return s.own[i]
		}
	}
	return s.own[0]
}

func (s server) service(one share) service {
	facts := one.protocol.facts()
	return service{
		name: one.name(), description: "serve " + one.path + " by " + facts.Title, side: facts.Serve,
		start: "Serve " + one.path + " now", stop: "Stop serving " + one.path, isUp: listens(s.look.View, one),
		record: record{Share: one.String(), Address: s.endpointOf(one).address.String(), Port: strconv.Itoa(facts.Port)},
	}
}
