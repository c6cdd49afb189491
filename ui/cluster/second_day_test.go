package cluster

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"rdma-setup/hw/fabric/cabling"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/inventory"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestAnOptionalStepGoesOnlyByAStatedListAndItsRisk(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t, share()), "n1", "n2")
	none := step.Answers{step.OptionalKey: {}}
	for _, c := range []struct {
		Rollout
		stays, isNamed bool
	}{
		{Rollout{Answers: step.Answers{"share.folder": {"/data"}}, Accept: []string{"start-subnet-manager"}}, true, false},
		{Rollout{Answers: none, Accept: []string{"withdraw"}}, true, false},
		{Rollout{Answers: none, Stated: true}, true, true},
		{Rollout{Answers: none, Stated: true, Accept: []string{"withdraw"}, PlanOnly: true}, true, false},
		{Rollout{Answers: none, Stated: true, Accept: []string{"withdraw"}}, false, false},
	} {
		applied, _, err := fleet.Apply(t.Context(), c.Rollout)
		if err != nil || nodes["n2"].Exists("/etc/share") != c.stays || (len(applied.Warnings["n2"]) > 0) != c.isNamed {
			t.Fatalf("%+v: %v, %v, %v", c, err, applied.Warnings, fleet.Troubles())
		}
		if c.PlanOnly && !strings.Contains(fmt.Sprint(applied.Plans), "Delete /etc/share") {
			t.Errorf("the preview has %v", applied.Plans)
		}
	}
}

func TestTheManagersNodeIsNotRemovedUnnoticed(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t), "n1", "n2", "n3")
	if _, _, err := fleet.Apply(t.Context(), Rollout{Accept: []string{"start-subnet-manager"}}); err != nil {
		t.Fatal(err)
	}
	nodes["n1"].Add("/proc/9/comm: opensm")
	user, before := &steptest.User{}, len(nodes["n1"].Ran)
	fleet.Front = user
	_, _, err := fleet.Remove(t.Context(), Rollout{}, []string{"n1"})
	if err == nil || !strings.Contains(err.Error(), "--accept start-subnet-manager") || !user.Saw("runs the subnet manager for n[2-3]") {
		t.Error(err)
	}
	if ran := fmt.Sprint(nodes["n1"].Ran[before:]); strings.Contains(ran, "systemctl") {
		t.Error(ran)
	}
}

func TestNoAddressMovesUnderAUserThatWouldNotLetGo(t *testing.T) {
	old, end := netip.MustParsePrefix("10.0.0.1/24"), cabling.End{}
	plan := cabling.Plan{Map: cabling.NewMap([]cabling.Node{{Name: "a", Ports: []cabling.Port{{Address: old, OwnAddress: true}}}}),
		Addresses: map[cabling.End]netip.Prefix{end: netip.MustParsePrefix("10.9.0.1/24")}}
	check := func(mount string, isDown bool) error {
		r := fleetOf(t, catalogWith(t), agentNodes{"a": hosttest.New(t, ""), "b": hosttest.New(t, "")}).newRollout(Rollout{})
		r.cables = &plan
		if isDown {
			r.fail("b", "down")
		}
		return r.checkRenumbering([]NodeStatus{
			{"a", inventory.Inventory{Items: []step.Item{{Part: step.Part{Key: "storage.serve"}, Offers: []string{"nfs://10.0.0.1/x"}}}}},
			{"b", inventory.Inventory{Items: []step.Item{{Part: step.Part{Key: "storage.attach", Value: mount}, Uses: "nfs://10.0.0.1/x"}}}},
		})
	}
	if err := check("nfs://10.0.0.1/x /x", false); err != nil {
		t.Error(err)
	}
	if err := check("nfs://a-ib/x /x", false); err == nil || !strings.Contains(err.Error(), "goes by a name") {
		t.Error(err)
	}
	if err := check("nfs://10.0.0.1/x /x", true); err == nil || !strings.Contains(err.Error(), "b may be using") {
		t.Error(err)
	}
}
