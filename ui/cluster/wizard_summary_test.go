package cluster

import (
	"strings"
	"testing"

	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestAnOptionalStepThatFailsAfterTheMeasurementLeavesSetUpUnfinished(t *testing.T) {
	failed := stop{Step: step.Step{Title: "Tuning", Optional: true}, mark: step.Bad,
		summaries: map[string][]step.Fact{"n1": {step.NewFact(step.Bad, "Tuning", "RDMA has stopped working.")}}}
	for name, burntIn := range map[string]*burnin.Result{"without a burn-in": nil, "after a burn-in": {Verdict: burnin.Pass}} {
		user := &steptest.User{}
		fleet := &Fleet{Steps: catalogWith(t), Nodes: []string{"n1"}, Front: user}
		g := &guide{rollout: fleet.newRollout(Rollout{}), stops: []stop{failed}, measured: true, burntIn: burntIn}
		if err := g.finish(t.Context()); err != nil {
			t.Fatal(err)
		}
		if lead := user.Seen[0].Lead; !strings.HasPrefix(lead, "Set-up is not finished.") || g.outcome.Failure == nil {
			t.Errorf("%s: %q, %v", name, lead, g.outcome.Failure)
		}
	}
}
