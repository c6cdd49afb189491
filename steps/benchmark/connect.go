package benchmark

import (
	"cmp"
	"context"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/step"
)

// BarePeer wraps the reason why a peer that has not been set up cannot take part.
type BarePeer struct{ Cause error }

func (b BarePeer) Error() string { return b.Cause.Error() }
func (b BarePeer) Unwrap() error { return b.Cause }

func (s *session) connect(ctx context.Context) error {
	err := s.findPath(ctx)
	if s.peer != nil && bench.Bare(err, s.there) {
		return BarePeer{err}
	}
	return err
}

func (s *session) findPath(ctx context.Context) (err error) {
	s.here = s.thisNode()
	if s.there, err = s.findPeer(ctx); err != nil {
		return err
	}
	here, there := s.here, s.there
	checkVersions := host.Meanwhile(here.View, func() error { return bench.CheckVersions(ctx, here, there) })
	err = s.pairRails(ctx)
	return cmp.Or(err, checkVersions())
}

func (s *session) pairRails(ctx context.Context) (err error) {
	if err := s.chooseRailOfGPU(s.here); err != nil {
		return err
	}
	s.here, s.there = s.narrow(s.here, s.there)
	if s.pairing, err = bench.FindRails(s.here, s.there); err != nil {
		return err
	}
	s.pairing.FindSourceOption(ctx)
	s.path = s.pairing.Usable()[0]
	return nil
}

// chooseRailOfGPU keeps a measurement from a GPU to its nearest rail, unless another is named.
func (m *Measurement) chooseRailOfGPU(here bench.Node) error {
	if m.GPU == nil || m.Device != "" {
		return nil
	}
	if here.Survey == nil {
		here.Survey = hw.NewSurvey(here.View)
	}
	port, err := bench.NearestPort(here.Survey.GPUPairs(), *m.GPU, here.Name)
	m.Device, m.Port = port.Device, port.Number
	return err
}

// narrow names the devices and ports that were asked for. Against itself, a node uses the same at both ends.
func (m Measurement) narrow(here, there bench.Node) (_, _ bench.Node) {
	here.Device, here.Port, there.Device, there.Port = m.Device, m.Port, m.PeerDevice, m.PeerPort
	if here.View == there.View {
		there.Device, there.Port = cmp.Or(m.PeerDevice, m.Device), cmp.Or(m.PeerPort, m.Port)
	}
	return here, there
}

// thisNode goes by the survey that the step has just been planned from. For a further test, it reads the machine afresh.
func (s *session) thisNode() bench.Node {
	node := bench.Node{Name: s.proof.Hostname(), View: s.proof.View, Programs: s.proof.Machine}
	if s.here.View != nil || s.proof.Survey == nil {
		return s.surveyed(node)
	}
	node.Survey = s.proof.Survey()
	return node
}

// surveyed adds the roles that the admin has given a node's ports.
func (s *session) surveyed(node bench.Node) bench.Node {
	if s.proof.SurveyOf != nil {
		node.Survey = s.proof.SurveyOf(node.View)
	}
	return node
}

func (s *session) findPeer(ctx context.Context) (node bench.Node, err error) {
	switch {
	case s.Peer == "":
		node = s.here
	case s.Typed:
		node = bench.Node{Name: peers.Host(s.Peer), Typist: s.askToType}
		node.Reached, err = host.LookUp(ctx, node.Name)
	default:
		if node, err = s.reachOverSSH(ctx); err == nil {
			node = s.surveyed(node)
		}
	}
	return node, err
}

func (s *session) reachOverSSH(ctx context.Context) (_ bench.Node, err error) {
	if s.peer == nil {
		if s.peer, err = host.NewPeer(s.proof.Machine, s.Peer); err != nil {
			return bench.Node{}, err
		}
	}
	s.proof.ShowWork("Connecting to "+s.Peer+" over ssh", -1)
	lend := s.proof.Front.Lend
	if !s.proof.Attended {
		lend = nil
	}
	return Reach(ctx, s.peer, bench.Patterns(), lend)
}

func (s *session) askToType(ctx context.Context, command []string) error {
	report := step.Report{Lead: "Have somebody type this on " + s.there.Name + ".", Commands: []string{host.Quote(command)}}
	screen := s.proof.Screen(step.Review, report)
	screen.Question = step.Offer("", step.Option{Value: step.Yes, Label: "It is waiting for a client"})
	_, err := s.proof.Front.Ask(ctx, screen)
	return err
}
