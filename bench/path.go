package bench

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"

	"rdma-setup/internal/system/host"
)

const defaultTCPPort = 18515

// Path is two ends that should be able to talk.
type Path struct {
	Client, Server End
	tcpPort        int
}

// FindPath chooses a port and a GID on each node. It looks afresh every time, because GID indexes move.
// For a test of one machine against itself, pass it twice.
func FindPath(client, server Node) (Path, error) {
	near, err := ends(client)
	if err != nil {
		return Path{}, err
	}
	far, err := farEnds(server, near)
	if err != nil {
		return Path{}, err
	}
	var best Path
	bestScore := 0
	for _, a := range near {
		for _, b := range far {
			if score := affinity(a, b); score > bestScore {
				best, bestScore = Path{Client: a, Server: b, tcpPort: freePort(b.View)}, score
			}
		}
	}
	switch {
	case bestScore == 0:
		return Path{}, fault("bench.no-common-transport", server.Name,
			fmt.Sprintf("%s speaks %s, and %s speaks %s.", client.Name, near[0].transport, server.Name, far[0].transport),
			"Both ends must use the same kind of RDMA.", "Choose a peer with the same kind of adapter, in the same mode.")
	case best.Loopback() && best.Client.family.NoLoopback:
		return Path{}, fault("bench.no-loopback", client.Name, best.Client.device.Name+" cannot connect to its own node.",
			"This iWARP adapter has no path from its sender to its receiver. MPI must therefore use shared memory within the node.",
			"Name a peer to test against.")
	}
	return best, nil
}

// farEnds takes a peer that cannot be looked at to be of our own kind, and leaves its device and GID to its perftest.
func farEnds(server Node, near []End) ([]End, error) {
	if server.Typist == nil {
		return ends(server)
	}
	var far []End
	server.View = host.FromListing("")
	for _, end := range near {
		far = append(far, End{Node: server, transport: end.transport, gid: -1, network: netip.PrefixFrom(server.Reached, 32)})
		far[len(far)-1].Port.Device = server.Device
	}
	return far, nil
}

// affinity scores two ends by how likely they are to reach each other. Each sign outweighs all that follow it.
func affinity(a, b End) (score int) {
	if a.transport != b.transport {
		return 0
	}
	routed := func(from, to End) bool { return from.link != "" && from.View.RouteTo(to.network.Addr()) == from.link }
	score = 1
	for _, sign := range []bool{
		a.View == b.View && a.Port.String() == b.Port.String() && a.network == b.network,
		a.network.Contains(b.network.Addr()),
		routed(a, b),
		routed(b, a),
		b.Reached.IsValid() && b.Reached == b.network.Addr(),
		a.Port.String() == b.Port.String(), // like nodes are usually cabled alike
	} {
		score *= 2
		if sign {
			score++
		}
	}
	return score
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
// so it must get the device's own; otherwise any will do for the handshake, and ssh has proven one.
func (p Path) address(byCM bool) netip.Addr {
	own := p.Server.network.Addr()
	if p.Server.Port.InfiniBand && !byCM {
		own = netip.Addr{}
	}
	return cmp.Or(own, p.Server.Reached, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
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
