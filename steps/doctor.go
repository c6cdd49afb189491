package steps

import (
	"context"
	"io"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/doctor"
	"rdma-setup/steps/kernel"
)

// Checks lists the checks without making them.
func Checks() []check.Check { return doctor.Checks(builtIn()) }

// Diagnose says what is wrong with a machine, root cause first. With a peer, which may be nil, it also compares the two.
func Diagnose(ctx context.Context, survey, peer *hw.Survey) []check.Finding {
	return doctor.Diagnose(ctx, builtIn(), survey, peer).Findings
}

// KernelLosses says why the running kernel lacks RDMA, or the next one will. It changes nothing.
func KernelLosses(ctx context.Context, view *host.View) []check.Finding {
	return kernel.Losses(ctx, hw.NewSurvey(host.Allow(view, kernel.Step().Queries...)))
}

// Snapshot packs what the checks and a preview read of a machine.
func Snapshot(ctx context.Context, view *host.View, silent func(progress, result io.Writer) Front) ([]byte, error) {
	return doctor.Snapshot(ctx, builtIn(), view, silent(io.Discard, io.Discard), nil)
}

// Mending sets a walk up to open at the step that mends a finding. The peer may be empty.
func Mending(finding check.Finding, peer string) Setup {
	options := doctor.Mending(builtIn(), finding, peer)
	return Setup{ResumeAt: options.ResumeAt, Answers: Answers(options.Answers)}
}
