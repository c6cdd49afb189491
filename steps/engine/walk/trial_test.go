package walk_test

import (
	"context"
	"testing"

	"rdma-setup/bench"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestAChangeThatFailsItsProofFailsTheRunUnlessItIsTakenBack(t *testing.T) {
	measuring, harmful := writer("measuring"), optional("harmful", step.Suited)
	measuring.Measures = true
	measuring.Prove = func(context.Context, *step.Proof) (step.Result, error) {
		return step.Result{Rows: []bench.Row{{Program: "ib_write_bw"}}}, nil
	}
	broke := step.Failure{Code: "harmful.broke", Why: "It does harm."}
	harmful.Failures = []step.Failure{broke}
	harmful.Prove = func(context.Context, *step.Proof) (step.Result, error) {
		offer := step.Offer("Take it back?", step.Option{Value: step.Yes}, step.Option{Value: step.No})
		return step.Result{TakeBack: &offer}, broke.Finding("it", "Nothing moves.", "Take it back.")
	}
	for name, c := range map[string]struct {
		attended bool
		replies  map[string]any
		stays    bool
	}{
		"unattended": {false, nil, true},
		"taken back": {true, nil, false},
		"quit":       {true, map[string]any{"Take it back?": step.ErrQuit}, true},
		"kept":       {true, map[string]any{"Take it back?": step.No, "What now?": "skip"}, true},
	} {
		m, front := hosttest.New(t, ""), &steptest.User{Replies: c.replies}
		options := walk.Options{Attended: c.attended, Front: front, Answers: step.Answers{step.OptionalKey: {"harmful"}}}
		outcome := run(t, m, options, measuring, harmful)
		if m.Exists("/etc/harmful") != c.stays || (steptest.CodeOf(outcome.Failure) == broke.Code) != c.stays {
			t.Errorf("%s: %s, %v", name, written(m), outcome.Failure)
		}
		if front.Saw("RDMA works") == c.stays {
			t.Errorf("%s: it ends with %q", name, front.Seen[len(front.Seen)-1].Lead)
		}
	}
}
