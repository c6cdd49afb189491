package cluster

import (
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
)

func TestARailThatIsDownIsNotReportedTwice(t *testing.T) {
	up, down := hosttest.NDR, hosttest.NDR.At(0)
	replies := map[string]reply{}
	for node, cards := range map[string][]hosttest.Card{"a": {up, up, up}, "b": {up, up, up}, "down": {up, up, down}, "gone": {up, up}} {
		view := host.FromListing(hosttest.Server(cards...))
		replies[node] = reply{Traits: traits(t.Context(), hw.NewSurvey(view))}
	}
	if odd := oddOnesOut([]string{"a", "b", "down", "gone"}, replies); len(odd) != 1 || odd[0].Nodes != "gone" {
		t.Errorf("%+v", odd)
	}
}
