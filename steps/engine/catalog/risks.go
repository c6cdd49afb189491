package catalog

import (
	"cmp"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// The risks that the engine itself asks about.
const (
	RiskReboot      = "reboot"
	RiskUnconfirmed = "unconfirmed-change"
	RiskWithdraw    = "withdraw"
)

// commonRisks can come up in any step.
var commonRisks = []step.Risk{
	{Name: change.RiskRemovePackages, Warning: "The package manager would remove something to make room."},
	{Name: change.RiskNewKernel, Warning: "A kernel would be installed, by choice or as a dependency."},
	{Name: change.RiskEnableRepository, Warning: "A further package repository, such as EPEL, would be switched on."},
	{Name: change.RiskUnsignedPackages, Warning: "Packages from an offline folder would be installed with no signature to check them by."},
	{Name: RiskReboot, Warning: "The machine would be rebooted."},
	{Name: RiskUnconfirmed, Warning: "Unattended, a change that can cut your connection would be kept with nobody there to confirm it."},
}

// WithdrawalRisk is the risk of taking back something of a step's that the answers no longer ask for.
func WithdrawalRisk(s step.Step) step.Risk {
	return cmp.Or(s.Parts.Risk, step.Risk{Name: RiskWithdraw,
		Warning: "What is no longer asked for would stop working. Undo cannot bring it back; asking for it again does."})
}

// Risks lists the risks that a set-up can ask about.
func (c *Catalog) Risks() []step.Risk {
	risks := slices.Clone(commonRisks)
	add := func(more ...step.Risk) {
		for _, risk := range more {
			if !slices.ContainsFunc(risks, func(listed step.Risk) bool { return listed.Name == risk.Name }) {
				risks = append(risks, risk)
			}
		}
	}
	for _, s := range c.Steps {
		add(s.Risks...)
		add(WithdrawalRisk(s))
	}
	add(c.UndoRisks()...) // a change that displaces something has those of an undo
	return risks
}

// UndoRisks lists the risks that undo can ask about.
func (c *Catalog) UndoRisks() []step.Risk {
	var risks []step.Risk
	for _, s := range c.Steps {
		for _, risk := range s.UndoRisks {
			risks = append(risks, risk.Risk)
		}
	}
	return risks
}

// RisksOfUndoing lists the risks of undo that apply to some inverses on a machine.
func (c *Catalog) RisksOfUndoing(view *step.View, inverses []step.Action) (risks []step.Risk) {
	for _, s := range c.Steps {
		for _, risk := range s.UndoRisks {
			if warning := risk.Applies(host.Confine(view, s.Queries, nil), inverses); warning != "" {
				risks = append(risks, step.Risk{Name: risk.Name, Warning: warning})
			}
		}
	}
	return risks
}

// MayCarry reports whether a step's actions may carry a risk.
func MayCarry(s step.Step, risk string) bool {
	return slices.Contains(RiskNames(slices.Concat(commonRisks, s.Risks)), risk)
}

// RiskNames lists the names of risks.
func RiskNames(risks []step.Risk) []string {
	var names []string
	for _, risk := range risks {
		names = append(names, risk.Name)
	}
	return names
}
