package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

const (
	// oddShare is the share of the best rail below which one is slow even without a pass mark.
	// Software devices on a busy machine vary severalfold from second to second.
	oddShare = 0.1
	// togetherShare is how much of its own speed a rail should keep when all run at once.
	togetherShare = 0.75
)

// RailResult is what was measured on one rail.
type RailResult struct {
	Device     string `json:"device"`
	Port       int    `json:"port"`
	PeerDevice string `json:"peer_device"`
	PeerPort   int    `json:"peer_port"`
	// Gbps is its bandwidth alone, and TogetherGbps while all rails ran at once.
	Gbps         float64        `json:"gbps,omitempty"`
	TogetherGbps float64        `json:"together_gbps,omitempty"`
	TypicalUS    float64        `json:"typical_us,omitempty"`
	Stalls       string         `json:"stalls,omitempty"`
	Verdict      *Verdict       `json:"verdict,omitempty"`
	Failure      *check.Finding `json:"failure,omitempty"`

	path Path
}

// Result starts the rail's result.
func (r Rail) Result() RailResult {
	return RailResult{
		Device: r.Client.Port.Device, Port: r.Client.Port.Number, PeerDevice: r.Server.Port.Device, PeerPort: r.Server.Port.Number,
		Failure: r.Fault, path: r.Path,
	}
}

// Name is what the rail is called: its port on the client.
func (r RailResult) Name() string { return r.path.Client.Port.Name() }

// Note takes in one finished test. Of several, the first figure of each kind and the worst verdict stand.
func (r *RailResult) Note(result Result, risen []string) {
	row := result.Headline()
	if result.Latency {
		if row.TypicalUS != nil {
			r.TypicalUS = cmp.Or(r.TypicalUS, *row.TypicalUS)
		}
		return
	}
	r.Gbps, r.Stalls = cmp.Or(r.Gbps, *row.Gbps), cmp.Or(r.Stalls, result.Stalls())
	if verdict := Judge(result, r.path, risen); r.Verdict == nil || verdict.worseThan(*r.Verdict) {
		r.Verdict = &verdict
	}
}

func (v Verdict) worseThan(other Verdict) bool {
	order := []Grade{Unjudged, Healthy, Slow}
	return slices.Index(order, v.Grade) > slices.Index(order, other.Grade)
}

// TogetherGbps adds up the rails' figures while all ran at once, to the millionth that perftest prints.
func TogetherGbps(rails []RailResult) float64 {
	sum := 0.0
	for _, rail := range rails {
		sum += rail.TogetherGbps
	}
	return tidy(sum)
}

func tidy(sum float64) float64 { return math.Round(sum*1e6) / 1e6 }

// JudgeRails compares the rails with each other, marks those that are slow, and gives the verdict on them all.
// It is nil if no bandwidth was measured.
func JudgeRails(rails []RailResult) *Verdict {
	var judged, slow []*RailResult
	best := 0.0
	for i := range rails {
		if rails[i].Verdict != nil {
			judged, best = append(judged, &rails[i]), max(best, rails[i].Gbps)
		}
	}
	if len(judged) == 0 {
		return nil
	}
	if len(rails) == 1 {
		return rails[0].Verdict
	}
	var names []string
	for _, rail := range judged {
		rail.compare(best, rails)
		if rail.Verdict.Grade == Slow {
			slow, names = append(slow, rail), append(names, rail.Name())
		}
	}
	if len(slow) > 0 {
		verdict := *slow[0].Verdict
		verdict.Summary = "on " + slow[0].Name() + ", " + verdict.Summary
		if len(slow) > 1 {
			verdict.Summary += "; also slow: " + strings.Join(names[1:], ", ")
		}
		return &verdict
	}
	weakest := slices.MinFunc(judged, func(a, b *RailResult) int { return cmp.Compare(a.Gbps, b.Gbps) })
	verdict := *weakest.Verdict
	if verdict.Grade == Healthy {
		verdict.Summary = "the weakest rail, " + weakest.Name() + ", is at " + verdict.Summary
	}
	return &verdict
}

// compare marks a rail as slow for what only the other rails can show.
func (r *RailResult) compare(best float64, rails []RailResult) {
	v := *r.Verdict
	sharesCard := slices.ContainsFunc(rails, func(other RailResult) bool { return other.Name() != r.Name() && r.path.sharesCard(other.path) })
	switch {
	case v.Grade == Slow:
	case v.Grade == Healthy && r.Gbps < togetherShare*best || v.Grade == Unjudged && r.Gbps < oddShare*best:
		v.Grade, v.Summary = Slow, fmt.Sprintf("only %.0f%% of the best rail's %s Gb/s", 100*r.Gbps/best, text.Figure(best))
		v.Bottleneck = cmp.Or(v.Bottleneck, "unknown")
		v.Fix = "Compare it with the others in \"rdma-setup status\" on both nodes, and seat its cables again."
	case v.Grade == Healthy && r.TogetherGbps > 0 && r.TogetherGbps < togetherShare*r.Gbps && !sharesCard && !r.path.Loopback():
		v.Grade, v.Bottleneck = Slow, "together"
		v.Summary = fmt.Sprintf("only %.0f%% of its own speed when all rails run at once", 100*r.TogetherGbps/r.Gbps)
		v.Fix = "The rails share something narrow: a PCIe switch, the memory of one processor, or a link between switches."
	}
	r.Verdict = &v
}

// sharesCard reports whether two paths use one card at either end. Its slot is then not meant to feed both in full.
func (p Path) sharesCard(other Path) bool {
	return p.Client.device.SharesCard(other.Client.device) || p.Server.device.SharesCard(other.Server.device)
}
