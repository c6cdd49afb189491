package watch

import (
	"slices"
	"time"

	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// recently is how long a counter's growth stays on its port's row.
const recently = time.Minute

// history is one counter's, since the watch began.
type history struct {
	value, growth uint64
	rises         []rise
}

type rise struct {
	at time.Time
	by uint64
}

func (w *Watcher) readCounters(now time.Time, t *track) {
	view := w.survey.View
	if manager := managerOf(view, t.port); manager != "" {
		if t.manager != "" && manager != t.manager {
			w.note(now, t, check.Warn, "has another subnet manager: LID %s in place of %s", manager, t.manager)
		}
		t.manager = manager
	}
	values, wasCleared := counters.Read(view, t.counters), false
	for _, c := range t.counters {
		value, isRead := values[c.Key()]
		h := t.histories[c.Key()]
		if !isRead {
			continue
		}
		if h == nil {
			t.histories[c.Key()] = &history{value: value}
			continue
		}
		growth, wasReset := c.Growth(h.value, value)
		h.rises = slices.DeleteFunc(h.rises, func(r rise) bool { return now.Sub(r.at) > recently })
		if growth > 0 {
			w.noteGrowth(now, t, c, growth, len(h.rises) == 0)
			h.rises = append(h.rises, rise{now, growth})
		}
		if c.IsFull(value) && growth > 0 && c.Kind != counters.Pauses {
			w.note(now, t, check.Warn, "has filled its counter %s, which can show no more", c.Name)
		}
		h.value, h.growth, wasCleared = value, h.growth+growth, wasCleared || wasReset
	}
	if wasCleared {
		w.note(now, t, check.Info, "has had its counters cleared, by another program or by its driver")
	}
	t.sawLinkDrops = false
}

// noteGrowth tells of a counter once when it starts to grow, and not again for as long as it keeps growing.
func (w *Watcher) noteGrowth(now time.Time, t *track, c counters.Counter, growth uint64, isNew bool) {
	switch {
	case c.Kind == counters.Flaps && !t.sawLinkDrops:
		w.note(now, t, check.Fail, "has lost its link %s, too briefly to be seen", text.Count(int(growth), "time"))
		t.sawLinkDrops = true // a port and its interface both count it
	case c.Kind != counters.Flaps && isNew && c.Name != "port_xmit_wait":
		w.note(now, t, severityOf(c.Kind), "%s +%s: %s", c.Key(), text.Short(growth), c.Means)
	}
}

func severityOf(kind counters.Kind) check.Severity {
	if kind == counters.Pauses || kind == counters.Congestion {
		return check.Info // that is how a busy network is meant to cope
	}
	return check.Warn
}

func (t *track) counts(now time.Time) []Count {
	counts := []Count{}
	for _, c := range t.counters {
		h := t.histories[c.Key()]
		if h == nil || h.value == 0 && h.growth == 0 {
			continue
		}
		count := Count{Name: c.Key(), Kind: c.Kind, Means: c.Means, Total: h.value, Growth: h.growth, Full: c.IsFull(h.value)}
		for _, r := range h.rises {
			if now.Sub(r.at) <= recently {
				count.Recent += r.by
			}
		}
		counts = append(counts, count)
	}
	return counts
}
