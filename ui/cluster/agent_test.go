package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func catalogWith(t testing.TB, more ...step.Step) *catalog.Catalog {
	declared, err := catalog.New(append(steps.All(), more...)...)
	if err != nil {
		t.Fatal(err)
	}
	return declared
}

type agentNodes map[string]*hosttest.Machine

// fleetOf runs the real agent on constructed machines.
func fleetOf(t testing.TB, declared *catalog.Catalog, nodes agentNodes) *Fleet {
	fleet := &Fleet{Steps: declared, Nodes: sorted(slices.Collect(maps.Keys(nodes))), Machine: hosttest.New(t, "").Machine,
		Front: &steptest.User{}, Agents: map[string]*Agent{}}
	for name, node := range nodes {
		node.Add("/proc/sys/kernel/random/boot_id: " + name + "\n/proc/sys/kernel/hostname: " + name)
		fleet.Agents[name] = &Agent{Steps: declared, Machine: node.Machine}
	}
	t.Cleanup(fleet.Close)
	return fleet
}

func init() { linkWait, spanningTreeWait, frameWait, rebootPoll = 0, 0, 20*time.Millisecond, 0 }

// unmanagedFabric has nodes on one InfiniBand subnet. Their ports become active when any of them starts opensm.
func unmanagedFabric(t *testing.T, declared *catalog.Catalog, names ...string) (*Fleet, agentNodes) {
	nodes := agentNodes{}
	for _, name := range names {
		m := steptest.SampleNode(t)
		m.On("systemctl restart opensm.service", func([]string) (string, error) {
			for _, node := range nodes {
				node.On("sminfo", hosttest.Prints(steptest.MasterAnswers))
				node.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE")
			}
			return "", nil
		})
		nodes[name] = m
	}
	return fleetOf(t, declared, nodes), nodes
}

var shareKey = step.TextKey{Name: "share.folder"}

// share is an optional step that can be planned only on an active port.
func share() step.Step {
	return step.Step{
		Name: "share", Title: "Share", Purpose: "x", Explanation: "x", Optional: true, Needs: []string{"benchmark"}, Keys: []step.Key{shareKey},
		Plan: func(_ context.Context, look *step.Look) (step.Plan, error) {
			if !look.Survey().Works() {
				return step.Plan{}, errors.New("no port is active")
			}
			return step.Plan{Actions: step.EnsureFile(look.View, "Share", "/etc/share", shareKey.Value(look))}, nil
		},
	}
}

func TestManagersArePlacedBeforeTheStepsThatNeedAnActivePort(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t, share()), "n1", "n2", "n3")
	_, _, err := fleet.Apply(t.Context(), Rollout{Answers: step.Answers{"share.folder": {"/data"}}, Accept: []string{"start-subnet-manager"}})
	if err != nil || len(fleet.Troubles()) > 0 {
		t.Fatal(err, fleet.Troubles())
	}
	for name, node := range nodes {
		if node.Text("/etc/share") != "/data" || steptest.Ran(node, "restart opensm") != (name == "n1") {
			t.Errorf("%s: %v", name, node.Ran)
		}
	}
}

func TestAClusterRunTakesNoOptionalStepAndNoRiskUnasked(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t, share()), "n1", "n2")
	_, _, err := fleet.Apply(t.Context(), Rollout{})
	if err == nil || steptest.Ran(nodes["n1"], "restart opensm") {
		t.Fatal(err)
	}
	_, _, err = fleet.Apply(t.Context(), Rollout{Accept: []string{"start-subnet-manager"}})
	if err != nil || nodes["n1"].Exists("/etc/share") {
		t.Error(err)
	}
}

func TestAClusterPreviewChangesNothing(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t), "n1", "n2")
	applied, _, err := fleet.Apply(t.Context(), Rollout{PlanOnly: true})
	must := expect.In(t, err, applied)
	must.NoError(err)
	expect.Equal(must, len(applied.Plans), 1)
	must.NotHold(len(applied.Plans[0].Actions) == 0)
	must.NotHold(nodes["n1"].Exists(change.StateDir))
}

// risky has a change with a risk, a follow-on command and a lasting effect.
func risky() step.Step {
	risk := step.Risk{Name: "flash", Warning: "It may not come back."}
	return step.Step{
		Name: "firmware", Title: "Firmware", Purpose: "x", Explanation: "x", Risks: []step.Risk{risk},
		Plan: func(context.Context, *step.Look) (step.Plan, error) {
			action := step.Run("Flash", "burn").AndThen("reset")
			action.Risks, action.Irreversible = []step.Risk{risk}, "The old firmware is gone."
			return step.Plan{Actions: []step.Action{action}}, nil
		},
	}
}

func TestAChangeWithARiskIsTriedOnOneNodeFirst(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t, risky()), "n1", "n2")
	nodes["n1"].On("burn", hosttest.Fails("no such card"))
	applied, _, err := fleet.Apply(t.Context(), Rollout{Accept: []string{"flash"}})
	if err != nil || !applied.Stopped || steptest.Ran(nodes["n2"], "modprobe") {
		t.Error(err, applied, nodes["n2"].Ran)
	}
}

func TestOneNodeOfEachSubnetSweepsIt(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t), "n1", "n2", "n3")
	for name, node := range nodes {
		node.On("sminfo", hosttest.Prints(steptest.MasterAnswers))
		// A sweep shows n2's port, so n3 is on a subnet of its own.
		node.Add("/sys/class/infiniband/mlx5_0/ports/1/gids/0: fe80::" + name[1:])
		node.On("ibnetdiscover", hosttest.Prints("SW 2 2 0x20 1x EDR - CA 3 1 0x2 ( 'leaf' - 'node2' )"))
		node.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE")
		for _, program := range []string{"dmesg", "ib_write_bw", "modinfo", "nft"} {
			node.On(program, hosttest.Missing)
		}
	}
	findings, err := fleet.Doctor(t.Context(), "", step.Answers{"network.expect": {"2"}})
	found := func(code, where string) bool {
		return slices.ContainsFunc(findings.Findings, func(f Finding) bool { return f.Code == code && f.Nodes == where })
	}
	if err != nil || !found("subnet.slow-links", "n[1,3]") || !found("network.rail-missing", "n[1-3]") {
		t.Errorf("%+v, %v", findings, err)
	}
	for name, node := range nodes {
		if steptest.Ran(node, "ibnetdiscover") != (name != "n2") {
			t.Errorf("%s: %v", name, node.Ran)
		}
	}
}
