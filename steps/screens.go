package steps

import (
	"context"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/steps/driver"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// NewFact makes a row.
func NewFact(mark Mark, cells ...string) Fact { return step.NewFact(mark, cells...) }

// Offer makes a question whose first option is the default.
func Offer(prompt string, options ...Option) Question { return step.Offer(prompt, options...) }

// AskRisk asks on the given screen whether a risk is accepted, with no as the default. The nodes may be empty.
func AskRisk(ctx context.Context, front Front, screen Screen, risk change.Risk, nodes, refusal string) (bool, error) {
	return screens.AskRisk(ctx, front, screen, risk, nodes, refusal)
}

// Describe words a failure for a screen: what happened, then the likely cause and the next move.
func Describe(err error) (lead string, facts []Fact) {
	report := step.Describe(err)
	return report.Lead, report.Facts
}

// DescribeAdapter lists what an adapter needs, and what is worth knowing about it. The kernel's release may be empty.
func DescribeAdapter(adapter hw.Adapter, kernel string) (facts []Fact, notes []string) {
	report := driver.Describe(adapter, kernel)
	return report.Facts, report.Notes
}

// Pause reports whether the time passed without a cancellation.
func Pause(ctx context.Context, duration time.Duration) bool { return step.Pause(ctx, duration) }
