package catalog

import (
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

// The failures that can come up in any step.
var (
	NeedsRoot = step.Failure{
		Code: "setup.needs-root",
		Why:  "Only root can load drivers and install packages.",
	}
	RiskNotAccepted = step.Failure{
		Code: "setup.risk-not-accepted",
		Why:  "An unattended run takes a named risk only if --accept names it.",
	}
	UndoIncomplete = step.Failure{
		Code: "setup.undo-incomplete",
		Why:  "A change could not be taken back. It is still in place, and the next undo tries it again.",
	}
	unreachable = step.Failure{
		Code: change.CodeUnreachable,
		Why:  "The package repositories do not answer, so nothing can be installed from them.",
	}
	repositoryMissing = step.Failure{
		Code: change.CodeRepositoryMissing,
		Why:  "A package that is needed is in a repository that is not switched on, and that only you can add.",
	}
)

// Failures lists the findings with which a run can stop, beside those of doctor's checks.
func (c *Catalog) Failures() []step.Failure {
	var failures []step.Failure
	for _, s := range c.Steps {
		failures = append(failures, s.Failures...)
	}
	return append(failures, unreachable, repositoryMissing, NeedsRoot, RiskNotAccepted, UndoIncomplete)
}
