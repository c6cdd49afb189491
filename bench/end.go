package bench

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

const srd = hw.SRD

// Node is a machine that can take part in a test.
type Node struct {
	Name     string
	View     *host.View
	Programs host.Programs
	Reached  netip.Addr // where it was found; unset for this machine
	// MayVanish means that its programs would not fail soon if it went down, so a test must listen for its pulse.
	MayVanish bool
	// Tunnel, which may be nil, has one of this machine's TCP ports lead to the same one on the node, until stop is called.
	Tunnel func(ctx context.Context, port int) (stop func(), err error)
	// Survey, which may be nil, has the roles that the admin has given the node's ports.
	Survey *hw.Survey
	// Device and Port narrow the choice, where they are set.
	Device string
	Port   int
	// Typist stands in for the view and the programs of a peer that ssh cannot reach.
	// It has somebody start a server there, and returns when they have.
	Typist func(ctx context.Context, command []string) error
}

func (n Node) namesPort() bool { return n.Device != "" || n.Port != 0 }

// Patterns names the files that a test reads on a peer.
func Patterns() []string {
	patterns := []string{"/proc/net/tcp", "/proc/net/tcp6", "/proc/self/status", "/sys/devices/system/node/online",
		"/sys/class/net/*/bonding/mode"}
	for _, file := range []string{"ports/*/pkeys/?", "device/numa_node", "device/local_cpulist"} {
		patterns = append(patterns, "/sys/class/infiniband/*/"+file)
	}
	return slices.Concat(hw.DevicePatterns(), CounterPatterns(), patterns, peerMemoryFiles, []string{nvidiaDriver, amdDriver})
}

// End is one side of a test.
type End struct {
	Node
	Port      hw.Port
	device    hw.Device
	family    hw.Family // zero where the catalogue does not know the device
	transport hw.Transport
	link      string       // the network interface, if there is one
	gid       int          // -1 where perftest needs none
	network   netip.Prefix // unset on InfiniBand without IPoIB
	cores     string       // to run on; empty for any
	farCores  bool         // it may run only on cores that are far from the adapter

	// cabled is the network to which set-up has followed its cable, if it has. It holds also while the port is down.
	cabled       netip.Prefix
	role         hw.Role
	order        int  // among the node's ports of that role
	preferred    bool // it has the best of its port's addresses and GIDs
	pkeyIndex    int
	ethernetGbps float64
	bondMembers  int            // those that carry traffic at once; 0 without a bond
	fault        *check.Finding // why it cannot take part
}

// Address is the end's IP address, or "".
func (e End) Address() string {
	if !e.network.IsValid() {
		return ""
	}
	return e.network.Addr().String()
}

// ends lists the ways in which a node could take part. A port that cannot is there too, with its fault.
// Unless a port is named on either node, the management port is not among them.
func ends(node Node, anyRole bool) ([]End, error) {
	survey := node.Survey
	if survey == nil {
		survey = hw.NewSurvey(node.View)
	}
	ports := survey.PortsOf(hw.Fabric, hw.Secondary)
	switch {
	case node.namesPort():
		ports = slices.DeleteFunc(survey.Ports(), func(port hw.Port) bool {
			return node.Device != "" && node.Device != port.Device || node.Port != 0 && node.Port != port.Number
		})
	case anyRole:
		ports = survey.PortsOf(hw.Fabric, hw.Secondary, hw.Management)
	case len(survey.Rails()) == 0:
		ports = nil
	}
	if len(ports) == 0 {
		return nil, noPort(node, survey)
	}
	// The fabric comes first, also for the fault that is reported when nothing can be measured.
	slices.SortStableFunc(ports, func(a, b hw.Port) int {
		return slices.Index(hw.Roles(), survey.Role(a)) - slices.Index(hw.Roles(), survey.Role(b))
	})
	var found []End
	counts := map[hw.Role]int{}
	for _, port := range ports {
		end := newEnd(node, survey, port)
		end.order = counts[end.role]
		counts[end.role]++
		found = append(found, end.ways(survey)...)
	}
	return found, nil
}

