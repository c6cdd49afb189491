package peers

import (
	"context"

	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// WithRails pairs this node's rails with those of a peer, or with themselves if none is named, and hands them to work.
func WithRails(ctx context.Context, proof *step.Proof, name string, work func(bench.Pairing) error) error {
	here := bench.Node{Name: proof.Hostname(), View: proof.View, Programs: proof.Machine, Survey: proof.SurveyOf(proof.View)}
	there := here
	if name != "" {
		peer, err := host.NewPeer(proof.Machine, name)
		if err != nil {
			return err
		}
		defer peer.Close()
		if there, err = Reach(ctx, peer, bench.Patterns(), nil); err != nil {
			return err
		}
		there.Survey = proof.SurveyOf(there.View)
	}
	pairing, err := bench.FindRails(here, there)
	if err != nil {
		return err
	}
	pairing.FindSourceOption(ctx)
	if err := bench.CheckVersions(ctx, here, there); err != nil {
		return err
	}
	return work(pairing)
}

// Measure runs one test, and gives the row that stands for it.
func Measure(ctx context.Context, test bench.Test, path bench.Path) (bench.Row, error) {
	result, err := test.Run(ctx, path, func([]bench.Row) {})
	if err != nil {
		return bench.Row{}, err
	}
	return result.Headline(), nil
}
