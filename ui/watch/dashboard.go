package watch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const (
	longestHistory = 240
	mostEvents     = 500
)

// Dashboard gathers the samples of one node or of many.
type Dashboard struct {
	// Nodes names a cluster's nodes. It is empty for this machine alone.
	Nodes []string
	Frame step.Frame

	lock      sync.Mutex
	latest    map[string]Sample
	troubles  map[string]string
	histories map[string]rates
	events    []Event
}

// rates holds a port's latest rates, oldest first. A rate that could not be measured is negative.
type rates struct{ sending, receiving []float64 }

// Add takes a node's next sample.
func (d *Dashboard) Add(sample Sample) {
	d.lock.Lock()
	defer d.lock.Unlock()
	if d.latest == nil {
		d.latest, d.histories = map[string]Sample{}, map[string]rates{}
	}
	d.latest[sample.Node] = sample
	delete(d.troubles, sample.Node)
	extend := func(history []float64, rate *float64) []float64 {
		return append(history[max(len(history)-longestHistory+1, 0):], *cmp.Or(rate, new(-1.0)))
	}
	for _, port := range sample.Ports {
		if key := sample.Node + " " + port.Name(); sample.Seconds > 0 {
			d.histories[key] = rates{extend(d.histories[key].sending, port.SendGbps), extend(d.histories[key].receiving, port.ReceiveGbps)}
		}
	}
	for _, event := range sample.Events {
		if len(d.Nodes) > 0 {
			event.Node = sample.Node
		}
		d.events = append(d.events[max(len(d.events)-mostEvents+1, 0):], event)
	}
}

// Lose notes that a node sends no samples, and why. Its last figures are no longer shown.
func (d *Dashboard) Lose(node, why string) {
	d.lock.Lock()
	defer d.lock.Unlock()
	if d.troubles == nil {
		d.troubles = map[string]string{}
	}
	if d.troubles[node] == "" {
		d.events = append(d.events, Event{Time: time.Now(), Node: node, Severity: check.Fail, What: "has dropped out. " + why})
	}
	d.troubles[node] = why
	delete(d.latest, node)
}

// Samples gives each node's latest, in the order of the nodes.
func (d *Dashboard) Samples() []Sample {
	d.lock.Lock()
	defer d.lock.Unlock()
	return d.samples()
}

func (d *Dashboard) samples() []Sample {
	if len(d.Nodes) == 0 {
		return slices.Collect(maps.Values(d.latest))
	}
	var all []Sample
	for _, node := range d.Nodes {
		if sample, ok := d.latest[node]; ok {
			all = append(all, sample)
		}
	}
	return all
}

// Screen words the dashboard as it is now.
func (d *Dashboard) Screen() step.Screen {
	d.lock.Lock()
	defer d.lock.Unlock()
	screen := step.Screen{Frame: d.Frame, Kind: step.Dashboard, Explain: assets.Explanation("watch")}
	board := &screen.Board
	board.Columns = []string{"Port", "Role", "State", "Send", "Receive"}
	if len(d.Nodes) > 0 {
		board.Columns[1] = "Node"
		board.Columns[0], board.Columns[1] = board.Columns[1], board.Columns[0]
	}
	for _, node := range d.Nodes {
		if why := d.troubles[node]; why != "" {
			detail := func() step.Screen { return step.Screen{Mark: step.Bad, Lead: node + ": " + why} }
			board.Rows = append(board.Rows, step.BoardRow{Value: node, Mark: step.Bad, Cells: []string{node, "", "no answer"}, Share: -1,
				Detail: detail})
		}
	}
	samples := d.samples()
	for _, sample := range samples {
		railsFirst := func(a, b Port) int { return slices.Index(hw.Roles(), a.Role) - slices.Index(hw.Roles(), b.Role) }
		for _, port := range slices.SortedStableFunc(slices.Values(sample.Ports), railsFirst) {
			if len(d.Nodes) == 0 || port.Role != hw.Spare {
				board.Rows = append(board.Rows, d.row(sample.Node, port))
			}
		}
	}
	if len(d.Nodes) > 0 {
		order := []step.Mark{step.Bad, step.Caution, step.Good, step.Skipped}
		slices.SortStableFunc(board.Rows, func(a, b step.BoardRow) int { return slices.Index(order, a.Mark) - slices.Index(order, b.Mark) })
	}
	for _, event := range slices.Backward(d.events) {
		board.Events = append(board.Events, describeEvent(event))
	}
	screen.Mark, screen.Lead = d.summary(samples)
	return screen
}

