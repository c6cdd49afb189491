package bench

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
)

// srd is what Amazon's EFA speaks.
const srd hw.Transport = "SRD"

// Node is a machine that can take part in a test.
type Node struct {
	Name     string
	View     *host.View
	Programs host.Programs
	Reached  netip.Addr // where it was found; unset for this machine
	// MayVanish means that its programs would not fail soon if it went down, so a test must listen for its pulse.
	MayVanish bool
	// Device and Port narrow the choice, where they are set.
	Device string
	Port   int
	// Typist stands in for the view and the programs of a peer that ssh cannot reach.
	// It has somebody start a server there, and returns when they have.
	Typist func(ctx context.Context, command []string) error
}

// Patterns names the files that a test reads on a peer.
func Patterns() []string {
	return slices.Concat(hw.DevicePatterns(), CounterPatterns(),
		[]string{"/proc/net/tcp", "/proc/net/tcp6", "/proc/net/route", "/proc/self/status",
			"/sys/devices/system/node/online", "/sys/class/infiniband/*/device/numa_node", "/sys/class/infiniband/*/device/local_cpulist"})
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
}

// ends lists the ways in which a node could take part.
func ends(node Node) ([]End, error) {
	var found []End
	finding := fault(codeNoDevice, node.Name, node.Name+" has no RDMA device.", "A test needs working RDMA at both ends.",
		"Run rdma-setup on "+node.Name+" first.")
	survey := hw.NewSurvey(node.View)
	for _, device := range survey.Devices {
		for _, port := range device.Ports {
			if node.Device != "" && node.Device != device.Name || node.Port != 0 && node.Port != port.Number {
				finding = cmp.Or(notThatPort(finding, node, survey.Ports()), finding)
				continue
			}
			end := newEnd(node, survey, device, port)
			switch {
			case !port.Active():
				if finding.Code != "network.no-address" {
					finding = inactive(node, port)
				}
			case port.InfiniBand || end.transport == srd:
				found = append(found, end)
			default:
				found = append(found, end.addressed()...)
				finding = fault("network.no-address", node.Name, fmt.Sprintf("%s on %s has no IPv4 address.", port, node.Name),
					"RoCE and iWARP find the other end by its IP address.", "Give the port's network interface an address.")
			}
		}
	}
	if len(found) == 0 {
		return nil, finding
	}
	return found, nil
}

// notThatPort returns nil once a port that was asked for has been found.
func notThatPort(sofar *check.Finding, node Node, ports []hw.Port) *check.Finding {
	if sofar.Code != codeNoDevice {
		return nil
	}
	var names []string
	for _, port := range ports {
		names = append(names, port.String())
	}
	return fault("bench.no-such-port", node.Name, node.Name+" does not have the device or port that was asked for.",
		"It has "+strings.Join(names, ", ")+".", "Name one of those, or leave the choice to rdma-setup.")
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

func newEnd(node Node, survey *hw.Survey, device hw.Device, port hw.Port) End {
	end := End{Node: node, Port: port, device: device, transport: device.Transport(port), gid: -1}
	if family := device.Family(node.View); family != nil {
		end.family = *family
	}
	if slices.Contains(end.family.Transports, srd) {
		end.transport, end.gid = srd, 0
	}
	for _, link := range survey.Links {
		if link.Port.String() == port.String() {
			end.link = link.Name
		}
	}
	for _, address := range node.View.Addresses() {
		if address.Interface == end.link && address.Prefix.Addr().Is4() && !end.network.IsValid() {
			end.network = address.Prefix
		}
	}
	end.cores, end.farCores = nearCores(node.View, device)
	return end
}

// addressed gives one end for each IPv4 address of an Ethernet port, RoCE v2 first since it crosses routers.
func (e End) addressed() []End {
	var v2, others []End
	for _, address := range e.View.Addresses() {
		end := e
		end.network = address.Prefix
		if !address.Prefix.Addr().Is4() {
			continue
		}
		if e.device.IWARP && address.Interface == e.link {
			others = append(others, end)
		}
		for _, gid := range e.Port.GIDs {
			end.gid, end.link = gid.Index, address.Interface
			switch {
			case e.device.IWARP || gid.Address != address.Prefix.Addr():
			case gid.RoCEv2:
				v2 = append(v2, end)
			default:
				others = append(others, end)
			}
		}
	}
	return slices.Concat(v2, others)
}

func (e End) hardwareAddress() string { return e.View.Text("/sys/class/net/" + e.link + "/address") }

// nearCores lists the cores beside an adapter, on a machine where some are further from it than others.
func nearCores(view *host.View, device hw.Device) (cores string, barred bool) {
	cores = view.Text(device.File("device/local_cpulist"))
	if cores == "" || !strings.ContainsAny(view.Text("/sys/devices/system/node/online"), ",-") ||
		view.Int(device.File("device/numa_node")) < 0 {
		return "", false
	}
	_, allowed, known := strings.Cut(view.Text("/proc/self/status"), "Cpus_allowed_list:")
	allowed, _, _ = strings.Cut(allowed, "\n")
	if known && !overlap(cores, allowed) {
		return "", true
	}
	return cores, false
}

// overlap compares two lists such as "0-7,16".
func overlap(a, b string) bool {
	bounds := func(span string) (low, high int) {
		from, to, isRange := strings.Cut(strings.TrimSpace(span), "-")
		low, _ = strconv.Atoi(from)
		if !isRange {
			return low, low
		}
		high, _ = strconv.Atoi(to)
		return low, high
	}
	for x := range strings.SplitSeq(a, ",") {
		for y := range strings.SplitSeq(b, ",") {
			xLow, xHigh := bounds(x)
			if yLow, yHigh := bounds(y); xLow <= yHigh && yLow <= xHigh {
				return true
			}
		}
	}
	return false
}
