package benchmark_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"rdma-setup/steps"
	"rdma-setup/steps/steptest"
)

func TestEveryScreenOfTheTourSaysThatItIsASample(t *testing.T) {
	synctest.Test(t, takeTheTour) // on a fake clock, the replay takes no time
}

func takeTheTour(t *testing.T) {
	front := &steptest.User{}
	outcome, err := steps.Tour(t.Context(), front, true)
	if err != nil || outcome.Failure != nil || len(outcome.Rows) != 0 || !front.Saw("Recorded in the lab") {
		t.Fatal(outcome, err)
	}
	for _, screen := range front.Seen {
		if !strings.Contains(screen.Banner, "sample") || screen.Explain == "" {
			t.Errorf("%+v", screen)
		}
	}
}
