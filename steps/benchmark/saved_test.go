package benchmark_test

import (
	"fmt"
	"slices"
	"testing"

	"rdma-setup/bench"
	"rdma-setup/steps/benchmark"
	"rdma-setup/steps/steptest"
)

func TestSavedOutputIsChartedAndNeverCalledMeasured(t *testing.T) {
	row := func(bytes int, gbps float64) bench.Row {
		return bench.Row{Program: "ib_write_bw", Bytes: bytes, Gbps: &gbps}
	}
	latency := bench.Row{Program: "ib_write_lat", Bytes: 2, TypicalUS: new(1.5)}
	screens := benchmark.DescribeSaved(bench.Table{Rows: []bench.Row{row(4, 2), row(2, 1), row(4, 2), latency}, Unread: []int{7}})
	if len(screens) != 2 {
		t.Fatalf("got %d screens, want one for each test", len(screens))
	}
	if got, want := screens[0].Charts[0].Samples, []float64{1, 2}; !slices.Equal(got, want) {
		t.Errorf("the curve is %v, want %v", got, want)
	}
	steptest.WantWords(t, "the last screen", fmt.Sprint(screens[1].Lead, screens[1].Notes), "Nothing was measured now|first line 7|no verdict", "")
}