func describeEvent(event Event) step.Fact {
	mark := map[check.Severity]step.Mark{check.Fail: step.Bad, check.Warn: step.Caution, check.Info: step.Waiting}[event.Severity]
	return step.NewFact(mark, event.Time.Local().Format(time.TimeOnly), strings.TrimSpace(event.Node+" "+event.Port)+" "+event.What)
}

func (d *Dashboard) summary(samples []Sample) (step.Mark, string) {
	rails, mark := fabric.RailCount{}, step.Good
	var sending, receiving *float64
	add := func(sum, rate *float64) *float64 {
		if rate == nil {
			return sum
		}
		return new(*cmp.Or(sum, new(0.0)) + *rate)
	}
	for _, sample := range samples {
		for _, port := range sample.Ports {
			if port.Role != hw.Fabric {
				continue
			}
			rails.Add(port.PortStatus)
			if markOf(port) == step.Caution {
				mark = step.Caution
			}
			sending, receiving = add(sending, port.SendGbps), add(receiving, port.ReceiveGbps)
		}
	}
	parts := []string{fmt.Sprintf("%d of %s up", rails.Active, text.Count(rails.All, "rail"))}
	switch {
	case len(d.troubles) > 0:
		parts = append(parts, text.Count(len(d.troubles), "node")+" silent")
	case len(samples) == 0:
		return step.Waiting, "Waiting for the nodes"
	case rails.All == 0:
		return step.Caution, "There is no RDMA fabric here. \"rdma-setup doctor\" says why."
	}
	if rails.Active < rails.All || len(d.troubles) > 0 {
		mark = step.Bad
	}
	if sending != nil && receiving != nil {
		parts = append(parts, "sending "+text.Rate(*sending), "receiving "+text.Rate(*receiving))
	}
	return mark, strings.Join(parts, " · ")
}

func markOf(port Port) step.Mark {
	isSick := func(c Count) bool { return c.Recent > 0 && severityOf(c.Kind) != check.Info }
	switch {
	case port.State != "ACTIVE" && port.Role == hw.Spare:
		return step.Skipped
	case port.State != "ACTIVE" && port.Role == hw.Fabric:
		return step.Bad
	case port.State != "ACTIVE" || slices.ContainsFunc(port.Counters, isSick):
		return step.Caution
	}
	return step.Good
}

func (d *Dashboard) row(node string, port Port) step.BoardRow {
	history := d.histories[node+" "+port.Name()]
	row := step.BoardRow{Value: node + " " + port.Name(), Mark: markOf(port), Share: -1, Note: trouble(port),
		Cells:  []string{port.Name(), string(port.Role), port.State, spellRate(port.SendGbps), spellRate(port.ReceiveGbps)},
		Detail: func() step.Screen { return detail(port, history) }}
	if len(d.Nodes) > 0 {
		row.Cells[0], row.Cells[1] = node, port.Name()
	}
	if port.Role == hw.Management && len(d.Nodes) == 0 {
		row.Cells[1] = "mgmt" // its full name would cost every row's graph four columns
	}
	if row.Note == "" {
		row.Note = describeProcesses(port.Processes)
	}
	if port.SendGbps != nil && port.ReceiveGbps != nil && port.Gbps > 0 {
		row.Share = max(*port.SendGbps, *port.ReceiveGbps) / port.Gbps
	}
	// The busier direction is drawn, against the link's rate. A port that has none is drawn against its own peak.
	const longestShown, leastPeak = 40, 0.001
	from := max(len(history.sending)-longestShown, 0)
	top := port.Gbps
	for i := from; i < len(history.sending); i++ {
		row.History = append(row.History, max(history.sending[i], history.receiving[i]))
		if port.Gbps == 0 {
			top = max(top, leastPeak, row.History[i-from])
		}
	}
	for i := range row.History {
		row.History[i] /= top
	}
	return row
}

func spellRate(gbps *float64) string {
	if gbps == nil {
		return "–"
	}
	return text.Rate(*gbps)
}

// trouble sums up what has grown within the last minute, gravest kind first.
func trouble(port Port) string {
	var parts []string
	for _, kind := range counters.Kinds() {
		// Several counters often count the same thing, so the greatest stands for its kind.
		most := uint64(0)
		for _, count := range port.Counters {
			if count.Kind == kind {
				most = max(most, count.Recent)
			}
		}
		if most > 0 {
			parts = append(parts, string(kind)+" +"+text.Short(most))
		}
	}
	return strings.Join(parts, ", ")
}

// ForgetEvents empties the log, for a front that has printed it.
func (d *Dashboard) ForgetEvents() {
	d.lock.Lock()
	defer d.lock.Unlock()
	d.events = nil
}
