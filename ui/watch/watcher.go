package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// Reading a card's counters wakes its firmware, so only traffic and states are read for every sample.
const (
	countersEvery = 5 * time.Second
	surveyEvery   = time.Minute
)

// Watcher takes samples of one machine.
type Watcher struct {
	// Survey reads the machine afresh. A copy of a machine gives a new view each time, since a view of one remembers its links.
	Survey func() *hw.Survey

	survey                     *hw.Survey
	devices                    []string
	tracks                     []*track
	rails                      []string // the sockets that have been rails, and stay so while they are down
	processes                  map[string][]Process
	sampled, counted, surveyed time.Time
	events                     []Event
}

// track is what is kept of one port between samples.
type track struct {
	fabric.PortStatus
	port         hw.Port
	stateText    string
	manager      string
	meter        counters.Meter
	traffic      counters.Traffic
	counters     []counters.Counter
	histories    map[string]*history
	sawLinkDrops bool // since the counters were last read
}

// Next takes a sample. With everything set, it also reads what is otherwise read only now and then.
func (w *Watcher) Next(ctx context.Context, now time.Time, everything bool) Sample {
	w.events = []Event{}
	if everything || w.survey == nil || now.Sub(w.surveyed) >= surveyEvery || w.hasChanged() {
		w.resurvey(now)
	}
	view := w.survey.View
	if everything || now.Sub(w.counted) >= countersEvery {
		for _, t := range w.tracks {
			w.readCounters(now, t)
		}
		w.counted, w.processes = now, readProcesses(ctx, view)
	}
	sample := Sample{Node: view.Hostname(), Time: now, Ports: []Port{}}
	if !w.sampled.IsZero() {
		sample.Seconds = now.Sub(w.sampled).Seconds()
	}
	for _, t := range w.tracks {
		port := Port{PortStatus: t.PortStatus, Counters: t.counts(now), Processes: append([]Process{}, w.processes[t.Device]...)}
		traffic := t.meter.Read(view)
		port.SendGbps, port.ReceiveGbps = t.meter.Gbps(t.traffic, traffic, sample.Seconds)
		port.Caveat, t.traffic = t.caveat(traffic), traffic
		sample.Ports = append(sample.Ports, port)
	}
	w.sampled, sample.Events = now, w.events
	return sample
}

func (t *track) caveat(traffic counters.Traffic) string {
	switch {
	case t.State == gone:
		return ""
	case t.meter.IsFull(traffic):
		return "This card's traffic counters have 32 bits, and are full."
	case t.meter.Interface != "":
		return "A software device counts no bytes, so this is all the traffic of " + t.meter.Interface + ", with its headers."
	case traffic == counters.Traffic{}:
		return "This device does not count its traffic."
	}
	return ""
}

const deviceClass = "/sys/class/infiniband"

func (w *Watcher) hasChanged() bool {
	return !slices.Equal(w.devices, w.survey.List(deviceClass)) ||
		slices.ContainsFunc(w.tracks, func(t *track) bool { return w.survey.Text(t.port.File("state")) != t.stateText })
}

func (w *Watcher) note(now time.Time, t *track, severity check.Severity, format string, args ...any) {
	w.events = append(w.events, Event{Time: now, Port: t.Name(), Severity: severity, What: fmt.Sprintf(format, args...)})
}

func (w *Watcher) resurvey(now time.Time) {
	isFirst := w.survey == nil
	s := w.Survey()
	if !isFirst {
		s.RecallRails(w.rails)
	}
	w.survey, w.surveyed, w.devices = s, now, s.List(deviceClass)
	present := map[*track]bool{}
	ports := s.Ports()
	for i, status := range fabric.Overview(s) {
		if status.Role == hw.Internal {
			continue // a card can have hundreds, and they carry nothing of their own
		}
		if socket := s.Socket(ports[i]); status.Role == hw.Fabric && !slices.Contains(w.rails, socket) {
			w.rails = append(w.rails, socket)
		}
		at := slices.IndexFunc(w.tracks, func(t *track) bool { return t.Name() == status.Name() })
		if at < 0 {
			at, w.tracks = len(w.tracks), append(w.tracks, &track{PortStatus: status, histories: map[string]*history{}})
			if !isFirst {
				w.note(now, w.tracks[at], check.Info, "has appeared")
			}
		}
		t := w.tracks[at]
		w.noteChange(now, t, status)
		t.PortStatus, t.port, present[t] = status, ports[i], true
		t.meter, t.counters = counters.MeterOf(s, t.port), counters.Of(s, t.port)
		// Should the state have moved on since the survey, the next sample sees a change.
		t.stateText = s.Text(t.port.File("state"))
		if !strings.HasSuffix(t.stateText, status.State) {
			t.stateText = ""
		}
	}
	for _, t := range w.tracks {
		if !present[t] && t.State != gone {
			w.note(now, t, check.Fail, "has vanished, with its device")
			t.State, t.Linked, t.Gbps, t.stateText, t.traffic, t.sawLinkDrops = gone, false, 0, "", counters.Traffic{}, true
		}
	}
}

func (w *Watcher) noteChange(now time.Time, t *track, status fabric.PortStatus) {
	switch {
	case t.State == status.State:
		if t.Gbps != status.Gbps && t.Gbps > 0 {
			w.note(now, t, check.Warn, "now runs at %g Gb/s, and ran at %g", status.Gbps, t.Gbps)
		}
	case status.State == "ACTIVE":
		w.note(now, t, check.Info, "is up")
	case status.Linked:
		w.note(now, t, check.Warn, "has a link, and waits for a subnet manager")
	case t.State == gone:
		w.note(now, t, check.Warn, "is back, and has no link")
	default:
		w.note(now, t, check.Fail, "has lost its link")
	}
	t.sawLinkDrops = t.sawLinkDrops || t.Linked && !status.Linked
}

// managerOf is the address of a port's subnet manager, or "".
func managerOf(view *host.View, port hw.Port) string {
	if lid := view.Int(port.File("sm_lid")); port.InfiniBand && lid != 0 {
		return fmt.Sprint(lid)
	}
	return ""
}
