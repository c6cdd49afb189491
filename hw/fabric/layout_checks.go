package fabric

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// LayoutChecks look at how a node's ports go together.
func LayoutChecks(s *hw.Survey) []check.Check {
	return []check.Check{{
		Code: "network.bond-across-devices", Severity: check.Warn,
		Why: "A bond moves IP traffic between its members, but an RDMA connection stays on the device that it started on. " +
			"Only the ports of one card can be bonded into one RDMA device.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, members := range s.BondsAcrossDevices() {
				bond, _ := members[0].Bond()
				var others []string
				for _, link := range members[1:] {
					others = append(others, link.Port.Name())
				}
				found.Add(bond.Name, "Bond the two ports of one card, or take the bond apart and use each port as a rail.",
					"%s has more than one RDMA device under it. Connections use %s, and do not fail over to %s.",
					bond.Name, members[0].Port.Name(), text.List(others, "or")).When(s.Role(members[0].Port) != hw.Fabric, check.Info)
			}
		},
	}, {
		Code: "network.bond-degraded", Severity: check.Warn,
		Why: "A bond stays up on its last member, so nothing else shows that a cable has failed.",
		Look: func(_ context.Context, found *check.Collector) {
			for _, link := range s.RailLinks() {
				bond, _ := link.Bond()
				for _, member := range bond.Below {
					if link.Port.Active() && s.Text("/sys/class/net/"+member+"/operstate") == "down" {
						found.Add(member, "Check its cable and its switch port.", "%s, a member of %s, has no link.", member, bond.Name)
					}
				}
			}
		},
	}, {
		Code: "network.mixed-fabrics", Severity: check.Info,
		Why:  "UCX, which most MPI libraries use, spreads its traffic over every active device, and a slow one holds it back.",
		Look: func(_ context.Context, found *check.Collector) { findMixedFabrics(found, s) },
	}}
}

func findMixedFabrics(found *check.Collector, s *hw.Survey) {
	const setting = "UCX_NET_DEVICES"
	var rails, others []string
	for _, port := range s.PortsOf(hw.Fabric, hw.Management, hw.Secondary) {
		if port.Active() && s.Role(port) == hw.Fabric {
			rails = append(rails, strings.Replace(port.String(), " port ", ":", 1))
		} else if port.Active() {
			others = append(others, port.Name())
		}
	}
	if len(rails) == 0 || len(others) == 0 || !s.Exists("/usr/bin/ucx_info") && !s.HasProgram("ucx_info") {
		return
	}
	files := append(s.Glob("/etc/profile.d/*.sh"), "/etc/environment", "/etc/ucx/ucx.conf")
	isSet := regexp.MustCompile(`(?m)^[^#\n]*\b` + setting + `=`)
	if !slices.ContainsFunc(files, func(file string) bool { return isSet.MatchString(s.Text(file)) }) {
		found.Add(others[0], "Put "+setting+"="+strings.Join(rails, ",")+" in /etc/ucx/ucx.conf, or in the job's environment.",
			"UCX would use %s beside the fabric.", text.List(others, "and"))
	}
}
