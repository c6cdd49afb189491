package benchmark

import (
	"errors"
	"testing"

	"rdma-setup/bench"
	"rdma-setup/internal/check"
)

func TestEarlierResultsFollowAFailureAsASentenceOfTheirOwn(t *testing.T) {
	earlier := []bench.Result{{Test: bench.Test{Operation: "write"}, Table: bench.Table{Rows: []bench.Row{{Gbps: new(0.1)}}}}}
	const want = "ib_write_lat did not finish. Before that, write bandwidth was 100 Mb/s."
	for _, observed := range []string{"ib_write_lat did not finish", "ib_write_lat did not finish."} {
		finding, _ := errors.AsType[*check.Finding](withEarlierResults(&check.Finding{Observed: observed}, earlier))
		if finding.Observed != want {
			t.Errorf("%q became %q", observed, finding.Observed)
		}
	}
}
