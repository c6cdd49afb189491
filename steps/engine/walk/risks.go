package walk

import (
	"context"
	"slices"

	"rdma-setup/internal/change"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// acceptRisks asks about each risk once. What was accepted holds for the rest of this walk, word for word.
func (w *walk) acceptRisks(ctx context.Context, actions []change.Action) (bool, error) {
	for _, action := range actions {
		for _, risk := range action.Risks {
			if slices.Contains(w.Accepted, risk.Name) || slices.Contains(w.agreed, risk) || w.current().accepts(risk) {
				continue
			}
			accepted, err := w.askRisk(ctx, risk)
			if !accepted {
				return false, err
			}
			w.agreed = append(w.agreed, risk)
		}
	}
	return true, nil
}

func (w *walk) askRisk(ctx context.Context, risk step.Risk) (bool, error) {
	if w.Pretend != nil {
		screen := w.screen(step.Findings, step.Report{Mark: step.Caution, Lead: "This has a risk, called " + risk.Name + ".",
			Notes: []string{risk.Warning, "On a real machine you are asked, and Enter says no. The simulation goes ahead."}})
		_, err := w.Front.Ask(ctx, screen)
		return err == nil, err
	}
	if w.Attended {
		return screens.AskRisk(ctx, w.Front, w.screen(step.Choice, step.Report{}), risk, "", "No, skip this step")
	}
	finding := catalog.RiskNotAccepted.Finding(risk.Name,
		"These changes have a risk that --yes does not accept, so none of them was made.",
		"To accept it, run again with --accept "+risk.Name+". To leave the step out, add --skip "+w.current().Name+".")
	finding.Why = risk.Warning
	return false, finding
}

// riskAcceptedBy names the risk that choosing an option accepts, or returns "".
func riskAcceptedBy(options []step.Option, value string) string {
	for _, option := range options {
		if option.Value == value {
			return option.Accepts
		}
	}
	return ""
}

// accepts reports whether one of the answers that were given in this step has accepted a risk.
func (v *visit) accepts(risk step.Risk) bool {
	return slices.ContainsFunc(v.answered, func(key string) bool { return v.accepted[key] == risk.Name })
}
