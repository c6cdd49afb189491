package fabric

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// IPoIB's modes, and the largest packet of each. In datagram mode the subnet manager can set a lower limit.
const (
	DatagramMode  = "datagram"
	ConnectedMode = "connected"
	DatagramMTU   = 4092
	ConnectedMTU  = 65520
	// UsualDatagramMTU is the limit under opensm's default settings.
	UsualDatagramMTU = 2044
)

// RaiseGroupMTU says how the manager's limit is lifted. opensm's doc/partition-config.txt has the file's format.
const RaiseGroupMTU = "Give the default partition mtu=5 in the manager's partitions.conf, and restart the manager."

func modeRuleFile(link string) string { return "/etc/udev/rules.d/90-rdma-setup-" + link + ".rules" }

// planModeRule has udev set the mode at boot. systemd-networkd documents an [IPoIB] section for that, which netplan uses too,
// but version 252 logs "Unknown section 'IPoIB'" and ignores it.
func (s Settings) planModeRule(view *host.View) []change.Action {
	file := modeRuleFile(s.Link.Name)
	if s.Mode == "" || s.Mode == DatagramMode && !view.Exists(file) {
		return nil // every interface starts in datagram mode
	}
	return change.EnsureFile(view, "Set the mode at every boot, through udev", file, assets.Render("ipoib-mode.rules", s))
}

// modeIsIgnored reports whether our files ask for connected mode only in a way that has no effect at boot.
func modeIsIgnored(view *host.View, link string) bool {
	rule := view.Text(modeRuleFile(link))
	if rule != "" {
		return strings.Contains(rule, `ATTR{mode}="connected"`)
	}
	return strings.Contains(ownNetworkdSettings(view, link), "Mode=connected") ||
		strings.Contains(view.Text(netplanFile(link)), "infiniband-mode: connected")
}

// MTUIsCapped reports whether an interface has been given an MTU, and the manager's broadcast group holds it lower.
// The kernel takes such an MTU without an error.
func MTUIsCapped(view *host.View, link hw.Interface, wanted int) bool {
	if !link.IPoIB || link.Mode == ConnectedMode || link.MTU == 0 || link.MTU >= wanted || wanted > DatagramMTU {
		return false
	}
	return slices.Contains(ownWords(view, link.Name), strconv.Itoa(wanted)) ||
		strings.Contains(ownProfile(view, link.Name), "mtu="+strconv.Itoa(wanted))
}

// IPoIBChecks look for settings of IP over InfiniBand that do not hold, or will not after a reboot.
// wantedMTU is the one that was last answered, or 0.
func IPoIBChecks(s *hw.Survey, wantedMTU func() int) []check.Check {
	return []check.Check{{
		Code: "network.mode-not-kept", Severity: check.Warn, Step: "network",
		Why: "systemd passes over the setting, so after a boot the interface is in datagram mode, with small packets.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, link := range s.Links {
				// Of somebody else's file, only the outcome shows whether this systemd reads it.
				theirs := link.Mode == DatagramMode && strings.Contains(s.Text(networkFileOf(s.View, link.Name)), "Mode=connected")
				if link.Port.InfiniBand && (theirs || modeIsIgnored(s.View, link.Name)) {
					found.Add(link.Name, "Run \"rdma-setup doctor --fix\", which has udev set the mode.",
						"%s is meant to be in connected mode, but nothing sets that at boot.", link.Name).
						Suggest(map[string]string{"network.ipoib_mode": ConnectedMode})
				}
			}
		},
	}, {
		Code: "network.mtu-capped", Severity: check.Warn,
		Why: "In datagram mode, no packet can be larger than those of the broadcast group that the subnet manager makes.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, link := range s.RailLinks() {
				if holder := link.Holder(); link.Port.Active() && MTUIsCapped(s.View, holder, wantedMTU()) {
					found.Add(holder.Name, RaiseGroupMTU, "%s is set to an MTU of %d, and has only %d.", holder.Name, wantedMTU(), holder.MTU)
				}
			}
		},
	}, {
		Code: "network.ipoib-mode", Severity: check.Info,
		Why: "Connected mode pays only with a large MTU.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, link := range s.Links {
				if link.Mode == ConnectedMode && link.MTU > 0 && link.MTU <= DatagramMTU {
					found.Add(link.Name, "Set mtu = \"65520\" under [network], or use datagram mode.",
						"%s is in connected mode with an MTU of only %d.", link.Name, link.MTU)
				}
			}
		},
	}}
}
