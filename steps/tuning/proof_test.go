package tuning

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps/step"
)

func TestOnlyADifferenceThatStandsOutIsBelieved(t *testing.T) {
	before := []float64{96, 97, 98, 99, 100}
	for want, after := range map[outcome][]float64{
		better: {101, 102, 103, 104, 105}, worse: {80, 85, 90, 94, 95}, noise: {99.5, 110, 120, 130, 140},
	} {
		if got := compare(before, after, true); got != want {
			t.Errorf("%v is %s", after, got)
		}
	}
	if got := compare([]float64{390.1, 390.1, 390.2}, []float64{390.3, 390.3, 390.4}, true); got != noise {
		t.Errorf("a twentieth of a per cent is %s", got)
	}
}

func TestTheVerdictTurnsRoundWithTheSides(t *testing.T) {
	figures := rapid.SliceOfN(rapid.IntRange(1, 9), rounds, rounds)
	seeded.Check(t, 300, func(t *rapid.T) {
		var sides [2][]float64
		for i := range sides {
			offset := rapid.IntRange(0, 20).Draw(t, "offset")
			for _, figure := range slices.Sorted(slices.Values(figures.Draw(t, "figures"))) {
				sides[i] = append(sides[i], float64(figure+offset))
			}
		}
		if compare(sides[0], sides[1], true) != compare(sides[1], sides[0], false) || compare(sides[0], sides[0], true) != noise {
			t.Fatal(sides)
		}
	})
}

func TestALostRailIsNotMeasuredAround(t *testing.T) {
	view := host.FromListing("/proc/sys/kernel/numa_balancing: 0")
	look := &step.Look{View: view, Answers: step.Answers{settingsKey.Name: {numaBalancing}},
		Survey: func() *hw.Survey { return hw.NewSurvey(view) }}
	r, err := prove(t.Context(), &step.Proof{Look: look, Baseline: []bench.Row{{}}, LostRails: []string{"mlx5_0 port 1"}})
	if finding, ok := errors.AsType[*step.Finding](err); !ok || finding.Code != "tuning.broke-rdma" ||
		!strings.Contains(finding.Observed, "mlx5_0 port 1") {
		t.Fatal(err)
	}
	if r.Mark != step.Bad || r.TakeBack.Options[0].Value != step.Yes {
		t.Errorf("%+v", r)
	}
}
