package cluster

import (
	"errors"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/ui/watch"
)

func oneAgent(t *testing.T) (*Fleet, *hosttest.Machine) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t), "n1")
	if err := fleet.connect(t.Context(), fleet.Nodes, ""); err != nil {
		t.Fatal(err)
	}
	return fleet, nodes["n1"]
}

func TestASessionCarriesAProgramsLinesAndItsStatus(t *testing.T) {
	fleet, node := oneAgent(t)
	node.On("count", hosttest.Prints(strings.Repeat("line\n", 450)))
	node.On("fail", hosttest.Fails("no"))
	programs := fleet.session("n1")
	output, err := host.Output(t.Context(), programs, host.Command{Args: []string{"count"}})
	if got := strings.Count(output, "line"); got != 450 || err != nil {
		t.Errorf("got %d lines and %v, want 450", got, err)
	}
	_, err = host.Output(t.Context(), programs, host.Command{Args: []string{"fail"}})
	if exit, ok := errors.AsType[*host.ExitError](err); !ok || exit.Status != 1 {
		t.Errorf("got %v, want status 1", err)
	}
}

func TestAPairThatCannotBeReadIsAFailureAndNoFigure(t *testing.T) {
	fleet, node := oneAgent(t)
	node.On("sh -c", hosttest.Fails("no such file"))
	m := &measuring{Fleet: fleet}
	if got := m.measurePair(t.Context(), Pair{"n1", "n1"}); got.Failure == "" || got.Gbps != 0 {
		t.Errorf("got %+v, want a failure", got)
	}
}

func TestAWatchGetsEachNodesSample(t *testing.T) {
	fleet, node := oneAgent(t)
	node.On("rdma", hosttest.Missing)
	board := &watch.Dashboard{}
	if err := fleet.Watch(t.Context(), board, "", time.Millisecond, true); err != nil {
		t.Fatal(err)
	}
	if got := board.Samples(); len(got) != 1 || got[0].Node != "n1" || len(got[0].Ports) == 0 {
		t.Errorf("got %+v, want one sample of n1's ports", got)
	}
}
