// Package health keeps a small record of a node from when it was last proved healthy, and says what has changed since.
package health

import (
	"context"
	"slices"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// Path is the record's file. Anyone may read it, so it holds nothing of a file that they could not read themselves.
const Path = change.StateDir + "/healthy.json"

const formatVersion = 1

// The ways in which a node is proved healthy.
const (
	Measured = "a measurement"
	Checked  = "monitoring"
)

type record struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	By      string    `json:"by"`
	// FaultSeen is when monitoring first found a fault after that.
	FaultSeen time.Time `json:"fault_seen,omitzero"`
	Facts     facts     `json:"facts"`
}

func load(view *host.View) (r record, err error) {
	err = change.LoadStored(view, Path, formatVersion, &r)
	return r, err
}

// Note replaces the record, unless that is damaged or newer. Only root keeps one.
func Note(ctx context.Context, machine *host.Machine, survey *hw.Survey, by string) error {
	if _, err := load(machine.View); err != nil || !machine.Privileged() {
		return err
	}
	return change.Store(machine, Path, 0o644, record{Version: formatVersion, Time: time.Now(), By: by, Facts: readFacts(ctx, survey)})
}

// NoteFindings is for monitoring. A warning keeps the record as it is, since it may be what the admin will ask about.
func NoteFindings(ctx context.Context, machine *host.Machine, survey *hw.Survey, findings []check.Finding) error {
	if !slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Severity != check.Info }) && survey.FabricWorks() {
		return Note(ctx, machine, survey, Checked)
	}
	r, err := load(machine.View)
	if err != nil || r.Version == 0 || hasFault(findings) == !r.FaultSeen.IsZero() {
		return err
	}
	r.FaultSeen = time.Time{}
	if hasFault(findings) {
		r.FaultSeen = time.Now()
	}
	return change.Store(machine, Path, 0o644, r)
}

func hasFault(findings []check.Finding) bool {
	return slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Severity == check.Fail })
}

// History is what has happened to a node since it was last proved healthy.
type History struct {
	Healthy   time.Time `json:"last_healthy"`
	By        string    `json:"proved_by"`
	FaultSeen time.Time `json:"fault_first_seen,omitzero"`
	Changes   []Change  `json:"changes"`
}

// Since explains some findings. It is nil without a record, and where there is neither a fault nor a warning after some change.
func Since(ctx context.Context, survey *hw.Survey, findings []check.Finding) *History {
	if !slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Severity != check.Info }) || !survey.RunsPrograms() {
		return nil
	}
	r, err := load(survey.View)
	if err != nil || r.Version == 0 {
		return nil // the next measurement reports a damaged record
	}
	changes := compare(survey.View, r.Facts, readFacts(ctx, survey))
	if len(changes) == 0 && !hasFault(findings) {
		return nil
	}
	return &History{r.Time, r.By, r.FaultSeen, changes}
}

// Report words a node's history, with a few changes of each kind.
func (h *History) Report(node string) step.Report {
	const mostOfAKind = 3
	report := step.Report{Lead: node + " was last proved healthy on " + h.Healthy.Local().Format("Mon 2 Jan at 15:04") + ", by " + h.By + "."}
	if !h.FaultSeen.IsZero() {
		report.Lead += " Monitoring first found a fault on " + h.FaultSeen.Local().Format("Mon 2 Jan at 15:04") + "."
	}
	if len(h.Changes) == 0 {
		report.Lead += " Nothing on record has changed since, so look at the cables, the switch and the other nodes."
		return report
	}
	report.Lead += " This has changed since, and may or may not be the cause:"
	shown := map[Kind]int{}
	for _, c := range h.Changes {
		shown[c.Kind]++
		if shown[c.Kind] <= mostOfAKind {
			report.Add(step.Neutral, text.Capitalise(string(c.Kind)), c.What)
		} else if shown[c.Kind] == mostOfAKind+1 {
			report.Add(step.Neutral, "", "and more, which --json lists")
		}
	}
	return report
}
