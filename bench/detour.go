package bench

import (
	"cmp"
	"context"
	"net/netip"
	"regexp"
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

// sourceOption matches both names that perftest has had for it.
var sourceOption = regexp.MustCompile(`--(bind_)?source_ip`)

// FindSourceOption asks the client's perftest how it is told a source address, if any rail is detoured.
// The connection manager picks its device by that address, so another rail's will not do for it.
func (p Pairing) FindSourceOption(ctx context.Context) {
	option, asked := "", false
	for i, rail := range p.Rails {
		if rail.detoured() && !asked {
			help, _ := rail.Client.View.Query(ctx, "ib_write_bw", "--help") // it may end with status 1
			option, asked = sourceOption.FindString(help), true
		}
		if rail.detoured() {
			p.Rails[i].sourceOption = option
		}
	}
}
