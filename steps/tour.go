package steps

import (
	"context"
	"time"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/internal/system/host"
)

// recordedWhere must change with the files under assets/sample.
const recordedWhere = "Recorded in the lab: Soft-RoCE between two emulated Debian 12 machines. It is not the sample's adapter, and real ones are far faster."

// replayPace is the pace at which perftest printed the recording.
var replayPace = time.Second

// Tour walks the real steps, read-only, over the sample machine that is built in.
func Tour(ctx context.Context, front Front, attended bool) (Outcome, error) {
	return Walk(ctx, Setup{View: host.FromListing(assets.Text("sample/node.txt")), Front: front, Attended: attended, sample: true})
}

func replay(ctx context.Context, t *trial) (report, error) {
	results := []bench.Result{{Test: bench.Test{Operation: bench.Write}}, {Test: bench.Test{Operation: bench.Write, Latency: true}}}
	for i, result := range results {
		var err error
		if results[i].Table, err = bench.ReadSaved([]byte(assets.Text("sample/" + result.Program() + ".txt"))); err != nil {
			return report{}, err
		}
	}
	for shown := range results[0].Rows {
		live := liveReport(results[0].Test, results[0].Rows[:shown+1], 0)
		live.lead, live.notes = "Replaying a recording of perftest. Nothing is being measured now.", []string{recordedWhere}
		t.walk.Front.Show(withProgress(t.walk.screen(LiveChart, live), results[0].Test, results[0].Rows[:shown+1], t.cancel))
		if !Pause(ctx, replayPace) {
			return report{}, ctx.Err()
		}
	}
	r := describeResults(results, bench.Path{}, "in a recording from the lab")
	r.lead, r.notes = "This is how a finished test looks. The figures are a recording.", []string{recordedWhere}
	return r, nil
}
