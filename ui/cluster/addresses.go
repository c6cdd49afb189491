package cluster

import (
	"fmt"
	"net/netip"
	"slices"

	"rdma-setup/internal/host"
)

// assignAddresses counts up from the first address, in the order of the nodes. A node that is down keeps its place.
// One that has an address in that network keeps it, and one on a cloud gets its own from there.
func assignAddresses(nodes []string, surveys map[string]reply, first netip.Prefix) (map[string]netip.Prefix, error) {
	assigned, held := map[string]netip.Prefix{}, map[netip.Addr]bool{}
	for node, survey := range surveys {
		for _, address := range survey.Addresses {
			if !first.Contains(address.Addr()) {
				continue
			}
			held[address.Addr()] = true
			// Of rails that share the network, the first has the lowest address.
			if !assigned[node].IsValid() || address.Addr().Less(assigned[node].Addr()) {
				assigned[node] = address
			}
		}
	}
	place, spare := first.Addr(), first.Addr()
	for range nodes {
		spare = spare.Next()
	}
	for _, node := range nodes {
		address := place
		place = place.Next()
		if survey, answered := surveys[node]; !answered || survey.Cloud || assigned[node].IsValid() {
			continue
		}
		for held[address] {
			address, spare = spare, spare.Next()
		}
		// The network's last address is for broadcast.
		if !first.Contains(address.Next()) {
			return nil, fmt.Errorf("counting up from %s leaves no address for %s; start lower, or use a larger network", first, node)
		}
		assigned[node] = netip.PrefixFrom(address, first.Bits())
	}
	return assigned, nil
}

// suggestPeerAddress ends like the peer's address in a network that both nodes are in, so that each further peer gets its own.
// Without such a network, it is the one after this node's.
func suggestPeerAddress(own netip.Prefix, here []host.Address, there []netip.Prefix) netip.Prefix {
	for _, theirs := range there {
		isShared := slices.ContainsFunc(here, func(ours host.Address) bool {
			return ours.Prefix.Contains(theirs.Addr()) && ours.Prefix.Addr() != theirs.Addr()
		})
		if !isShared || !theirs.Addr().Is4() || !theirs.Addr().IsGlobalUnicast() {
			continue
		}
		bytes := own.Addr().As4()
		bytes[3] = theirs.Addr().As4()[3]
		if address := netip.AddrFrom4(bytes); own.Contains(address) && address != own.Addr() {
			return netip.PrefixFrom(address, own.Bits())
		}
	}
	return netip.PrefixFrom(own.Addr().Next(), own.Bits())
}
