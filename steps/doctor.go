package steps

import (
	"context"
	"io"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/check"
	"rdma-setup/internal/system/host"
	"rdma-setup/kernel"
	"rdma-setup/userspace"
)

// checks lists every check, causes before their effects. The peer may be nil.
func checks(s, peer *hw.Survey) []check.Check {
	return slices.Concat(hw.PresenceChecks(s), kernel.Checks(s), hw.DriverChecks(s), userspace.Checks(s),
		fabric.PortChecks(s), fabric.AddressChecks(s, peer), hw.SlotChecks(s), []check.Check{driftCheck(s)})
}

// Checks lists the checks without making them.
func Checks() []check.Check { return checks(&hw.Survey{}, nil) }

// Diagnose says what is wrong with a machine, root cause first. With a peer, which may be nil, it also compares the two.
func Diagnose(ctx context.Context, survey, peer *hw.Survey) []check.Finding {
	return check.Run(ctx, checks(survey, peer))
}

// Snapshot packs what the checks and a preview read of a machine.
func Snapshot(ctx context.Context, view *host.View, silent func(progress, result io.Writer) Front) ([]byte, error) {
	recorder := host.Record(view)
	Diagnose(ctx, hw.NewSurvey(recorder.View), nil)
	// A preview that fails has still read what it would fail on.
	_, _ = Walk(ctx, Setup{View: recorder.View, Front: silent(io.Discard, io.Discard)})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return recorder.Archive()
}

// Mending sets a walk up to open at the step that mends a finding. The peer may be empty.
func Mending(finding check.Finding, peer string) Setup {
	setup := Setup{ResumeAt: finding.Step, Answers: Answers{}}
	for name, value := range finding.Answers {
		setup.Answers[name] = []string{value}
	}
	if peer != "" {
		setup.Answers[keyPeer] = []string{peer}
	}
	return setup
}
