package fabric

import (
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
)

// sharingNetworks lists the active links' interfaces that are in one network with another of them.
func sharingNetworks(s *hw.Survey) (groups [][]hw.Link) {
	for _, link := range s.Links {
		own := link.Holder()
		if !link.Port.Active() || s.Role(link.Port) == hw.Internal || !own.Address().IsValid() {
			continue
		}
		i := slices.IndexFunc(groups, func(group []hw.Link) bool { return group[0].Holder().Address().Overlaps(own.Address()) })
		if i < 0 {
			groups = append(groups, []hw.Link{link})
		} else if !slices.ContainsFunc(groups[i], func(other hw.Link) bool { return other.Holder().Name == own.Name }) {
			groups[i] = append(groups[i], link)
		}
	}
	return slices.DeleteFunc(groups, func(group []hw.Link) bool { return len(group) < 2 })
}

// SharingRails lists the active rails that are in one network with another rail.
func SharingRails(s *hw.Survey) (links []hw.Link) {
	for _, group := range sharingNetworks(s) {
		if rails := slices.DeleteFunc(group, func(l hw.Link) bool { return s.Role(l.Port) != hw.Fabric }); len(rails) > 1 {
			links = append(links, rails...)
		}
	}
	return links
}

func findSharedSubnets(ctx context.Context, found *check.Collector, s *hw.Survey) {
	for _, group := range sharingNetworks(s) {
		fix := "Run rdma-setup, which writes the ARP settings and a routing rule for each address. Or give each a network of its own."
		if slices.ContainsFunc(group, func(l hw.Link) bool { return s.Role(l.Port) != hw.Fabric }) {
			fix = "Give each a network of its own. Otherwise each needs arp_ignore = 1, arp_announce = 2 and a routing rule for its address."
		}
		for i, link := range group {
			own, other := link.Holder(), group[max(1-i, 0)].Holder().Name
			route := AskRoute(ctx, s.View, own.Address())
			strict := effective(s.View, own.Name, "rp_filter") == 1
			problem := ""
			switch {
			case route.Known && route.Interface != own.Name:
				problem = "what is sent from " + own.Address().Addr().String() + " leaves by " + route.Interface
			case i == 0:
				// The main table favours one of them, and one finding for the pair is enough.
			case !answersOnlyForItself(s.View, own.Name):
				problem = "each answers ARP for the other's address"
			case !route.Known && strict && !hasRuleOnFile(s.View, own.Address().Addr()):
				problem = "no routing rule for " + own.Address().Addr().String() + " can be seen"
			}
			if problem == "" {
				continue
			}
			if strict {
				problem += ". With rp_filter at 1, what arrives on the wrong interface is dropped"
			}
			// InfiniBand's own traffic needs no address, so there only programs that connect by one are affected.
			found.Add(own.Name, fix, "%s and %s are in the same network, and %s.", other, own.Name, problem).
				When(link.Port.InfiniBand && !strict, check.Info)
		}
	}
}
