package fabric

import (
	"slices"
	"strconv"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
)

// counterpart is the peer's link that this one would talk to: in the same network, or else its only rail of that kind.
func counterpart(s *hw.Survey, link hw.Link, peer *hw.Survey) (hw.Link, bool) {
	if peer == nil {
		return hw.Link{}, false
	}
	alike := slices.DeleteFunc(linksInUse(peer), func(l hw.Link) bool {
		return !l.Port.Active() || l.Device.Transport(l.Port) != link.Device.Transport(link.Port)
	})
	if i := slices.IndexFunc(alike, func(l hw.Link) bool { return shareNetwork(link, l) }); i >= 0 {
		return alike[i], true
	}
	if len(alike) == 1 && len(s.Rails()) == 1 && s.Role(link.Port) == hw.Fabric {
		return alike[0], true
	}
	return hw.Link{}, false
}

// compareMTU reports whether the peer has another MTU, which explains any large packet that is lost.
func compareMTU(found *check.Collector, s, peer *hw.Survey) (differs bool) {
	links := slices.DeleteFunc(linksInUse(s), func(l hw.Link) bool { return l.Holder().MTU == 0 || len(l.Networks) == 0 })
	for _, link := range links {
		if far, ok := counterpart(s, link, peer); ok {
			differs = compareWithPeer(found, s, link, peer, far) || differs
		} else if usual, ok := usualSibling(s, link, links); ok {
			own, theirs := link.Holder(), usual.Holder()
			sign := found.Add(own.Name, "Give them the same, for example: ip link set dev "+own.Name+" mtu "+strconv.Itoa(theirs.MTU),
				"%s has an MTU of %d, and %s beside it has %d.", own.Name, own.MTU, theirs.Name, theirs.MTU).When(true, check.Warn)
			sign.Suggest(map[string]string{"network.mtu": strconv.Itoa(theirs.MTU)})
		}
	}
	return differs
}

// usualSibling finds a link whose MTU this one should have too. Siblings share a network, or are like rails.
// The MTU of most of them counts, and in a tie the larger one: a setting that was lost falls back to 1500.
func usualSibling(s *hw.Survey, link hw.Link, links []hw.Link) (hw.Link, bool) {
	counts, usual := map[int]int{}, link
	siblings := slices.DeleteFunc(slices.Clone(links), func(other hw.Link) bool {
		areRails := s.Role(link.Port) == hw.Fabric && s.Role(other.Port) == hw.Fabric
		return !shareNetwork(link, other) && (!areRails || !s.Alike(link.Port, other.Port))
	})
	for _, sibling := range siblings {
		counts[sibling.Holder().MTU]++
	}
	for _, sibling := range siblings {
		mtu, best := sibling.Holder().MTU, usual.Holder().MTU
		if counts[mtu] > counts[best] || counts[mtu] == counts[best] && mtu > best {
			usual = sibling
		}
	}
	return usual, usual.Holder().MTU != link.Holder().MTU
}

func compareWithPeer(found *check.Collector, s *hw.Survey, link hw.Link, peer *hw.Survey, far hw.Link) (differs bool) {
	own, theirs := link.Holder(), far.Holder()
	differs = theirs.MTU > 0 && theirs.MTU != own.MTU
	if differs {
		sign := found.Add(own.Name, "Give both the same, for example: ip link set dev "+own.Name+" mtu "+strconv.Itoa(theirs.MTU),
			"%s has an MTU of %d, and %s on %s has %d.", own.Name, own.MTU, theirs.Name, peer.Hostname(), theirs.MTU).
			When(link.Port.InfiniBand, check.Warn)
		answers := map[string]string{"network.mtu": strconv.Itoa(theirs.MTU)}
		// Naming an interface would leave the other rails out of every later run.
		if len(s.Rails()) == 1 || s.Role(link.Port) != hw.Fabric {
			answers["network.interface"] = own.Name
		}
		sign.Suggest(answers)
	}
	return differs
}
