package fabric

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
)

// linksInUse lists the interfaces of the fabric's and the secondary ports. The management network is not ours to judge.
func linksInUse(s *hw.Survey) []hw.Link {
	return slices.DeleteFunc(slices.Clone(s.Links), func(l hw.Link) bool {
		return s.Role(l.Port) != hw.Fabric && s.Role(l.Port) != hw.Secondary
	})
}

// carrying lists those of them that are RoCE or iWARP, and up.
func carrying(s *hw.Survey) []hw.Link {
	return slices.DeleteFunc(linksInUse(s), func(l hw.Link) bool {
		return l.Port.InfiniBand || !l.Port.Active() || !s.NeedsAddress(l.Port)
	})
}

func onCarrying(
	s *hw.Survey, look func(ctx context.Context, found *check.Collector, link hw.Link),
) func(context.Context, *check.Collector) {
	return func(ctx context.Context, found *check.Collector) {
		for _, link := range carrying(s) {
			if len(link.Networks) > 0 {
				look(ctx, found, link)
			}
		}
	}
}

func shareNetwork(a, b hw.Link) bool {
	return slices.ContainsFunc(a.Networks, func(n netip.Prefix) bool { return n.Addr().Is4() && slices.ContainsFunc(b.Networks, n.Overlaps) })
}

// AddressChecks look at the IP side of RDMA. With a peer, which may be nil, they also compare the two ends.
// The rails are followed to that peer, or else to their neighbours.
func AddressChecks(s, peer *hw.Survey, neighbours []Neighbour) []check.Check {
	return []check.Check{{
		Code: "network.no-address", Severity: check.Fail, Step: "network", Hides: []string{"network.peer-mismatch"},
		Why: "RoCE and iWARP find the other end by its IP address.",
		Look: func(_ context.Context, found *check.Collector) {
			rails := slices.DeleteFunc(carrying(s), func(l hw.Link) bool { return s.Role(l.Port) != hw.Fabric })
			bare := slices.DeleteFunc(slices.Clone(rails), func(l hw.Link) bool { return len(l.Networks) > 0 || !s.Whole() && !s.KnowsGIDs(l.Port) })
			for _, link := range bare {
				// Where half or more have none, those may be a second port that was cabled for later.
				found.Add(link.Base().Name, "Run rdma-setup, which gives it one that survives a reboot.", "%s has no IP address.", link.Base().Name).
					When(len(bare) < len(rails), check.Warn).When(len(bare) < len(rails) && 2*len(bare) >= len(rails), check.Info)
			}
		},
	}, {
		Code: "network.peer-mismatch", Severity: check.Fail, Hides: []string{"network.mtu-mismatch", CodeUnreachable},
		Why: "Both ends need an active port of the same kind: InfiniBand, RoCE or iWARP.",
		Look: func(_ context.Context, found *check.Collector) {
			if peer != nil && s.FabricWorks() &&
				!slices.ContainsFunc(transports(s), func(t string) bool { return slices.Contains(transports(peer), t) }) {
				found.Add(peer.Hostname(), "Run rdma-setup doctor on the peer. On a dual-mode card, switch the port's mode.",
					"This node speaks %s, and %s speaks %s.",
					strings.Join(transports(s), " and "), peer.Hostname(), cmp.Or(strings.Join(transports(peer), " and "), "nothing"))
			}
		},
	}, {
		Code: "network.gid-unusable", Severity: check.Fail,
		Why: "A GID is a port's copy of an IP address. The two ends need GIDs of one type and family, and not link-local ones.",
		Look: func(_ context.Context, found *check.Collector) {
			findPortsWithoutGIDs(found, s)
			for _, link := range carrying(s) {
				findUnusableGIDs(found, s, peer, link)
			}
		},
	}, {
		Code: "network.mtu-mismatch", Severity: check.Fail, Step: "network",
		Why: "Small messages pass and large ones vanish, so a connection starts and then hangs.",
		Look: func(ctx context.Context, found *check.Collector) {
			if differs := compareMTU(found, s, peer); !differs {
				findLargePacketsLost(found, reach(ctx, s, peer, neighbours))
			}
		},
	}, reachCheck(s, peer, neighbours), {
		Code: "network.firewall", Severity: check.Fail, Step: "network",
		Why: "Soft-RoCE travels as UDP to port 4791, and perftest starts with a TCP connection to port 18515.",
		Look: func(ctx context.Context, found *check.Collector) {
			for _, hole := range Blocked(ctx, s) {
				found.Add(hole.Link, "Run rdma-setup, which opens that port for this network only. Never switch the firewall off.",
					"The firewall drops %s port %d on %s.", strings.ToUpper(hole.Protocol), hole.Port, hole.Link).
					When(hole.Port == perftestPort, check.Warn)
			}
		},
	}, {
		Code: "network.shared-subnet", Severity: check.Warn, Step: "network",
		Why:  "Linux answers for both addresses on either interface and sends through the first, so one card's traffic ends up on the other.",
		Look: func(ctx context.Context, found *check.Collector) { findSharedSubnets(ctx, found, s) },
	}, {
		Code: "network.gid-table-full", Severity: check.Info,
		Why: "A further address or VLAN would get no GID, and so no RDMA.",
		Look: onCarrying(s, func(_ context.Context, found *check.Collector, link hw.Link) {
			if slots := len(s.List(link.Port.File("gids"))); link.IsRoCE() && slots >= 8 && slots == len(link.Port.GIDs) {
				found.Add(link.Name, "Remove addresses that are not needed.", "All %d GID slots of %s are in use.", slots, link.Port)
			}
		}),
	}, {
		Code: "network.small-mtu", Severity: check.Info,
		Why: "RoCE is fastest with packets of 4096 bytes, which need an MTU above 4200.",
		Look: onCarrying(s, func(_ context.Context, found *check.Collector, link hw.Link) {
			if holder := link.Holder(); link.IsRoCE() && link.Device.Parent == "" && holder.MTU > 0 && holder.MTU < 4200 {
				found.Add(holder.Name, "If your switches allow it, set mtu = \"9000\" under [network] on every node.",
					"%s has an MTU of %d.", holder.Name, holder.MTU)
			}
		}),
	}, {
		Code: "network.pfc-off", Severity: check.Info, Step: "lossless",
		Why: "RoCE slows sharply when packets are lost. Priority flow control, or ECN, prevents that on a busy network.",
		Look: onCarrying(s, func(ctx context.Context, found *check.Collector, link hw.Link) {
			if !link.IsRoCE() || link.Device.Parent != "" {
				return
			}
			output, err := s.Query(ctx, "dcb", "pfc", "show", "dev", link.Name)
			if err == nil && strings.Contains(output, ":off") && !strings.Contains(output, ":on") {
				found.Add(link.Name, "Set it as your switches have it: rdma-setup --only lossless.",
					"%s has no priority flow control.", link.Name)
			}
		}),
	}}
}

// transports lists what a node's active rails speak.
func transports(s *hw.Survey) []string {
	var kinds []string
	for _, port := range s.Rails() {
		if kind := string(s.DeviceNamed(port.Device).Transport(port)); port.Active() && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
