package fabric

import (
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// isInOtherNamespace reports whether a RoCE port's interfaces are all out of sight. Its GIDs can be used only where they are.
// Some kernels show such GIDs as empty, and others show them all the same.
func isInOtherNamespace(s *hw.Survey, port hw.Port) bool {
	link, hasInterface := s.LinkOf(port)
	if len(port.GIDs) == 0 {
		return !hasInterface && s.KnowsGIDs(port) && s.Text(port.File("link_layer")) == "Ethernet"
	}
	isHere := func(name string) bool { return name != "" && s.Exists("/sys/class/net/"+name) }
	return s.Whole() && !isHere(link.Name) && !slices.ContainsFunc(port.GIDs, func(gid hw.GID) bool { return isHere(gid.Interface) }) &&
		isHere("lo")
}

func findPortsWithoutGIDs(found *check.Collector, s *hw.Survey) {
	var bare []string
	othersWork := false
	for _, port := range s.PortsOf(hw.Fabric, hw.Management, hw.Secondary) {
		switch {
		case !port.Active():
		case s.NeedsAddress(port) && !s.DeviceNamed(port.Device).IWARP && isInOtherNamespace(s, port):
			bare = append(bare, port.Name())
		default:
			othersWork = true
		}
	}
	if len(bare) == 0 {
		return
	}
	where, fix := "this network namespace", "Run the program in the namespace that has the interface; \"ip netns\" lists them. "+
		"In a container, use the host network, or a macvlan on that interface."
	if s.Container() != "" {
		where = "this container"
		fix = "Run it on the host network, or give it an interface of its own on that card: a macvlan or a virtual function."
	}
	// A pod sees every device of its host, and is often meant to use only some.
	found.Add(bare[0], fix, "No GID of %s can be used here, because the card's interface is not in %s.", text.Few(bare), where).
		When(othersWork, check.Info)
}

func findUnusableGIDs(found *check.Collector, s, peer *hw.Survey, link hw.Link) {
	if !link.IsRoCE() || len(link.Networks) == 0 {
		return
	}
	if len(link.RoutableGIDs()) == 0 && s.KnowsGIDs(link.Port) {
		found.Add(link.Name, "Take the address off and put it on again; if that does not help, reboot.",
			"%s has an address, but %s has no GID for it.", link.Name, link.Port)
	} else if far, ok := counterpart(s, link, peer); ok && !haveLikeGIDs(link, far) {
		found.Add(link.Name, "Give both ends an IPv4 address, and use cards that both do RoCE v2.",
			"%s and %s on %s have no GIDs of the same type and family.", link.Name, far.Name, peer.Hostname())
	}
}

func haveLikeGIDs(near, far hw.Link) bool {
	return slices.ContainsFunc(near.RoutableGIDs(), func(a hw.GID) bool {
		return slices.ContainsFunc(far.RoutableGIDs(), func(b hw.GID) bool { return a.RoCEv2 == b.RoCEv2 && a.Address.Is4() == b.Address.Is4() })
	})
}
