package step

import (
	"errors"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
)

// Exam is what a step's checks look at.
type Exam struct {
	*hw.Survey
	// Peer is another node to compare with, or nil.
	Peer *hw.Survey
	// Answers and Records are those that the machine remembers from its last set-up.
	Answers Answers
	Records Records
}

// Failure declares a finding with which a step can stop.
type Failure struct {
	Code string
	// Why gives the cause in general.
	Why string
}

// Finding makes the error for one case of the failure.
func (f Failure) Finding(subject, observed, fix string) *Finding {
	return &Finding{Code: f.Code, Severity: Fail, Subject: subject, Observed: observed, Why: f.Why, Fix: fix}
}

// DeadEnd wraps the reason why no later step can work on this machine. The wizard then offers the tour.
type DeadEnd struct{ Cause error }

func (d DeadEnd) Error() string { return d.Cause.Error() }
func (d DeadEnd) Unwrap() error { return d.Cause }

// Describe words an error for a screen: what happened, then the likely cause and the next move.
func Describe(err error) Report {
	report := Report{Mark: Bad, Lead: text.Sentence(err.Error())}
	failure, isAction := errors.AsType[*change.Failure](err)
	if finding, ok := errors.AsType[*Finding](err); ok {
		report.Lead = finding.Observed
		report.Add(Neutral, "Why", finding.Why)
		report.Add(Neutral, "Fix", finding.Fix)
	} else if isAction {
		report.Add(Neutral, "Error", failure.Cause.Error())
	}
	if advice := change.Advice(err); advice != "" {
		report.Add(Neutral, "Fix", advice)
	}
	if isAction {
		report.Add(Neutral, "Log", failure.Log)
	}
	if isAction && failure.RolledBack {
		report.Add(Neutral, "State", "Everything that this step had changed has been taken back.")
	}
	return report
}
