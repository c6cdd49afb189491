package burnin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rdma-setup/hw/fabric/counters"
	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/check"
)

// CableResult is the verdict on one cable of the map.
type CableResult struct {
	Name string `json:"name"`
	Rate string `json:"rate"`
	Outcome
	// Bits is what it has carried in its quieter direction, where that is known.
	Bits *float64 `json:"bits,omitempty"`
}

// UplinkResult is what the nodes of one leaf have sent to other leaves at once, in their best round.
type UplinkResult struct {
	Leaf string  `json:"leaf"`
	Gbps float64 `json:"gbps"`
	// ExpectedGbps is the lesser of what its uplinks and those nodes can carry.
	ExpectedGbps float64 `json:"expected_gbps"`
	// Low means less than half of that. Fixed routes that share an uplink seldom cost more.
	Low bool `json:"low"`
}

// cablesOfRails finds each rail's cable, with the rail's own end second.
func (run Run) cablesOfRails() map[Rail]topology.Link {
	cables := map[Rail]topology.Link{}
	if run.MapBefore == nil {
		return cables
	}
	at := map[string]topology.Link{}
	for _, link := range run.MapBefore.Links {
		// An Ethernet port is known by its node's name and its own.
		for _, link := range []topology.Link{link, {A: link.B, B: link.A, Width: link.Width, Speed: link.Speed, Gbps: link.Gbps}} {
			at[cmp.Or(link.B.PortGUID, link.B.GUID)] = link
		}
	}
	for name, node := range run.Before {
		for _, port := range node.Ports {
			if link, ok := at[port.GUID]; ok {
				cables[Rail{name, port.Name}] = link
			} else if link, ok := at[node.Hostname+"/"+port.Name]; ok {
				cables[Rail{name, port.Name}] = link
			}
		}
	}
	return cables
}

// LeafOf gives a function that names the switch of a node's first rail, or "".
func (run Run) LeafOf() func(node string) string {
	cables := run.cablesOfRails()
	return func(node string) string {
		for _, port := range run.Before[node].Ports {
			if link, ok := cables[Rail{node, port.Name}]; ok && run.MapBefore.Node(link.A.GUID).Kind == topology.Switch {
				return link.A.GUID
			}
		}
		return ""
	}
}

// leastLoad is more than the chatter of an idle link, in bits.
const leastLoad = 1e8

func (run Run) judgeCables(result *Result, cables map[Rail]topology.Link, railAt map[Rail]int) {
	if run.MapBefore == nil {
		return
	}
	railOn := map[string]*RailResult{} // by the name of the cable's end
	for rail, link := range cables {
		railOn[link.B.String()] = &result.Rails[railAt[rail]]
	}
	after := cmp.Or(run.MapAfter, run.MapBefore)
	findings := after.Judge(run.MapBefore)
	faults, later := topology.ByLink(findings), after.Earlier()
	isCounted := run.MapAfter != nil && run.MapBefore.Counted && run.MapAfter.Counted
	for _, link := range run.MapBefore.Links {
		if run.MapBefore.Node(link.B.GUID).IsBuiltIn() {
			continue
		}
		c := CableResult{Name: link.String(), Rate: link.Rate(), Outcome: Outcome{Verdict: Pass}}
		rails := slices.DeleteFunc([]*RailResult{railOn[link.A.String()], railOn[link.B.String()]}, func(r *RailResult) bool { return r == nil })
		isOurs := len(rails) > 0 || run.MapBefore.Node(link.B.GUID).Kind == topology.Switch
		if !isOurs {
			continue // it leads to a node that was not named
		}
		for _, f := range faults(link) {
			if f.Severity != check.Info && f.Word() != "errors" {
				c.note(Fail, f.Observed, f.Fix)
			}
		}
		if isCounted {
			c.judgeEnds(link, later)
		}
		for _, rail := range rails {
			rail.Cable = c.Name
			if c.Bits == nil || rail.Bits < *c.Bits {
				c.Bits = &rail.Bits
			}
			// What is wrong with a card, such as its heat, is not the cable's fault.
			if strings.HasPrefix(rail.Fix, cleanIt) && c.Verdict != Fail {
				c.note(Fail, Rail{rail.Node, rail.Port}.String()+": "+rail.Reasons[0], rail.Fix)
			} else if rail.Verdict != Pass && c.Verdict == Pass {
				c.note(Unproved, "Its rail has not passed.", "")
			}
		}
		if c.Verdict == Pass && c.Bits == nil {
			c.note(Unproved, "What it carried could not be read.", "")
		} else if c.Verdict == Pass && *c.Bits < leastLoad {
			c.note(Unproved, "It carried no load.", "A longer run tries more routes.")
		}
		result.Cables = append(result.Cables, c)
	}
	for _, f := range findings {
		if f.Link == nil && f.Severity != check.Info {
			result.Notes = append(result.Notes, f.Observed)
		}
	}
}

// judgeEnds goes by the counters of both ends, as the sweeps have read them.
func (c *CableResult) judgeEnds(link topology.Link, later func(topology.End) (topology.End, bool)) {
	for _, before := range []topology.End{link.A, link.B} {
		after, isThere := later(before)
		if !isThere {
			continue
		}
		bits := 0.0
		if before.Bytes != nil && after.Bytes != nil {
			bits = 8 * float64(max(*after.Bytes-*before.Bytes, 0))
			if c.Bits == nil || bits < *c.Bits {
				c.Bits = &bits
			}
		}
		for _, name := range slices.Sorted(maps.Keys(after.Errors)) {
			g := growth{name: name, kind: counters.Errors, isFull: topology.IsFull(name, after.Errors[name])}
			g.by = uint64(max(after.Errors[name]-before.Errors[name], 0))
			if name == "LinkDownedCounter" {
				g.kind = counters.Flaps
			}
			c.judgeGrowth(before.Name+": ", g, bits)
		}
	}
}

func (run Run) judgeUplinks(result *Result, cables map[Rail]topology.Link) {
	if run.MapBefore == nil {
		return
	}
	type leafRound struct {
		leaf  string
		round int
	}
	sent, offered := map[leafRound]float64{}, map[leafRound]float64{}
	rounds := 0
	for _, s := range run.Streams {
		if from, to := cables[s.From].A.GUID, cables[s.To].A.GUID; !s.Retest && from != to && len(s.Readings) > 0 {
			at := leafRound{from, s.Round}
			sent[at], offered[at], rounds = sent[at]+mean(s.Readings), offered[at]+s.Ceiling, max(rounds, s.Round+1)
		}
	}
	for _, hub := range run.MapBefore.Hubs() {
		capacity, best := 0.0, UplinkResult{Leaf: hub.Label}
		for _, link := range slices.Concat(hub.Up, hub.Across) {
			capacity += link.Gbps
		}
		for round := range rounds {
			if at := (leafRound{hub.GUID, round}); sent[at] > best.Gbps {
				best.Gbps, best.ExpectedGbps = sent[at], min(capacity, offered[at])
			}
		}
		if best.ExpectedGbps > 0 {
			best.Low = best.Gbps < best.ExpectedGbps/2
			result.Uplinks = append(result.Uplinks, best)
		}
	}
}
