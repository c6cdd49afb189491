package steps

import (
	"cmp"
	"context"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/internal/system/host"
)

// connect finds the path. A bare peer is set up first, if the admin wants that.
func (s *session) connect(ctx context.Context) (err error) {
	machine := s.setup.Machine
	s.here = bench.Node{Name: machine.Hostname(), View: machine.View, Programs: machine, Device: s.Device, Port: s.Port}
	for offered := false; ; offered = true {
		if s.there, err = s.findPeer(ctx); err != nil {
			return err
		}
		if s.path, err = bench.FindPath(s.here, s.there); err == nil {
			err = bench.CheckVersions(ctx, s.here, s.there)
		}
		if offered || s.peer == nil || !s.setup.Attended || !bench.Bare(err, s.there) {
			return err
		}
		if err := s.setUpPeer(ctx, err); err != nil {
			return err
		}
	}
}

func (s *session) findPeer(ctx context.Context) (node bench.Node, err error) {
	switch {
	case s.Peer == "":
		node = s.here
		node.Device, node.Port = cmp.Or(s.PeerDevice, s.Device), cmp.Or(s.PeerPort, s.Port)
		return node, nil
	case s.Typed:
		node = bench.Node{Name: s.Peer[strings.Index(s.Peer, "@")+1:], Typist: s.haveTyped}
		node.Reached, err = host.LookUp(ctx, node.Name)
	default:
		if s.peer == nil {
			if s.peer, err = host.NewPeer(s.setup.Machine, s.Peer); err != nil {
				return node, err
			}
		}
		s.setup.Front.Show(s.working("Connecting to " + s.Peer + " over ssh"))
		lend := s.setup.Front.Lend
		if !s.setup.Attended {
			lend = nil
		}
		node, err = Reach(ctx, s.peer, bench.Patterns(), lend)
	}
	node.Device, node.Port = s.PeerDevice, s.PeerPort
	return node, err
}

func (s *session) haveTyped(ctx context.Context, command []string) error {
	screen := s.screen(Review, report{lead: "Have somebody type this on " + s.there.Name + ".", commands: []string{host.Quote(command)}})
	screen.Question = Offer("", Option{Value: answerYes, Label: "It is waiting for a client"})
	_, err := s.setup.Front.Ask(ctx, screen)
	return err
}
