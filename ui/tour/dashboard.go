package tour

import (
	"context"
	"fmt"
	"time"

	"rdma-setup/assets"
	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/ui/watch"
)

// Dashboard watches the machine while its first port's counters follow the recording of perftest, over and over.
// Each call of sample takes the next reading.
func (s *Simulation) Dashboard(ctx context.Context, steps *catalog.Catalog) (board *watch.Dashboard, sample func(), err error) {
	recording, err := bench.ReadSaved([]byte(assets.Text("sample/ib_write_bw.txt")))
	if err != nil {
		return nil, nil, err
	}
	s.activate()
	s.set(s.port()+"counters/port_rcv_data: ", "0")
	watcher := watch.Watcher{Survey: func() *hw.Survey { return walk.Survey(steps, s.View()) }}
	board = &watch.Dashboard{Frame: step.Frame{Banner: "sample machine", Machine: "its traffic is a recording of Soft-RoCE"}}
	const bytesInACount = 4
	start, second, sent := time.Now(), 0, 0.0
	sample = func() {
		s.set(s.port()+"counters/port_xmit_data: ", fmt.Sprintf("%.0f", sent))
		// The recording's own clock keeps its figures as they were measured.
		board.Add(watcher.Next(ctx, start.Add(time.Duration(second)*time.Second), true))
		sent += *recording.Rows[second%len(recording.Rows)].Gbps * 1e9 / 8 / bytesInACount
		second++
	}
	sample()
	return board, sample, nil
}
