package benchmark_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"rdma-setup/assets"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/steptest"
)

func TestEveryScreenOfTheTourSaysThatItIsASample(t *testing.T) {
	synctest.Test(t, takeTheTour) // on a fake clock, the replay takes no time
}

func takeTheTour(t *testing.T) {
	front := &steptest.User{}
	outcome, err := steptest.Walk(t.Context(), walk.Options{View: host.FromListing(assets.Text("sample/node.txt")), Front: front, Attended: true, Sample: true})
	must := expect.In(t, outcome, err)
	must.NoError(err)
	must.NoError(outcome.Failure)
	expect.Equal(must, len(outcome.Rows), 0)
	must.Hold(front.Saw("Recorded in the lab"))
	for _, screen := range front.Seen {
		if !strings.Contains(screen.Banner, "sample") || screen.Explain == "" {
			t.Errorf("%+v", screen)
		}
	}
}
