package jobsettings

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/release"
	"rdma-setup/internal/text"
)

// findOldNCCL looks for what the machine's NCCL cannot find by itself, and has not been told.
func (j judge) findOldNCCL(found *check.Collector) {
	version := j.LibraryVersion("libnccl.so")
	isUpTo := func(last string) bool {
		return version != "" && release.Span{Until: last}.Holds(release.Parse(version))
	}
	if ports := j.roceInUse(selection{}); isUpTo("2.20") && len(ports) > 0 && len(j.named("NCCL_IB_GID_INDEX")) == 0 {
		best, _ := bestGID(ports[0])
		found.Add("NCCL", "Upgrade to NCCL 2.21 or later. Until then, set NCCL_IB_GID_INDEX="+strconv.Itoa(best.Index)+".",
			"NCCL %s sends from GID slot 0, whose link-local address no router passes.", version)
	}
	if isUpTo("2.22") && j.Exists("/sys/module/nvidia_peermem") && !j.Exists("/sys/kernel/mm/memory_peers") {
		found.Add("NCCL", "Upgrade to NCCL 2.23 or later.",
			"NCCL %s does not notice this nvidia_peermem, so it may copy GPU data through main memory.", version)
	}
}

// findRailsApart looks for RoCE rails, each in a network of its own, that have no gateway to the others.
func (j judge) findRailsApart(found *check.Collector) {
	links := slices.DeleteFunc(j.RailLinks(), func(l hw.Link) bool { return !l.IsRoCE() || !l.Holder().Address().IsValid() })
	var networks []netip.Prefix
	for _, link := range links {
		hasGateway := func(route host.Route) bool { return !route.Direct && link.Carries(route.Interface) }
		if slices.ContainsFunc(j.Routes(), hasGateway) {
			return
		}
		if network := link.Holder().Address().Masked(); !slices.Contains(networks, network) {
			networks = append(networks, network)
		}
	}
	var wanted []string
	if j.LibraryVersion("libnccl.so") != "" && len(j.named("NCCL_CROSS_NIC")) == 0 {
		wanted = append(wanted, "NCCL_CROSS_NIC=0")
	}
	if j.HasProgram("ucx_info") && len(j.named("UCX_IB_ROCE_LOCAL_SUBNET")) == 0 {
		wanted = append(wanted, "UCX_IB_ROCE_LOCAL_SUBNET=y")
	}
	if len(networks) > 1 && len(wanted) > 0 {
		found.Add(links[0].Name, "Unless your switches route between the rails, set "+strings.Join(wanted, " and ")+".",
			"The rails are in %s, and the main routing table has no way from one to another.", text.Count(len(networks), "network"))
	}
}
