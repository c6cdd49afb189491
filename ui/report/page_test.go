package report

import (
	"strings"
	"testing"

	"rdma-setup/hw/fabric"
	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/internal/check"
)

func TestTheChecksDoNotContradictAFailedBurnIn(t *testing.T) {
	old := check.Finding{Code: fabric.CodeErrors, Severity: check.Info, Observed: "It has counted 700, which may be old."}
	r := Report{Nodes: []Node{{Name: "n1"}}}
	r.Nodes[0].Findings = []check.Finding{old}
	for _, r.BurnIn = range []*burnin.Result{nil, {Verdict: burnin.Fail}} {
		page, err := r.HTML()
		if err != nil {
			t.Fatal(err)
		}
		for _, words := range []string{"may be old", "found no fault."} {
			if got, want := strings.Contains(string(page), words), r.BurnIn == nil; got != want {
				t.Errorf("with the burn-in %v, the page has %q: %v", r.BurnIn, words, got)
			}
		}
	}
}
