package burnin

import (
	"fmt"
	"slices"

	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/text"
)

// worstBER is what InfiniBand and Ethernet allow a link.
const worstBER = 1e-12

const cleanIt = "Clean and seat the cable again, or replace it."

// growth is what a counter has done between two readings.
type growth struct {
	name                        string
	kind                        counters.Kind
	by                          uint64
	isInbound, isFull, wasReset bool
}

func (n Node) port(name string) (Port, bool) {
	i := slices.IndexFunc(n.Ports, func(p Port) bool { return p.Name == name })
	if i < 0 {
		return Port{}, false
	}
	return n.Ports[i], true
}

// growthSince has the counters that were read both times.
func (p Port) growthSince(before Port) (all []growth) {
	for _, now := range p.Counts {
		i := slices.IndexFunc(before.Counts, func(c Count) bool { return c.Key == now.Key })
		if i < 0 {
			continue
		}
		spec := counters.Spec{StopsAt: now.StopsAt}
		by, wasReset := spec.Growth(before.Counts[i].Value, now.Value)
		all = append(all, growth{name: now.Name, kind: now.Kind, by: by,
			isInbound: now.Inbound, isFull: spec.IsFull(now.Value), wasReset: wasReset})
	}
	return all
}

// CountResent notes how often each stream of a round had to send again. A rail sends only one stream in a round.
func CountResent(streams []*Stream, before, after map[string]Node) {
	for _, s := range streams {
		earlier, _ := before[s.From.Node].port(s.From.Port)
		later, _ := after[s.From.Node].port(s.From.Port)
		for _, g := range later.growthSince(earlier) {
			if g.kind == counters.Retransmits && !g.isInbound {
				s.Resent += g.by
			}
		}
	}
}

// judgeGrowth holds a counter against the bits that its port has received. Each reason starts with the prefix.
func (o *Outcome) judgeGrowth(prefix string, g growth, bits float64) {
	switch {
	case g.kind != counters.Errors && g.kind != counters.Flaps:
	case g.kind == counters.Flaps && g.by > 0:
		o.note(Fail, prefix+"Its link went down "+text.Count(int(g.by), "time")+".", cleanIt)
	case g.by > 0 && (float64(g.by) > worstBER*bits || g.isFull):
		o.note(Fail, fmt.Sprintf("%sIt counted %d of %s in %s, where a sound link has one in 125 GB.",
			prefix, g.by, g.name, text.Size(int64(bits/8))), cleanIt)
	case g.isFull:
		o.note(Unproved, prefix+g.name+" is full, so it cannot count.", "Clear it with \"perfquery -R\", and run this again.")
	case g.wasReset:
		o.note(Unproved, prefix+g.name+" was cleared during the run.", "Run this again.")
	}
}
