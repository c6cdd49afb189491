package fabric

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
)

// carrying lists the RoCE and iWARP links that are up.
func carrying(s *hw.Survey) []hw.Link {
	return slices.DeleteFunc(slices.Clone(s.Links), func(l hw.Link) bool { return l.Port.InfiniBand || !l.Port.Active() })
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
func AddressChecks(s, peer *hw.Survey) []check.Check {
	return []check.Check{{
		Code: "network.no-address", Severity: check.Fail, Step: "network", Hides: []string{"network.peer-mismatch"},
		Why: "RoCE and iWARP find the other end by its IP address.",
		Look: func(_ context.Context, found *check.Collector) {
			links := carrying(s)
			if len(links) > 0 && s.Whole() && !slices.ContainsFunc(links, func(l hw.Link) bool { return len(l.Networks) > 0 }) {
				found.Add(links[0].Name, "Run rdma-setup, which gives it one that survives a reboot.", "%s has no IP address.", links[0].Name).
					When(slices.ContainsFunc(s.Ports(), func(p hw.Port) bool { return p.InfiniBand && p.Active() }), check.Info)
			}
		},
	}, {
		Code: "network.peer-mismatch", Severity: check.Fail, Hides: []string{"network.mtu-mismatch"},
		Why: "Both ends need an active port of the same kind: InfiniBand, RoCE or iWARP.",
		Look: func(_ context.Context, found *check.Collector) {
			if peer != nil && s.Works() && !slices.ContainsFunc(transports(s), func(t string) bool { return slices.Contains(transports(peer), t) }) {
				found.Add(peer.Hostname(), "Run rdma-setup doctor on the peer. On a dual-mode card, switch the port's mode.",
					"This node speaks %s, and %s speaks %s.",
					strings.Join(transports(s), " and "), peer.Hostname(), cmp.Or(strings.Join(transports(peer), " and "), "nothing"))
			}
		},
	}, {
		Code: "network.gid-unusable", Severity: check.Fail,
		Why: "A GID is a port's copy of an IP address. The two ends need GIDs of one type and family, and not link-local ones.",
		Look: onCarrying(s, func(_ context.Context, found *check.Collector, link hw.Link) {
			if link.IsRoCE() && len(link.Port.GIDs) > 0 && len(link.RoutableGIDs()) == 0 {
				found.Add(link.Name, "Take the address off and put it on again; if that does not help, reboot.",
					"%s has an address, but %s has only link-local GIDs.", link.Name, link.Port)
			} else if far, ok := counterpart(link, peer); ok && link.IsRoCE() && !slices.ContainsFunc(link.RoutableGIDs(), func(near hw.GID) bool {
				return slices.ContainsFunc(far.RoutableGIDs(), func(g hw.GID) bool {
					return g.RoCEv2 == near.RoCEv2 && g.Address.Is4() == near.Address.Is4()
				})
			}) {
				found.Add(link.Name, "Give both ends an IPv4 address, and use cards that both do RoCE v2.",
					"%s and %s on %s have no GIDs of the same type and family.", link.Name, far.Name, peer.Hostname())
			}
		}),
	}, {
		Code: "network.mtu-mismatch", Severity: check.Fail, Step: "network",
		Why:  "Small messages pass and large ones vanish, so a connection starts and then hangs.",
		Look: func(ctx context.Context, found *check.Collector) { compareMTU(ctx, found, s, peer) },
	}, {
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
		Code: "network.shared-subnet", Severity: check.Warn,
		Why: "Linux answers for both addresses on either interface, so traffic for one card arrives at the other.",
		Look: func(ctx context.Context, found *check.Collector) {
			links := carrying(s)
			for i, a := range links {
				j := slices.IndexFunc(links[:i], func(b hw.Link) bool {
					return a.Name != b.Name && shareNetwork(a, b) && !slices.Equal(a.Networks, b.Networks)
				})
				if j >= 0 && !routesBySource(ctx, s, a.Name) {
					found.Add(a.Name, "Put each in a network of its own, or add a routing rule for each source address.",
						"%s and %s are in the same network.", links[j].Name, a.Name)
				}
			}
		},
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
			if link.IsRoCE() && link.Device.Parent == "" && link.MTU > 0 && link.MTU < 4200 {
				found.Add(link.Name, "If your switches allow it, set mtu = \"9000\" under [network] on every node.",
					"%s has an MTU of %d.", link.Name, link.MTU)
			}
		}),
	}, {
		Code: "network.pfc-off", Severity: check.Info,
		Why: "RoCE slows sharply when packets are lost. Priority flow control, or ECN, prevents that on a busy network.",
		Look: onCarrying(s, func(ctx context.Context, found *check.Collector, link hw.Link) {
			if !link.IsRoCE() || link.Device.Parent != "" {
				return
			}
			output, err := s.Query(ctx, "dcb", "pfc", "show", "dev", link.Name)
			if err == nil && strings.Contains(output, ":off") && !strings.Contains(output, ":on") {
				found.Add(link.Name, "Set it as your switches have it, for example: dcb pfc set dev "+link.Name+" prio-pfc 3:on",
					"%s has no priority flow control.", link.Name)
			}
		}),
	}, {
		Code: "network.ipoib-mode", Severity: check.Info,
		Why: "Connected mode pays only with a large MTU.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, link := range s.Links {
				if link.Mode == "connected" && link.MTU > 0 && link.MTU <= 4092 {
					found.Add(link.Name, "Set mtu = \"65520\" under [network], or use datagram mode.",
						"%s is in connected mode with an MTU of only %d.", link.Name, link.MTU)
				}
			}
		},
	}}
}

