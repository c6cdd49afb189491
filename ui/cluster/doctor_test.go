package cluster

import (
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/check"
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

func TestARailWhoseFarEndHasMovedToAnotherNetworkIsAFault(t *testing.T) {
	one, two := &hosttest.Switch{}, &hosttest.Switch{}
	nodes := agentNodes{"n1": roceNode(t, one, two), "n2": roceNode(t, one, two)}
	guided(t, nodes, nil)
	if _, err := host.Output(t.Context(), nodes["n2"].Machine, host.Command{Args: strings.Fields("ip address replace 10.9.0.2/24 dev eth1")}); err != nil {
		t.Fatal(err)
	}
	for _, m := range nodes {
		for _, program := range []string{"dcb", "dmesg", "ib_write_bw"} {
			m.On(program, hosttest.Missing)
		}
		m.Echo = func(ping host.Ping) error {
			if strings.HasPrefix(ping.To.String(), "192.168.100.") {
				return nil
			}
			return host.ErrNoEcho
		}
	}
	found, err := fleetOf(t, catalogWith(t), nodes).Doctor(t.Context(), "", nil)
	unreached := func(f Finding) bool {
		return f.Code == fabric.CodeUnreachable && f.Severity == check.Fail
	}
	if err != nil || !slices.ContainsFunc(found.Findings, unreached) {
		t.Errorf("%v %+v", err, found.Findings)
	}
}
