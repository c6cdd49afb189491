package tour_test

import (
	"strings"
	"testing"

	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/steptest"
	"rdma-setup/ui/tour"
)

func TestTheSampleMachineAnswers(t *testing.T) {
	all, _ := catalog.New(steps.All()...)
	machine := tour.Simulate(tour.Node())
	user := &steptest.User{Replies: map[string]any{"What is this cluster for": "jobs monitoring"}}
	outcome, err := walk.Run(t.Context(), walk.Options{Steps: all, View: machine.View(), Sample: true, Pretend: machine.Pretend,
		Front: user, Attended: true, Skip: []string{"benchmark"}})
	if err != nil || outcome.Failure != nil || len(outcome.Pending) > 0 {
		t.Fatal(err, outcome.Failure, outcome.Pending)
	}
	for _, words := range []string{"ib0 has no IP address", "simulated: ib0 has its address", "simulated: the port has gone", "Jobs simulated"} {
		if !user.Saw(words) {
			t.Errorf("no screen says %q", words)
		}
	}
}

func TestTheDashboardShowsTheRecording(t *testing.T) {
	all, _ := catalog.New(steps.All()...)
	for _, listing := range []string{tour.Node(), tour.GPUNode()} {
		board, sample, err := tour.Simulate(listing).Dashboard(t.Context(), all)
		if err != nil {
			t.Fatal(err)
		}
		sample()
		if !strings.Contains(board.Screen().Lead, "sending 89.9 Mb/s") {
			t.Error(board.Screen().Lead)
		}
	}
}

func TestTheBladeGetsAKernelAndThenAManager(t *testing.T) {
	all, _ := catalog.New(steps.All()...)
	machine, user := tour.Simulate(tour.Blade()), &steptest.User{}
	outcome, err := walk.Run(t.Context(), walk.Options{Steps: all, View: machine.View(), Sample: true, Pretend: machine.Pretend,
		Front: user, Attended: true, Skip: []string{"benchmark"}})
	if err != nil || outcome.Failure != nil || len(outcome.Pending) > 0 {
		t.Fatal(err, outcome.Failure, outcome.Pending)
	}
	for _, words := range []string{"MLX4_CORE_GEN2 not built", "the new kernel is built", "has rebooted", "ib0 has its address", "from INIT to ACTIVE"} {
		if !user.Saw(words) {
			t.Errorf("no screen says %q", words)
		}
	}
}
