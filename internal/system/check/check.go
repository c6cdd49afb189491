package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Check is one kind of fault, and the way to look for it.
type Check struct {
	Code     string
	Severity Severity // unless a sign has its own
	Why      string
	// Step is the wizard's step that mends it; empty where only the admin can.
	Step string
	// Hides names the checks whose findings are only symptoms while this one fails.
	Hides []string
	Look  func(ctx context.Context, saw *Signs)
}

// Signs collects what one check saw.
type Signs struct{ found []*Finding }

// Sign is a finding that its check may still adjust.
type Sign struct{ finding *Finding }

// Saw notes a finding.
func (s *Signs) Saw(subject, fix, observed string, args ...any) Sign {
	finding := &Finding{Subject: subject, Fix: fix, Observed: fmt.Sprintf(observed, args...)}
	s.found = append(s.found, finding)
	return Sign{finding}
}

// When gives the finding another severity if the condition holds.
func (s Sign) When(condition bool, severity Severity) Sign {
	if condition {
		s.finding.Severity = severity
	}
	return s
}

// Suggest gives the answers with which the wizard mends the finding.
func (s Sign) Suggest(answers map[string]string) { s.finding.Answers = answers }

// Run makes the checks, which are listed with causes before their effects. The worst findings come first,
// in that order, and symptoms of a failure are left out.
func Run(ctx context.Context, checks []Check) []Finding {
	var findings []Finding
	var hidden []string
	for _, c := range checks {
		if slices.Contains(hidden, c.Code) {
			continue
		}
		var signs Signs
		c.Look(ctx, &signs)
		for _, f := range signs.found {
			f.Code, f.Severity, f.Why, f.Step = c.Code, cmp.Or(f.Severity, c.Severity), cmp.Or(f.Why, c.Why), c.Step
			if findings = append(findings, *f); f.Severity == Fail {
				hidden = append(hidden, c.Hides...)
			}
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	return findings
}