func transports(s *hw.Survey) []string {
	var kinds []string
	for _, device := range s.Devices {
		for _, port := range device.Ports {
			if kind := string(device.Transport(port)); port.Active() && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// counterpart is the peer's link that this one would talk to: in the same network, or else its only one of that kind.
func counterpart(link hw.Link, peer *hw.Survey) (hw.Link, bool) {
	if peer == nil {
		return hw.Link{}, false
	}
	alike := slices.DeleteFunc(slices.Clone(peer.Links), func(l hw.Link) bool {
		return !l.Port.Active() || l.Device.Transport(l.Port) != link.Device.Transport(link.Port)
	})
	if i := slices.IndexFunc(alike, func(l hw.Link) bool { return shareNetwork(link, l) }); i >= 0 {
		return alike[i], true
	}
	if len(alike) == 1 {
		return alike[0], true
	}
	return hw.Link{}, false
}

func compareMTU(ctx context.Context, found *check.Collector, s, peer *hw.Survey) {
	const headers = 28 // IP and ICMP
	for i, link := range s.Links {
		far, hasFar := counterpart(link, peer)
		sibling := slices.IndexFunc(s.Links[:i], func(l hw.Link) bool { return shareNetwork(l, link) && l.MTU > 0 && l.MTU != link.MTU })
		switch {
		case link.MTU == 0 || len(link.Networks) == 0:
		case hasFar && far.MTU > 0 && far.MTU != link.MTU:
			sign := found.Add(link.Name, "Give both the same, for example: ip link set dev "+link.Name+" mtu "+strconv.Itoa(far.MTU),
				"%s has an MTU of %d, and %s on %s has %d.", link.Name, link.MTU, far.Name, peer.Hostname(), far.MTU).
				When(link.Port.InfiniBand, check.Warn)
			sign.Suggest(map[string]string{"network.interface": link.Name, "network.mtu": strconv.Itoa(far.MTU)})
		case hasFar && len(far.Networks) > 0 && far.Networks[0].Addr().Is4():
			passes := func(size int) bool {
				_, err := s.Query(ctx, "ping", "-c", "2", "-w", "3", "-M", "do", "-s", strconv.Itoa(size-headers), far.Networks[0].Addr().String())
				return err == nil
			}
			if passes(100) && !passes(link.MTU) {
				found.Add(link.Name, "Raise the MTU on the switches between them, or lower it on both nodes.",
					"Packets of %d bytes do not reach %s, though small ones do.", link.MTU, peer.Hostname())
			}
		case sibling >= 0:
			found.Add(link.Name, "Give every interface in one network the same MTU.", "%s has an MTU of %d, and %s in the same network has %d.",
				link.Name, link.MTU, s.Links[sibling].Name, s.Links[sibling].MTU).When(true, check.Warn)
		}
	}
}

// routesBySource looks for the two usual cures: routing rules, or an interface that answers only for its own address.
func routesBySource(ctx context.Context, s *hw.Survey, link string) bool {
	const defaultRules = 3
	for _, setting := range []string{"all/arp_ignore", "all/arp_filter", link + "/arp_ignore", link + "/arp_filter"} {
		if s.Int("/proc/sys/net/ipv4/conf/"+setting) > 0 {
			return true
		}
	}
	rules, _ := s.Query(ctx, "ip", "rule", "show")
	return strings.Count(rules, "lookup") > defaultRules
}
