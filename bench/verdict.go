package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// Grade is what a verdict comes to.
type Grade string

// The grades.
const (
	Healthy  Grade = "healthy"
	Slow     Grade = "slow"
	Unjudged Grade = "unjudged"
)

const (
	// passMark lets through the 87% that sound 200 Gb/s links are known to show.
	passMark = 0.85
	// bothWaysPassMark is lower, since each direction then also carries the other's acknowledgements.
	bothWaysPassMark = 0.75
	// smallestJudged is the message size from which a test can fill a link.
	smallestJudged = 64 << 10
)

// Verdict says whether a bandwidth is good, and what bounds it.
type Verdict struct {
	Grade       Grade   `json:"grade"`
	CeilingGbps float64 `json:"ceiling_gbps,omitempty"`
	// Bottleneck is link, slot, errors, stalls, numa, mtu, ordering, together or unknown.
	Bottleneck string `json:"bottleneck,omitempty"`
	Summary    string `json:"summary"`
	Fix        string `json:"fix,omitempty"`
}

var errorCounters = []string{"counters/symbol_error", "counters/port_rcv_errors", "counters/link_error_recovery", "counters/link_downed",
	"counters/port_xmit_discards", "hw_counters/packet_seq_err", "hw_counters/out_of_sequence", "hw_counters/local_ack_timeout_err"}

// CounterPatterns names the files that Errors reads on a peer.
func CounterPatterns() []string {
	var patterns []string
	for _, counter := range errorCounters {
		patterns = append(patterns, "/sys/class/infiniband/*/ports/*/"+counter)
	}
	return patterns
}

// Errors holds the counts of a path's damaged and lost packets.
type Errors map[string]int

// Errors reads the counters of both ports. A peer's view is a copy, so the one to read is passed in.
func (p Path) Errors(server *host.View) Errors {
	counts := Errors{}
	for _, counter := range errorCounters {
		_, name, _ := strings.Cut(counter, "/")
		counts[name+" on "+p.Client.Name] = p.Client.View.Int(p.Client.Port.File(counter))
		counts[name+" on "+p.Server.Name] = server.Int(p.Server.Port.File(counter))
	}
	return counts
}

// Since lists the counters that have risen.
func (e Errors) Since(before Errors) []string {
	var risen []string
	for name, count := range e {
		if count > before[name] {
			risen = append(risen, fmt.Sprintf("%s by %d", name, count-before[name]))
		}
	}
	slices.Sort(risen)
	return risen
}

// Judge compares a bandwidth with what the path could carry. risen lists the error counters that rose meanwhile.
func Judge(result Result, path Path, risen []string) Verdict {
	row, ceiling := result.Headline(), result.Ceiling(path)
	if stalls := result.Stalls(); stalls != "" && !path.Software() {
		return Verdict{Grade: Slow, CeilingGbps: ceiling, Bottleneck: "stalls", Summary: stalls,
			Fix: "Traffic stops when packets are lost and sent again. Run \"rdma-setup doctor\" on both nodes, and measure again."}
	}
	if why := whyUnjudged(result, path, ceiling); why != "" {
		return Verdict{Grade: Unjudged, CeilingGbps: ceiling, Summary: why}
	}
	limits := path.limits()
	tightest, mark := limits[0], passMark
	if result.Bidirectional {
		mark = bothWaysPassMark
	}
	v := Verdict{Grade: Slow, CeilingGbps: ceiling}
	members := float64(max(path.Client.bondMembers, path.Server.bondMembers))
	share := fmt.Sprintf("%.0f%% of the ceiling", 100**row.Gbps/ceiling)
	switch {
	case *row.Gbps < mark*ceiling && path.Client.family.ByProcessor:
		v.Grade, v.Summary = Unjudged, share+"; on this card the processor does the work, so that need not be a fault"
	case *row.Gbps < mark*ceiling && members > 1 && len(risen) == 0 && *row.Gbps >= mark*ceiling/members:
		v.Grade, v.Summary = Unjudged, share+"; a bond's hash may spread the connections unevenly, so that need not be a fault"
	case *row.Gbps < mark*ceiling:
		var cause string
		v.Bottleneck, cause, v.Fix = shortfall(result, path, risen, *row.Gbps/ceiling)
		v.Summary = "only " + share + ": " + cause
	case tightest.mendable && (tightest.kind == "link" || tightest.gbps < passMark*path.Client.linkLimit().gbps):
		v.Bottleneck, v.Summary = tightest.kind, "held back by "+tightest.String()
		v.Fix = map[string]string{"slot": "The card can do more: move it to a faster or wider slot, or seat it again.",
			"link": "The link has lost lanes: seat or replace the cable."}[tightest.kind]
		v.Fix = cmp.Or(tightest.fix, v.Fix)
	default:
		v.Grade, v.Bottleneck, v.Summary = Healthy, tightest.kind, share+", set by "+tightest.what
		if len(risen) > 0 {
			v.Fix = "Errors rose during the run (" + risen[0] + "), so watch the cable."
		}
	}
	return v
}

func whyUnjudged(result Result, path Path, ceiling float64) string {
	switch {
	case path.Software():
		return "software RDMA has no pass mark; an adapter is far faster"
	case path.Client.family.Cloud:
		return "a cloud sets this speed, so there is no pass mark"
	case result.Latency || result.Operation == Atomic || result.Operation == Raw || result.Multicast ||
		result.Headline().Bytes < smallestJudged:
		return "small messages cannot fill a link, so there is no pass mark"
	case result.RateLimit != "" || result.TxDepth > 0 || len(result.Extra) > 0 ||
		result.QueuePairs > 0 && result.QueuePairs < path.queuePairs():
		return "your options may hold the speed down, so there is no pass mark"
	case ceiling == 0:
		return "the speed of a link is unknown, so there is no pass mark"
	}
	return ""
}

// shortfall names the likeliest reason for a result that is well under its ceiling.
func shortfall(result Result, path Path, risen []string, share float64) (bottleneck, cause, fix string) {
	// Headers and the gaps between packets take about this many bytes each.
	const packetCost, largestMTU = 100, 4096
	mtu := float64(result.MTU)
	switch {
	case len(risen) > 0:
		return "errors", "errors rose during the run (" + text.List(risen[:min(len(risen), 2)], "and") + ")",
			"Seat or replace the cable. On RoCE, lost packets also mean that flow control is off."
	case mtu > 0 && mtu < largestMTU && share >= passMark*mtu/(mtu+packetCost):
		return "mtu", fmt.Sprintf("packets of %d bytes spend much of the link on headers", result.MTU),
			"Raise the MTU on both ends and the switch; RoCE needs 4200 or more for its largest packets."
	case strings.Contains(result.Output, "not PCIe relaxed ordering compliant"):
		return "ordering", "perftest says that this processor is slow with PCIe relaxed ordering",
			"Measure again with \"-- --disable_pcie_relaxed\" at the end of the command."
	case path.Client.farCores || path.Server.farCores:
		return "numa", "the test may run only on cores that are far from the adapter",
			"Run it outside the job or container that limits its cores."
	}
	return "unknown", "neither end's link or slot explains it",
		"Try --qps 8, and another peer. \"rdma-setup doctor --peer PEER\" also looks at the links between them."
}
