package fabric

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// CodeUnreachable is the finding that a rail does not reach its other end.
const CodeUnreachable = "network.rail-unreachable"

// reachCheck follows each rail to its other end.
func reachCheck(s, peer *hw.Survey, neighbours []Neighbour) check.Check {
	return check.Check{
		Code: CodeUnreachable, Severity: check.Fail,
		Why: "A port can be ACTIVE and still lead nowhere: its other end may be down, on another network, or have another address.",
		Look: func(ctx context.Context, found *check.Collector) {
			findPeersRailsDown(found, peer)
			findUnreached(found, reach(ctx, s, peer, neighbours), peer != nil)
		},
	}
}

// findLargePacketsLost names each rail on which only small packets arrive.
func findLargePacketsLost(found *check.Collector, attempts []attempt) {
	for _, rail := range byInterface(attempts) {
		if lost := those(rail, onlySmall); len(lost) > 0 && len(those(rail, passes)) == 0 {
			found.Add(rail[0].Interface, "Give both ends the same MTU, and raise it on the switches between them.",
				"Packets of %d bytes from %s do not reach %s, though small ones do.", rail[0].mtu, rail[0].Interface, describe(lost)).
				When(rail[0].infiniBand, check.Warn)
		}
	}
}

// outcome is what became of the packets to one neighbour.
type outcome int

const (
	untried outcome = iota
	passes
	onlySmall
	// ignored means that the neighbour answers ARP and no ping, as behind a firewall.
	ignored
	silent
)

type attempt struct {
	Neighbour
	outcome
	from       netip.Addr
	mtu        int
	infiniBand bool
}

// reach tries the neighbours of each rail that is up and has an address. The other rails have findings of their own.
// The peer, which may be nil, counts in place of the neighbours.
func reach(ctx context.Context, s, peer *hw.Survey, neighbours []Neighbour) (attempts []attempt) {
	if peer != nil {
		neighbours = neighboursOn(s, peer)
	}
	for _, link := range s.RailLinks() {
		holder := link.Holder()
		for _, n := range neighbours {
			if n.Interface == holder.Name && link.Port.Active() && holder.Address().IsValid() && holder.MTU > 0 {
				attempts = append(attempts, attempt{n, try(ctx, s, holder, n.Address), holder.Address().Addr(), holder.MTU, link.Port.InfiniBand})
			}
		}
	}
	return attempts
}

func try(ctx context.Context, s *hw.Survey, from hw.Interface, to netip.Addr) outcome {
	// The kernel takes eight seconds to give up on a neighbour that it once knew.
	const quick, untilARPFails, small = 3, 6, 100
	ping := host.Ping{From: from.Address().Addr(), To: to, Size: from.MTU, Seconds: quick}
	err := s.Ping(ctx, ping)
	if err == nil {
		return passes
	}
	if errors.Is(err, host.ErrNoEcho) {
		ping.Size, ping.Seconds = small, untilARPFails
		err = s.Ping(ctx, ping)
	}
	switch {
	case err == nil:
		return onlySmall
	case !errors.Is(err, host.ErrNoEcho):
		return untried
	case answersARP(s.View, from.Name, to):
		return ignored
	}
	return silent
}

func answersARP(view *host.View, link string, address netip.Addr) bool {
	const incomplete = "0x0"
	for line := range strings.Lines(view.Text("/proc/net/arp")) {
		if fields := strings.Fields(line); len(fields) == 6 && fields[0] == address.String() && fields[5] == link {
			return fields[2] != incomplete
		}
	}
	return false
}

func byInterface(attempts []attempt) (rails [][]attempt) {
	for i, a := range attempts {
		if i == 0 || attempts[i-1].Interface != a.Interface {
			rails = append(rails, nil)
		}
		rails[len(rails)-1] = append(rails[len(rails)-1], a)
	}
	return rails
}

func those(attempts []attempt, outcomes ...outcome) []attempt {
	return slices.DeleteFunc(slices.Clone(attempts), func(a attempt) bool { return !slices.Contains(outcomes, a.outcome) })
}

func describe(attempts []attempt) string {
	var names []string
	for _, a := range attempts {
		names = append(names, fmt.Sprintf("%s at %s", a.Node, a.Address))
	}
	return text.List(names, "or")
}

// findUnreached fails a rail only if its silent neighbours cannot all be switched off, since a scheduler may drain this node for it.
func findUnreached(found *check.Collector, attempts []attempt, peerIsUp bool) {
	answersPing := func(a attempt) bool {
		return slices.ContainsFunc(those(attempts, passes, onlySmall), func(other attempt) bool { return other.Node == a.Node })
	}
	for _, rail := range byInterface(attempts) {
		switch {
		case len(those(rail, passes, onlySmall, untried)) > 0:
		// The kernel remembers a neighbour's answer to ARP for half a minute after the cable has gone.
		case len(those(rail, ignored)) > 0 && !slices.ContainsFunc(rail, answersPing):
			found.CannotSee("whether large packets pass on " + rail[0].Interface + ", since its neighbours answer no ping")
		default:
			sure := peerIsUp || slices.ContainsFunc(rail, answersPing)
			found.Add(rail[0].Interface, "If that node is running, see with \"rdma-setup status\" there that its port is up and has that address. "+
				"Then check the cable and the switch's VLAN. \"rdma-setup\" finds the cables again.",
				"%s (%s) does not reach %s.", rail[0].Interface, rail[0].from, describe(rail)).When(!sure, check.Warn)
		}
	}
}

func findPeersRailsDown(found *check.Collector, peer *hw.Survey) {
	// A peer with no rail at all has a finding of its own.
	if peer == nil || !peer.FabricWorks() {
		return
	}
	for _, port := range peer.Rails() {
		name := port.String()
		if link, ok := peer.LinkOf(port); ok {
			name += " (" + link.Name + ")"
		}
		if !port.Active() {
			found.Add(peer.Hostname(), "Run rdma-setup doctor on "+peer.Hostname()+".",
				"The rail %s of %s is %s.", name, peer.Hostname(), port.State)
		}
	}
}

// neighboursOn pairs this node's rails with the peer's in the same network. If there is none, they must be routed, and go by their order.
func neighboursOn(s, peer *hw.Survey) (neighbours []Neighbour) {
	addressed := func(s *hw.Survey) []hw.Link {
		return slices.DeleteFunc(s.RailLinks(), func(l hw.Link) bool { return !l.Port.Active() || !l.Holder().Address().IsValid() })
	}
	add := func(own, theirs hw.Link) {
		neighbours = append(neighbours, Neighbour{own.Holder().Name, peer.Hostname(), theirs.Holder().Address().Addr()})
	}
	near, far := addressed(s), addressed(peer)
	for _, own := range near {
		if i := slices.IndexFunc(far, func(theirs hw.Link) bool { return shareNetwork(own, theirs) }); i >= 0 {
			add(own, far[i])
			far = slices.Delete(far, i, i+1)
		}
	}
	// Two nodes of a ring may be meant to share no network.
	if len(neighbours) == 0 && (s.Cabled == nil || peer.Cabled == nil) {
		for i := range min(len(near), len(far)) {
			add(near[i], far[i])
		}
	}
	return neighbours
}
