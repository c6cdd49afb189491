package bench

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"

	"rdma-setup/internal/host"
)

const (
	defaultTCPPort = 18515
	// oneQueuePairFills is the fastest link that one connection fills. UCX puts one at about 300 Gb/s on NDR and XDR.
	oneQueuePairFills = 200
)

// Path is two ends that should be able to talk.
type Path struct {
	Client, Server End
	tcpPort        int
	// handshake and bindsSource are set where the path is detoured.
	handshake   netip.Addr
	bindsSource bool
}

func newPath(client, server End) Path {
	client.pkeyIndex, server.pkeyIndex = sharedPartition(client, server)
	return Path{Client: client, Server: server, tcpPort: freePort(server.View)}
}

// sharedPartition finds a partition in which two InfiniBand ports can talk: at least one must be a full member.
// perftest would take each port's first, which is often one in which all nodes are limited members.
func sharedPartition(a, b End) (aIndex, bIndex int) {
	const fullMember, slotsRead = 0x8000, 10
	key := func(end End, index int) int { return end.View.Int(end.Port.File("pkeys/" + strconv.Itoa(index))) }
	for i := 0; i < slotsRead && a.Port.InfiniBand; i++ {
		for j := range slotsRead {
			if near, far := key(a, i), key(b, j); near&^fullMember != 0 && near&^fullMember == far&^fullMember && (near|far)&fullMember != 0 {
				return i, j
			}
		}
	}
	return 0, 0
}

// Loopback reports whether the path stays within one machine.
func (p Path) Loopback() bool { return p.Client.View == p.Server.View }

// Software reports whether either end only imitates an adapter.
func (p Path) Software() bool {
	return p.Client.family.Software != "" || p.Server.family.Software != ""
}

// Operation is the one to measure when none is named. Only send works on every EFA.
func (p Path) Operation() string {
	if p.Client.transport == srd {
		return Send
	}
	return Write
}

// address is where the client finds the server. The connection manager picks its device by the address,
// so it must get the device's own. Otherwise it is only for the handshake, and the rail's own is the one that a firewall is opened for.
func (p Path) address(byCM bool) netip.Addr {
	own := p.Server.network.Addr()
	if !byCM && p.Server.Port.InfiniBand && !p.Client.network.Contains(own) {
		own = netip.Addr{} // InfiniBand needs no IP address, so the client may have none that leads there
	}
	if !byCM {
		own = cmp.Or(p.handshake, own)
	}
	return cmp.Or(own, p.Server.reachedByIPv4(), loopback)
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Handshake is the address that the client calls to begin a test.
func (p Path) Handshake() netip.Addr { return p.address(p.Client.device.IWARP) }

// reachedByIPv4 prefers an IPv4 address on the interface that ssh arrived at, since older perftests cannot use IPv6.
func (n Node) reachedByIPv4() netip.Addr {
	addresses := n.View.Addresses()
	i := slices.IndexFunc(addresses, func(a host.Address) bool { return a.Prefix.Addr() == n.Reached })
	for _, address := range addresses {
		if i >= 0 && n.Reached.Is6() && address.Interface == addresses[i].Interface && address.Prefix.Addr().Is4() {
			return address.Prefix.Addr()
		}
	}
	return n.Reached
}

// queuePairs is how many connections it takes to fill the path.
func (p Path) queuePairs() int {
	switch {
	case p.Software() || p.Client.transport == srd:
		return 1
	case p.Client.bondMembers > 1 || p.Server.bondMembers > 1:
		// Each stays on one member, and a hash picks that.
		return 4 * max(p.Client.bondMembers, p.Server.bondMembers)
	case p.Client.linkLimit().gbps > oneQueuePairFills || p.Client.family.ByProcessor:
		return 4
	}
	return 1
}

func freePort(view *host.View) int {
	sockets := view.Text("/proc/net/tcp") + view.Text("/proc/net/tcp6")
	port := defaultTCPPort
	// Only a listener is in the way. The last test's connections linger, and must not push us out of the firewall's range.
	for regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A`, port)).MatchString(sockets) {
		port++
	}
	return port
}
