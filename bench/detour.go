package bench

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
)

// Where rails share a network, a connection that names no source address leaves by the first of them.
// That rail may have no cable to the address that is called, so perftest's own connections need help.

// detoured reports whether the client would call the server's address through another interface than the path's.
func (p Path) detoured() bool {
	via := p.Client.View.RouteTo(p.Server.network.Addr())
	return !p.Loopback() && p.Client.network.Contains(p.Server.network.Addr()) && via != "" && via != p.Client.link
}

// routeHandshakes has each detoured rail's handshake go to an address that the client does reach: that of the rail
// which it would leave by, or else the one that ssh used. The data still takes the rail's own GID.
func (p Pairing) routeHandshakes() {
	for i, rail := range p.Rails {
		if !rail.detoured() {
			continue
		}
		var reachable netip.Addr
		for _, other := range p.Usable() {
			if other.Client.link == rail.Client.View.RouteTo(other.Server.network.Addr()) && !reachable.IsValid() {
				reachable = other.Server.network.Addr()
			}
		}
		p.Rails[i].handshake = cmp.Or(reachable, rail.Server.reachedByIPv4())
	}
}

// sourceOption came to perftest in 2023. The older --source_ip is listed in the help, but has no effect.
const sourceOption = "--bind_source_ip"

// FindSourceOption asks whether the client's perftest can be told a source address, if any rail is detoured.
// The connection manager picks its device by that address, so another rail's will not do for it.
func (p Pairing) FindSourceOption(ctx context.Context) {
	i := slices.IndexFunc(p.Rails, Rail.detoured)
	if i < 0 {
		return
	}
	help, _ := p.Rails[i].Client.View.Query(ctx, "ib_write_bw", "--help") // it may end with status 1
	for i, rail := range p.Rails {
		p.Rails[i].bindsSource = rail.detoured() && strings.Contains(help, sourceOption)
	}
}

// checkSource refuses a test that would connect from the wrong rail.
func (t Test) checkSource(path Path) error {
	if !t.connectsByCM(path) || !path.detoured() || path.bindsSource {
		return nil
	}
	return fault(codeUnsupported, t.Program(),
		"This perftest is too old to connect from "+path.Client.Port.String()+", which shares its network.",
		"The connection manager takes the network's first rail unless it is given a source address, with "+sourceOption+".",
		"Give each rail a network of its own, or make a current perftest with \"rdma-setup userspace build perftest\".")
}
