package burnin

import (
	"cmp"
	"math"
	"slices"
	"time"

	"rdma-setup/hw/fabric/counters"
	"rdma-setup/hw/fabric/signal"
	"rdma-setup/hw/fabric/topology"
)

// Verdict is what a burn-in says of something.
type Verdict string

// The verdicts. What was not loaded, or could not be counted, is unproved.
const (
	Pass     Verdict = "pass"
	Unproved Verdict = "unproved"
	Fail     Verdict = "fail"
)

func (v Verdict) rank() int { return slices.Index([]Verdict{Pass, Unproved, Fail}, v) }

// Outcome is a verdict with its reasons.
type Outcome struct {
	Verdict Verdict  `json:"verdict"`
	Reasons []string `json:"reasons,omitempty"`
	Fix     string   `json:"fix,omitempty"`
}

func (o *Outcome) note(verdict Verdict, reason, fix string) {
	if verdict.rank() > o.Verdict.rank() {
		o.Verdict, o.Fix = verdict, fix
	}
	if reason != "" {
		o.Reasons = append(o.Reasons, reason)
	}
}

// NodeResult is a node's worst rail.
type NodeResult struct {
	Name string `json:"name"`
	Outcome
}

// RailResult is what a rail has carried and counted.
type RailResult struct {
	Node string `json:"node"`
	Port string `json:"port"`
	Outcome
	SentGbps     float64 `json:"sent_gbps"`
	ReceivedGbps float64 `json:"received_gbps"`
	// Bits is what it has received, and Grown how its counters have grown.
	Bits  float64           `json:"bits"`
	Grown map[string]uint64 `json:"grown,omitempty"`
	// Cable is where it leads, if the map tells.
	Cable  string          `json:"cable,omitempty"`
	Signal *signal.Reading `json:"signal,omitempty"`
}

// Result is the whole burn-in.
type Result struct {
	Verdict Verdict   `json:"verdict"`
	Time    time.Time `json:"time"`
	// Seconds is how long the load ran, and Stopped means that it was cut short.
	Seconds int  `json:"seconds"`
	Stopped bool `json:"stopped"`
	// ShownBER is the bit error rate that every rail without an error is shown to be below, with 95% confidence.
	ShownBER float64        `json:"shown_ber,omitempty"`
	Nodes    []NodeResult   `json:"nodes"`
	Rails    []RailResult   `json:"rails"`
	Cables   []CableResult  `json:"cables"`
	Uplinks  []UplinkResult `json:"uplinks"`
	Notes    []string       `json:"notes"`
}

// Run is all that a burn-in has gathered.
type Run struct {
	Nodes         []string
	Before, After map[string]Node
	// Lost says why a node has dropped out.
	Lost    map[string]string
	Streams []*Stream
	// MapBefore and MapAfter may be nil.
	MapBefore, MapAfter *topology.Map
	Seconds             int
	Stopped             bool
}

// Judge passes or fails each node, rail and cable.
func (run Run) Judge() Result {
	result := Result{Verdict: Pass, Seconds: run.Seconds, Stopped: run.Stopped,
		Nodes: []NodeResult{}, Rails: []RailResult{}, Cables: []CableResult{}, Uplinks: []UplinkResult{}, Notes: []string{}}
	loads, cables := tally(run.Streams), run.cablesOfRails()
	railAt := map[Rail]int{}
	for _, name := range run.Nodes {
		for _, port := range run.Before[name].Ports {
			rail := Rail{name, port.Name}
			railAt[rail] = len(result.Rails)
			result.Rails = append(result.Rails, run.judgeRail(rail, port, loads))
		}
	}
	run.blameBreaks(&result, railAt, loads)
	run.judgeCables(&result, cables, railAt)
	run.judgeUplinks(&result, cables)
	run.sumUp(&result)
	return result
}

