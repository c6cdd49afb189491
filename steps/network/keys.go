package network

import (
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/jobsettings"
	"rdma-setup/steps/step"
)

const keepMode = "keep"

var (
	interfaceKey = step.TextKey{
		Name:       "network.interface",
		About:      "the one interface to set up, or to put the software device on; empty for all rails",
		Default:    "All rails; for a new software device, one with a link and an address, and if possible no default route",
		Check:      fabric.CheckInterfaceName,
		MayBeEmpty: true,
		PerNode:    true,
		Role:       step.NodeInterface,
	}
	railsKey = step.TextKey{
		Name:    "network.rails",
		About:   "how the address is spread over the rails: a network for each, one for all, or only the first rail",
		Default: "first; the wizard gives each network that it finds a range",
		Allowed: []string{string(fabric.Separate), string(fabric.Shared), string(fabric.FirstOnly)},
		Role:    step.RailLayout,
	}
	expectKey = step.TextKey{
		Name:       "network.expect",
		About:      "the rails that doctor should find, and their speed in Gb/s, such as 8x400",
		Default:    "Those of the last set-up",
		Check:      parses(fabric.ParseExpectation),
		MayBeEmpty: true,
		Role:       step.ExpectedRails,
	}
	portModeKey = step.TextKey{
		Name:    "network.port_mode",
		About:   "what the fabric's dual-mode ports speak",
		Default: keepMode,
		Allowed: []string{keepMode, string(fabric.InfiniBand), string(fabric.Ethernet)},
	}
	addressKey = step.TextKey{
		Name:       "network.address",
		About:      "the address of the interface, or of the first rail, such as 192.168.100.5/24; empty for none",
		Default:    "None, or the one that it had at the last set-up",
		Check:      parses(fabric.ParseAddress),
		MayBeEmpty: true,
		PerNode:    true,
		Role:       step.NodeAddress,
	}
	linksKey = step.ListKey{
		Name:    "network.links",
		About:   "the rails, each INTERFACE=ADDRESS, or INTERFACE to keep its address; network.address and network.interface outrank it",
		Default: "What a cluster run finds by the cables",
		Check:   parses(fabric.ParseLink),
		PerNode: true,
		Role:    step.FoundLinks,
		Names:   nameRail,
	}
	neighboursKey = step.ListKey{
		Name:       "network.neighbours",
		About:      "whom doctor expects each rail to reach, each \"INTERFACE NODE ADDRESS\"",
		Default:    "What a cluster run finds by the cables",
		Check:      parses(fabric.ParseNeighbour),
		PerNode:    true,
		Role:       step.FoundNeighbours,
		NamesNodes: true,
	}
	lookFromKey = step.ListKey{
		Name:    "network.look_from",
		About:   "the interfaces to switch on, so that their cables can be found",
		Check:   fabric.CheckInterfaceName,
		PerNode: true,
		Role:    step.PortsToLookFrom,
	}
	mtuKey = step.NumberKey{
		Name:       "network.mtu",
		About:      "the largest packet of the interface, or of every rail, from 576 to 65520, or to 4092 in datagram mode; empty to keep it",
		Default:    "Unchanged; 65520 in connected mode",
		Check:      parses(fabric.ParseMTU),
		Routine:    true,
		MayBeEmpty: true,
	}
	ipoibModeKey = step.TextKey{
		Name:    "network.ipoib_mode",
		About:   "the mode of IP over InfiniBand",
		Default: "datagram, with a new address",
		Allowed: []string{fabric.DatagramMode, fabric.ConnectedMode},
		Routine: true,
	}
	unsetKey = step.ListKey{
		Name:    jobsettings.UnsetAnswer,
		About:   "NCCL's or UCX's variables to switch off in the files under /etc, for as long as they do not fit this machine",
		Default: "None",
		Allowed: jobsettings.Variables(),
	}
	firewallKey = step.YesNoKey{
		Name:    "network.firewall",
		About:   "whether to open RDMA's ports to the interface's own network",
		Default: "yes",
	}
)

// parses turns a parser into a check.
func parses[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}
