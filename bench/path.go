package bench

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

const defaultTCPPort = 18515

// Node is a machine that can take part in a test.
type Node struct {
	Name     string
	View     *host.View
	Programs host.Programs
	Reached  netip.Addr // where ssh found it; unset for this machine
}

// Patterns names the files that FindPath reads on a peer.
func Patterns() []string { return append(hw.DevicePatterns(), "/proc/net/tcp", "/proc/net/tcp6") }

// End is one side of a test.
type End struct {
	Node
	Port      hw.Port
	iwarp     bool
	transport hw.Transport
	gid       int          // -1 where perftest needs none
	network   netip.Prefix // unset on InfiniBand
}

// Path is two ends that should be able to talk.
type Path struct {
	Client, Server End
	address        netip.Addr // where the client finds the server
	tcpPort        int
}

// FindPath chooses a port and a GID on each node. It looks afresh every time, because GID indexes move.
// For a test of one machine against itself, pass it twice.
func FindPath(client, server Node) (Path, error) {
	near, err := ends(client)
	if err != nil {
		return Path{}, err
	}
	far, err := ends(server)
	if err != nil {
		return Path{}, err
	}
	var best Path
	bestScore := 0
	for _, a := range near {
		for _, b := range far {
			if score := affinity(a, b); score > bestScore {
				best, bestScore = Path{Client: a, Server: b}, score
			}
		}
	}
	if bestScore == 0 {
		return Path{}, &check.Finding{
			Code: "bench.no-common-transport", Severity: check.Fail, Subject: server.Name,
			Observed: fmt.Sprintf("%s speaks %s, and %s speaks %s.", client.Name, near[0].transport, server.Name, far[0].transport),
			Why:      "Both ends must use the same kind of RDMA.",
			Fix:      "Choose a peer with the same kind of adapter.",
		}
	}
	best.address = cmp.Or(best.Server.network.Addr(), server.Reached, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	best.tcpPort = freePort(server.View)
	return best, nil
}

func affinity(a, b End) int {
	switch {
	case a.transport != b.transport:
		return 0
	case a.network.Contains(b.network.Addr()):
		return 3
	case a.Port.Device == b.Port.Device && a.Port.Number == b.Port.Number:
		return 2 // like nodes are usually cabled alike
	}
	return 1
}

// ends lists the ways in which a node could take part.
func ends(node Node) ([]End, error) {
	var found []End
	finding := &check.Finding{
		Code: "bench.no-device", Severity: check.Fail, Subject: node.Name,
		Observed: node.Name + " has no RDMA device.",
		Why:      "A test needs working RDMA at both ends.",
		Fix:      "Run rdma-setup on " + node.Name + " first.",
	}
	for _, device := range hw.Devices(node.View) {
		for _, port := range device.Ports {
			end := End{Node: node, Port: port, iwarp: device.IWARP, transport: device.Transport(port), gid: -1}
			switch {
			case port.Active() && port.InfiniBand:
				found = append(found, end)
			case port.Active():
				found = append(found, end.addressed(device)...)
				finding.Code, finding.Observed = "network.no-address", fmt.Sprintf("%s on %s has no IPv4 address.", port, node.Name)
				finding.Why, finding.Fix = "RoCE and iWARP find the other end by its IP address.", "Give the port's network interface an address."
			case finding.Code == "bench.no-device":
				finding.Code, finding.Observed = "network.no-link", fmt.Sprintf("%s on %s is %s, not ACTIVE.", port, node.Name, port.State)
				finding.Why = "perftest needs an active port, even to test a machine against itself."
				finding.Fix = "Check the cable. On InfiniBand, a subnet manager must also be running."
			}
		}
	}
	if len(found) == 0 {
		return nil, finding
	}
	return found, nil
}

// addressed gives one end for each IPv4 address of an Ethernet port, RoCE v2 first since it crosses routers.
func (e End) addressed(device hw.Device) []End {
	var v2, others []End
	for _, gid := range e.Port.GIDs {
		for _, address := range e.View.Addresses() {
			end := e
			end.network = address.Prefix
			switch {
			case !address.Prefix.Addr().Is4():
			case e.iwarp && address.Interface == cmp.Or(gid.Interface, device.Interface(e.View)):
				others = append(others, end)
			case !e.iwarp && address.Prefix.Addr() == gid.Address:
				if end.gid = gid.Index; gid.RoCEv2 {
					v2 = append(v2, end)
				} else {
					others = append(others, end)
				}
			}
		}
	}
	return slices.Concat(v2, others)
}

func freePort(view *host.View) int {
	sockets := view.Text("/proc/net/tcp") + view.Text("/proc/net/tcp6")
	port := defaultTCPPort
	for strings.Contains(sockets, fmt.Sprintf(":%04X ", port)) {
		port++
	}
	return port
}
