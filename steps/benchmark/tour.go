package benchmark

import (
	"context"
	"time"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// recordedWhere must change with the files under assets/sample.
const recordedWhere = "Recorded in the lab: Soft-RoCE between two emulated Debian 12 machines. " +
	"It is not the sample's adapter, and real ones are far faster."

// replayPace is the pace at which perftest printed the recording.
const replayPace = time.Second

// replay stands in for the proof on the tour's sample machine.
func replay(ctx context.Context, proof *step.Proof) (step.Report, error) {
	results := []bench.Result{{Test: bench.Test{Operation: bench.Write}}, {Test: bench.Test{Operation: bench.Write, Latency: true}}}
	for i, result := range results {
		var err error
		if results[i].Table, err = bench.ReadSaved([]byte(assets.Text("sample/" + result.Program() + ".txt"))); err != nil {
			return step.Report{}, err
		}
	}
	for shown := range results[0].Rows {
		live := liveReport(results[0].Test, results[0].Rows[:shown+1], 0)
		live.Lead, live.Notes = "Replaying a recording of perftest. Nothing is being measured now.", []string{recordedWhere}
		proof.Front.Show(withProgress(proof.Screen(step.LiveChart, live), results[0].Test, results[0].Rows[:shown+1], proof.Cancel))
		if !host.Pause(ctx, replayPace) {
			return step.Report{}, ctx.Err()
		}
	}
	r := describeResults(results, bench.Path{}, "in a recording from the lab")
	r.Lead, r.Notes = "This is how a finished test looks. The figures are a recording.", []string{recordedWhere}
	return r, nil
}
