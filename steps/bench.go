package steps

import (
	"context"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/steps/benchmark"
)

// Bench measures, and shows the result. Of the setup it uses the machine, the front and whether somebody attends it.
func Bench(ctx context.Context, setup Setup, m Measurement) (Measured, error) {
	return benchmark.Run(ctx, benchmark.Setting{Machine: setup.Machine, Front: setup.Front, Attended: setup.Attended}, m)
}

// Reach reads some of a peer's files. If ssh has something to ask first, lend gives it the terminal; lend may be nil.
func Reach(
	ctx context.Context, peer *host.Peer, patterns []string, lend func(context.Context, *host.Interactive) error,
) (bench.Node, error) {
	return benchmark.Reach(ctx, peer, patterns, lend)
}

// RowFacts words measurements for a screen.
func RowFacts(rows []bench.Row) []Fact { return benchmark.RowFacts(rows) }

// DescribeSaved words output that was saved by hand: one screen for each test in it.
func DescribeSaved(table bench.Table) []Screen { return benchmark.DescribeSaved(table) }

// SavedWarnings says what was left out of a file.
func SavedWarnings(table bench.Table) []string { return benchmark.SavedWarnings(table) }
