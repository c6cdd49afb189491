package steps

import (
	"context"
	"slices"

	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
)

// Risks lists the names that an unattended run can accept.
func Risks() []string {
	return []string{change.RiskRemovePackages, change.RiskNewKernel, RiskReboot, fabric.RiskChangeNetwork, riskUnconfirmed, fabric.RiskChangeFirmware, fabric.RiskStartManager}
}

// acceptRisks asks about each risk once. What was accepted holds for the rest of this walk, word for word.
func (w *walk) acceptRisks(ctx context.Context, actions []change.Action) (bool, error) {
	for _, action := range actions {
		for _, risk := range action.Risks {
			if slices.Contains(w.Accepted, risk.Name) || slices.Contains(w.agreed, risk) {
				continue
			}
			if accepted, err := w.askRisk(ctx, risk); !accepted {
				return false, err
			}
			w.agreed = append(w.agreed, risk)
		}
	}
	return true, nil
}

func (w *walk) askRisk(ctx context.Context, risk change.Risk) (bool, error) {
	if !w.Attended {
		return false, &check.Finding{
			Code: "setup.risk-not-accepted", Severity: check.Fail, Subject: risk.Name,
			Observed: "These changes have a risk that --yes does not accept, so none of them was made.",
			Why:      risk.Warning,
			Fix:      "To accept it, run again with --accept " + risk.Name + ". To leave the step out, add --skip " + w.name() + ".",
		}
	}
	return AskRisk(ctx, w.Front, w.screen(Choice, report{}), risk, "", "No, skip this step")
}

// AskRisk asks on the given screen whether a risk is accepted, with no as the default. The nodes may be empty.
func AskRisk(ctx context.Context, front Front, screen Screen, risk change.Risk, nodes, refusal string) (bool, error) {
	if nodes != "" {
		nodes = " on " + nodes
	}
	screen.Mark, screen.Lead, screen.Notes = Caution, "This has a risk"+nodes+", called "+risk.Name+".", []string{risk.Warning}
	screen.Question = Offer("Do you accept it?",
		Option{Value: answerNo, Label: refusal, Hint: "changes nothing", Recommended: true},
		Option{Value: answerYes, Label: "Yes, go ahead"})
	answer, err := front.Ask(ctx, screen)
	return first(answer) == answerYes, err
}
