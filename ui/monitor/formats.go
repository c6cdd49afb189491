// Package monitor words doctor's findings for monitoring systems, and tells a scheduler of them.
package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// Health is what one look at a machine has found.
type Health struct {
	Findings   []check.Finding     `json:"findings"`
	Ports      []fabric.PortStatus `json:"ports"`
	Unexamined []string            `json:"unexamined"`
	Counts     []Count             `json:"counts"`
}

// Count is a port's counter that node_exporter does not export.
type Count struct {
	Device string        `json:"device"`
	Port   int           `json:"port"`
	Name   string        `json:"name"`
	Kind   counters.Kind `json:"kind"`
	Value  uint64        `json:"value"`
}

// Assess adds a machine's ports and counters to its findings.
// Until monitoring has remembered the counters, nothing tells an old count from a new one, so none raises an alarm.
func Assess(s *hw.Survey, result check.Result) Health {
	findings := result.Findings
	if memory, _ := counters.Recall(s.View); memory.Counters == nil {
		for i, f := range findings {
			if f.Code == fabric.CodeFlaps || f.Code == fabric.CodeErrors {
				findings[i].Severity = check.Info
			}
		}
		slices.SortStableFunc(findings, func(a, b check.Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	}
	h := Health{Findings: findings, Unexamined: append([]string{}, result.Unexamined...), Ports: slices.DeleteFunc(fabric.Overview(s),
		func(p fabric.PortStatus) bool { return p.Role == hw.Internal })}
	for _, port := range s.PortsOf(hw.Fabric, hw.Secondary) {
		own := slices.DeleteFunc(counters.Of(s, port), func(c counters.Counter) bool { return c.Exported })
		values := counters.Read(s.View, own)
		for _, c := range own {
			if value, isRead := values[c.Key()]; isRead {
				h.Counts = append(h.Counts, Count{port.Device, port.Number, c.Key(), c.Kind, value})
			}
		}
	}
	return h
}

func (h Health) count(severity check.Severity) int {
	return len(slices.DeleteFunc(slices.Clone(h.Findings), func(f check.Finding) bool { return f.Severity != severity }))
}

func (h Health) rails() (all, active int) {
	var rails fabric.RailCount
	rails.Add(h.Ports...)
	return rails.All, rails.Active
}

// oneLine keeps a machine's text from starting a new line, or Nagios's performance data.
func oneLine(words string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text.Safe(words), "|", "/")), " ")
}

// NagiosUnknown is the exit status of a plug-in that could not look.
const NagiosUnknown = 3

// Nagios gives a plug-in's output and its exit status.
func (h Health) Nagios() (output string, status int) {
	rails, active := h.rails()
	faults, warnings := h.count(check.Fail), h.count(check.Warn)
	word, summary := "OK", fmt.Sprintf("no fault was found, and %d of %s are active", active, text.Count(rails, "rail"))
	if faults+warnings > 0 {
		word, status, summary = "WARNING", 1, oneLine(h.Findings[0].Observed)
	}
	if faults > 0 {
		word, status = "CRITICAL", 2
	}
	output = fmt.Sprintf("RDMA %s - %s | faults=%d;;0;0 warnings=%d;0;;0 rails_active=%d;;;0;%d\n", word, summary, faults, warnings,
		active, rails)
	for _, f := range h.Findings[:faults+warnings] {
		output += oneLine(fmt.Sprintf("%s (%s): %s %s", f.Code, f.Severity, f.Observed, f.Fix)) + "\n"
	}
	if gaps := (check.Result{Unexamined: h.Unexamined}).Gaps(); gaps != "" {
		output += oneLine(gaps) + "\n"
	}
	return output, status
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// metrics is Prometheus' text format.
type metrics struct {
	strings.Builder
	name    string
	written map[string]bool
}

func (m *metrics) family(name, kind, help string) {
	m.name = "rdma_setup_" + name
	fmt.Fprintf(m, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", m.name, help, kind)
}

// sample takes its labels as names and values in turn. node_exporter drops a whole file over one series that is repeated.
func (m *metrics) sample(value any, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(strings.ToValidUTF8(text.Safe(pair[1]), "?"))+`"`)
	}
	series := strings.TrimSuffix(m.name+"{"+strings.Join(pairs, ",")+"}", "{}")
	if !m.written[series] {
		m.written[series] = true
		fmt.Fprintln(m, series, value)
	}
}

// Prometheus gives the metrics. A port has the labels that node_exporter gives it, so that the two can be joined.
func (h Health) Prometheus(now time.Time) string {
	m := &metrics{written: map[string]bool{}}
	m.family("finding", "gauge", "A finding of doctor's that holds now.")
	for _, f := range h.Findings {
		m.sample(1, "code", f.Code, "severity", string(f.Severity), "subject", f.Subject)
	}
	m.family("findings", "gauge", "How many findings there are of a severity.")
	for _, severity := range []check.Severity{check.Fail, check.Warn, check.Info} {
		m.sample(h.count(severity), "severity", string(severity))
	}
	// A look that has timed out knows no ports, which is not to say that there are none.
	if rails, active := h.rails(); h.Ports != nil {
		m.family("rails", "gauge", "How many ports the fabric has on this node.")
		m.sample(rails)
		m.family("rails_active", "gauge", "How many of them are active.")
		m.sample(active)
	}
	m.family("port_info", "gauge", "What a port is for.")
	for _, p := range h.Ports {
		m.sample(1, "device", p.Device, "port", fmt.Sprint(p.Port), "role", string(p.Role), "interface", p.Interface, "transport",
			string(p.Transport))
	}
	m.family("port_events_total", "counter", "A port's counters of errors, drops, retransmits, pauses and congestion.")
	for _, c := range h.Counts {
		m.sample(c.Value, "device", c.Device, "port", fmt.Sprint(c.Port), "kind", string(c.Kind), "name", c.Name)
	}
	m.family("last_run_timestamp_seconds", "gauge", "When these were measured.")
	m.sample(now.Unix())
	return m.String()
}
