package network

import (
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

const (
	keepMode      = "keep"
	datagramMode  = "datagram"
	connectedMode = "connected"
)

var (
	interfaceKey = step.TextKey{
		Name:    "network.interface",
		About:   "the interface to set up, or to put the software device on",
		Default: "One with a link and an address, and if possible no default route",
		Check:   fabric.CheckInterfaceName,
		PerNode: true,
	}
	portModeKey = step.TextKey{
		Name:    "network.port_mode",
		About:   "what dual-mode ports speak",
		Default: keepMode,
		Allowed: []string{keepMode, string(fabric.InfiniBand), string(fabric.Ethernet)},
	}
	addressKey = step.TextKey{
		Name:       "network.address",
		About:      "the interface's address, such as 192.168.100.5/24; empty for none",
		Default:    "None, or the one that it had at the last set-up",
		Check:      parses(fabric.ParseAddress),
		MayBeEmpty: true,
		PerNode:    true,
		Role:       step.NodeAddress,
	}
	mtuKey = step.NumberKey{
		Name:       "network.mtu",
		About:      "the interface's largest packet, from 576 to 65520; empty to keep it",
		Default:    "Unchanged; 65520 in connected mode",
		Check:      parses(fabric.ParseMTU),
		MayBeEmpty: true,
	}
	ipoibModeKey = step.TextKey{
		Name:    "network.ipoib_mode",
		About:   "the mode of IP over InfiniBand",
		Default: "datagram, with a new address",
		Allowed: []string{datagramMode, connectedMode},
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