func noPort(node Node, survey *hw.Survey) *check.Finding {
	var names []string
	for _, port := range survey.PortsOf(hw.Fabric, hw.Management, hw.Secondary, hw.Spare) {
		names = append(names, port.String())
	}
	switch {
	case len(names) == 0:
		return fault(codeNoDevice, node.Name, node.Name+" has no RDMA device.", "A test needs working RDMA at both ends.",
			"Run rdma-setup on "+node.Name+" first.")
	case node.namesPort():
		return fault("bench.no-such-port", node.Name, node.Name+" does not have the device or port that was asked for.",
			"It has "+strings.Join(names, ", ")+".", "Name one of those, or leave the choice to rdma-setup.")
	}
	return fault(codeNoDevice, node.Name, "The fabric of "+node.Name+" has no RDMA device.",
		"Its other ports are measured only when they are named: "+strings.Join(names, ", ")+".", "Run rdma-setup on "+node.Name+" first.")
}

func inactive(node Node, port hw.Port) *check.Finding {
	finding := fault("network.no-link", node.Name, fmt.Sprintf("%s on %s is %s, not ACTIVE.", port, node.Name, port.State),
		"perftest needs an ACTIVE port, even to test a machine against itself.",
		"Check the cable, and that the interface is up at both of its ends.")
	switch {
	case port.InfiniBand && port.Linked():
		finding.Code, finding.Fix = "subnet.no-manager", "The cable is fine. Start a subnet manager: the wizard's Subnet step does."
	case port.InfiniBand:
		finding.Why = "An InfiniBand card can talk to itself with no switch, but perftest refuses a port that is not ACTIVE, and an " +
			"uncabled one never is."
		finding.Fix = "Cable it to a switch, another node or the card's own second port, and start a subnet manager."
	}
	return finding
}

func newEnd(node Node, survey *hw.Survey, port hw.Port) End {
	device := survey.DeviceNamed(port.Device)
	end := End{Node: node, Port: port, device: device, transport: device.Transport(port), role: survey.Role(port), gid: -1, preferred: true}
	if family := device.Family(node.View); family != nil {
		end.family = *family
	}
	if end.transport == srd {
		end.gid = 0
	}
	if link, ok := survey.LinkOf(port); ok {
		end.link, end.network = link.Holder().Name, link.Holder().Address()
		if given, ok := survey.Cabled[end.link]; ok {
			end.cabled = cmp.Or(end.network, given).Masked()
		}
		end.ethernetGbps, end.bondMembers = survey.Gbps(port), survey.BondedInHardware(link)
	}
	end.cores, end.farCores = nearCores(node.View, device)
	return end
}

// ways gives one end for each IPv4 address of a RoCE port, and one for any other port.
// The holder's address comes first, and RoCE v2 before v1, since it crosses routers.
func (e End) ways(survey *hw.Survey) []End {
	if !e.Port.Active() {
		e.fault = inactive(e.Node, e.Port)
		return []End{e}
	}
	if !survey.NeedsAddress(e.Port) || e.device.IWARP && e.network.IsValid() {
		return []End{e}
	}
	link, _ := survey.LinkOf(e.Port)
	addresses := e.View.Addresses()
	for _, stacked := range link.Stack() {
		for _, network := range stacked.Networks {
			addresses = append(addresses, host.Address{Interface: stacked.Name, Prefix: network})
		}
	}
	var ways []End
	for _, gid := range e.Port.GIDs {
		// A tunnel can repeat the address of the interface under it, and gets GIDs of its own.
		i := slices.IndexFunc(addresses, func(a host.Address) bool {
			return a.Prefix.Addr() == gid.Address && cmp.Or(gid.Interface, a.Interface) == a.Interface
		})
		if way := e; i >= 0 && gid.Address.Is4() && !e.device.IWARP {
			way.gid, way.network, way.link = gid.Index, addresses[i].Prefix, addresses[i].Interface
			way.preferred = gid.RoCEv2 && way.link == e.link
			ways = append(ways, way)
		}
	}
	slices.SortStableFunc(ways, func(a, b End) int { return cmp.Compare(b.gidRank(), a.gidRank()) })
	if len(ways) == 0 {
		e.fault = fault("network.no-address", e.Name, fmt.Sprintf("%s on %s has no IPv4 address.", e.Port, e.Name),
			"RoCE and iWARP find the other end by its IP address.", "Give the port's network interface an address.")
		return []End{e}
	}
	return ways
}

func (e End) gidRank() int {
	switch {
	case e.preferred:
		return 2
	case slices.ContainsFunc(e.Port.GIDs, func(gid hw.GID) bool { return gid.Index == e.gid && gid.RoCEv2 }):
		return 1
	}
	return 0
}

func (e End) hardwareAddress() string { return e.View.Text("/sys/class/net/" + e.link + "/address") }
