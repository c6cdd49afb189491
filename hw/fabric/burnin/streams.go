package burnin

import (
	"cmp"

	"rdma-setup/internal/text"
)

// Rail names one port of one node.
type Rail struct{ Node, Port string }

func (r Rail) String() string { return r.Node + " " + r.Port }

// Stream is the traffic from one rail to another, in one round.
type Stream struct {
	From, To Rail
	// Ceiling is what the slower of their links and slots can carry, or 0 where that means nothing, as on a software device.
	Ceiling float64
	// Readings are in Gb/s, one for each second.
	Readings []float32
	// Breaks counts how often it failed, and Failure is the first reason.
	Breaks  int
	Failure string
	// Resent counts how often packets were lost, and sent again.
	Resent uint64
	Round  int
	// Retest means that few others ran beside it.
	Retest bool
}

func (s *Stream) bits() float64 { return sum(s.Readings) * 1e9 }

func (s *Stream) isLossy() bool { return float64(s.Resent) > mostResent*s.bits() }

// trouble says what was wrong with a poor stream, as one of its two rails saw it.
func (s *Stream) trouble(rail, partner Rail) string {
	switch {
	case s.Breaks > 0:
		return "Its traffic with " + partner.String() + " broke off " + text.Count(s.Breaks, "time")
	case s.isLossy():
		way := "from "
		if rail == s.From {
			way = "to "
		}
		return "Packets " + way + partner.String() + " were lost " + text.Count(int(s.Resent), "time") +
			" in a measured " + text.Size(int64(s.bits()/8))
	case s.Ceiling > 0:
		return "With " + partner.String() + " it carried only " + text.Rate(mean(s.Readings)) + " of " + text.Rate(s.Ceiling)
	}
	return "With " + partner.String() + " it carried only " + text.Rate(mean(s.Readings))
}

func mean(readings []float32) float64 { return sum(readings) / float64(max(len(readings), 1)) }

func sum(readings []float32) (total float64) {
	for _, reading := range readings {
		total += float64(reading)
	}
	return total
}

const (
	// passShare is of the ceiling, with traffic going both ways.
	passShare = 0.75
	// A device with no ceiling varies so much that only a collapse stands out from the best stream.
	collapseShare = 0.25
	// keptShare is what the end of a run must have of its start's bandwidth.
	keptShare = 0.9
	// mostResent is once in 100 kB, as a share of the bits. A busy software device that is sound has a tenth of that.
	mostResent = 1 / 8e5
)

// traffic is what all streams show of one rail.
type traffic struct {
	// sent and received hold the readings of the load, in order.
	sent, received  []float32
	bitsIn, bitsOut float64
	// sends and receives are true once any stream has been good that way.
	sends, receives bool
	hasCeiling      bool
	// poor is its best stream among those that were not good.
	poor *Stream
	// poorWith names the nodes at the other end of all those.
	poorWith []string
}

func (t *traffic) isSuspect() bool { return t != nil && t.poor != nil && (!t.sends || !t.receives) }

// tally sorts streams by their rails. A good stream clears both its ends, whatever they did with other partners.
func tally(streams []*Stream) map[Rail]*traffic {
	best := 0.0
	for _, s := range streams {
		if !s.Retest {
			best = max(best, mean(s.Readings))
		}
	}
	rails := map[Rail]*traffic{}
	of := func(rail Rail) *traffic {
		if rails[rail] == nil {
			rails[rail] = &traffic{}
		}
		return rails[rail]
	}
	for _, s := range streams {
		from, to, bits := of(s.From), of(s.To), s.bits()
		from.bitsOut, to.bitsIn = from.bitsOut+bits, to.bitsIn+bits
		from.hasCeiling, to.hasCeiling = s.Ceiling > 0, s.Ceiling > 0
		if !s.Retest {
			from.sent, to.received = append(from.sent, s.Readings...), append(to.received, s.Readings...)
		}
		switch least := cmp.Or(passShare*s.Ceiling, collapseShare*best); {
		case len(s.Readings)+s.Breaks == 0: // it was stopped before it began
		case s.Breaks == 0 && !s.isLossy() && mean(s.Readings) >= least && bits > 0:
			from.sends, to.receives = true, true
		default:
			from.poorWith, to.poorWith = append(from.poorWith, s.To.Node), append(to.poorWith, s.From.Node)
			for _, t := range []*traffic{from, to} {
				if t.poor == nil || s.Retest || !t.poor.Retest && mean(s.Readings) > mean(t.poor.Readings) {
					t.poor = s
				}
			}
		}
	}
	return rails
}

// Suspects are the nodes with a rail that no stream has cleared, each with the nodes that it has done badly with.
func Suspects(streams []*Stream) map[string][]string {
	nodes := map[string][]string{}
	for rail, t := range tally(streams) {
		if t.isSuspect() {
			nodes[rail.Node] = append(nodes[rail.Node], t.poorWith...)
		}
	}
	return nodes
}

// fall compares the last third of the run with the first. It gives "" unless the bandwidth has fallen.
func (t *traffic) fall() string {
	const fewest = 30
	third := len(t.sent) / 3
	first, last := mean(t.sent[:third]), mean(t.sent[len(t.sent)-third:])
	share := keptShare
	if !t.hasCeiling {
		share = collapseShare
	}
	// Another partner or route may be the reason, unless what it receives has fallen too.
	in := len(t.received) / 3
	if len(t.sent) < fewest || last >= share*first || mean(t.received[len(t.received)-in:]) >= share*mean(t.received[:in]) {
		return ""
	}
	return "Its bandwidth fell from " + text.Rate(first) + " to " + text.Rate(last) + " during the run."
}
