package steps

import (
	"context"
	"time"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/internal/host"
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
	bandwidth := bench.Rows(assets.Text("sample/ib_write_bw.txt"))
	for shown := range bandwidth {
		t.showChart("Replaying a recording of perftest. Nothing is being measured now.", bandwidth[:shown+1], []string{recordedWhere}, true)
		if !pause(ctx, replayPace) {
			return report{}, ctx.Err()
		}
	}
	r := measured("This is how a finished test looks. The figures are a recording.", bandwidth,
		bench.Rows(assets.Text("sample/ib_write_lat.txt"))[0], "in a recording from the lab")
	r.notes = []string{recordedWhere}
	return r, nil
}
