package benchmark

import (
	"strings"
	"testing"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/storedtest"
)

func TestAReleasesBaselinesAreComparedWithAndKept(t *testing.T) {
	storedtest.Each(t, func(t *testing.T, read func(string) []byte) {
		m := hosttest.New(t, "")
		if err := m.WriteFile(change.StateDir+baselinesFile, read("baselines.json"), 0o644); err != nil {
			t.Fatal(err)
		}
		var path bench.Path
		path.Client.Port, path.Server.Name = hw.Port{Device: "rxe0", Number: 1}, "node1"
		result := bench.Result{Test: bench.Test{Operation: bench.Write}}
		result.Rows = []bench.Row{{Gbps: new(100.0)}}
		facts := compareWithBaselines(m.Machine, path, []bench.Result{result})
		if len(facts) != 1 || !strings.HasSuffix(facts[0].Cells[2], "% higher") {
			t.Errorf("%+v", facts)
		}
		if kept := m.Text(change.StateDir + baselinesFile); !strings.Contains(kept, "ib_write_lat") {
			t.Error(kept)
		}
	})
}