func (run Run) judgeRail(rail Rail, before Port, loads map[Rail]*traffic) RailResult {
	load := cmp.Or(loads[rail], &traffic{})
	r := RailResult{Node: rail.Node, Port: rail.Port, Outcome: Outcome{Verdict: Pass},
		SentGbps: mean(load.sent), ReceivedGbps: mean(load.received), Bits: load.bitsIn}
	after, isThere := run.After[rail.Node].port(rail.Port)
	switch {
	case !before.Active:
		r.note(Fail, "It was not active, so it could not be loaded.", "Run \"rdma-setup cluster doctor\".")
		return r
	case !isThere:
		r.note(Fail, "It was gone at the end.", "Read the end of that node's kernel log.")
		return r
	}
	if !after.Active {
		r.note(Fail, "It had lost its link at the end.", cleanIt)
	}
	if after.Received > before.Received {
		// perftest measures nothing while it works out a reading, so the port's own meter has the fuller count.
		r.Bits = max(r.Bits, 8*float64(after.Received-before.Received))
	}
	r.judgeCounts(after.growthSince(before))
	r.Signal = after.Cable
	if r.Signal != nil {
		if fault := r.Signal.Judge(rail.String()); fault != nil {
			r.note(Fail, fault.Observed, fault.Fix)
		}
		if r.Fix == cleanIt && r.Signal.Cable() != "" {
			r.Fix += " It is " + r.Signal.Cable() + "."
		}
	}
	r.judgeLoad(rail, load, loads)
	return r
}

func (r *RailResult) judgeCounts(all []growth) {
	r.Grown = map[string]uint64{}
	for _, g := range all {
		if g.by > 0 {
			r.Grown[g.name] += g.by
		}
		r.judgeGrowth("", g, r.Bits)
	}
	if !slices.ContainsFunc(all, func(g growth) bool { return g.kind == counters.Errors }) {
		r.note(Unproved, "It has no error counter that could be read.", "")
	}
}

func (r *RailResult) judgeLoad(rail Rail, load *traffic, loads map[Rail]*traffic) {
	switch poor := load.poor; {
	case load.isSuspect():
		partner := poor.To
		if partner == rail {
			partner = poor.From
		}
		reason := poor.trouble(rail, partner)
		if loads[partner].isSuspect() {
			r.note(Fail, reason+". No good partner has told which end is at fault.", "Check the cables between the two, and both cards.")
		} else {
			r.note(Fail, reason+", though that rail is good with others.", "Check its cable, and run \"rdma-setup doctor\" on that node.")
		}
	case load.bitsIn == 0 || load.bitsOut == 0:
		r.note(Unproved, "It was not loaded both ways.", "See that another of the nodes has a rail on its network.")
	case load.fall() != "":
		r.note(Fail, load.fall(), "Look at the card's cooling.")
	}
}

// blameBreaks fails a stream that broke off between two rails that are otherwise good, since something on its way has failed.
func (run Run) blameBreaks(result *Result, railAt map[Rail]int, loads map[Rail]*traffic) {
	for _, s := range run.Streams {
		from, isKnown := railAt[s.From]
		isExplained := loads[s.From].isSuspect() || loads[s.To].isSuspect() ||
			result.Rails[from].Verdict == Fail || result.Rails[railAt[s.To]].Verdict == Fail
		if s.Breaks > 0 && isKnown && !isExplained {
			result.Rails[from].note(Fail, "Its traffic to "+s.To.String()+" broke off, and I cannot tell where. "+s.Failure,
				"Look at the switches between the two, and run this again.")
		}
	}
}

func (run Run) sumUp(result *Result) {
	whole := Outcome{Verdict: Pass}
	nodes := map[string]*Outcome{}
	for _, name := range run.Nodes {
		nodes[name] = &Outcome{Verdict: Pass}
		if why := run.Lost[name]; why != "" {
			nodes[name].note(Fail, why, "")
		} else if len(run.Before[name].Ports) == 0 {
			nodes[name].note(Fail, "It has no RDMA port.", "Run \"rdma-setup cluster doctor\".")
		}
	}
	fewestBits := math.Inf(1)
	for _, rail := range result.Rails {
		nodes[rail.Node].note(rail.Verdict, "", "")
		if rail.Verdict == Pass {
			fewestBits = min(fewestBits, rail.Bits)
		}
	}
	// With no error in so many bits, the rate is below three in as many, 19 times out of 20.
	result.ShownBER = 3 / fewestBits
	for _, name := range run.Nodes {
		result.Nodes = append(result.Nodes, NodeResult{name, *nodes[name]})
		whole.note(nodes[name].Verdict, "", "")
	}
	for _, cable := range result.Cables {
		whole.note(cable.Verdict, "", "")
	}
	if slices.ContainsFunc(result.Uplinks, func(u UplinkResult) bool { return u.Low }) {
		whole.note(Fail, "", "")
	}
	if run.Stopped {
		whole.note(Unproved, "", "")
	}
	result.Verdict = whole.Verdict
}
