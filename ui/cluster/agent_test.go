package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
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

// agentNode runs the real agent on a constructed machine, in place of the script that would start it.
type agentNode struct {
	*hosttest.Machine
	steps *catalog.Catalog
}

func (n agentNode) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	return Serve(ctx, n.steps, n.Machine.Machine, command.Input, lineWriter(onLine))
}

// lineWriter takes the agent's messages, each of which is written whole.
type lineWriter func(string)

func (w lineWriter) Write(data []byte) (int, error) {
	for line := range strings.Lines(string(data)) {
		w(strings.TrimSuffix(line, "\n"))
	}
	return len(data), nil
}

// agentNodes is a transport that visits its nodes in turn.
type agentNodes map[string]agentNode

func (a agentNodes) run(ctx context.Context, job remoteJob, onLine func(string)) error {
	input, err := io.ReadAll(job.input)
	for _, name := range job.nodes {
		job.input = bytes.NewReader(input)
		err = errors.Join(err, oneNode{name, a[name]}.run(ctx, job, onLine))
	}
	return err
}

func (agentNodes) copy(context.Context, []string, string, []host.Parcel, func(string)) error {
	return errors.New("nothing is missing")
}

// unmanagedFabric has nodes on one InfiniBand subnet. Their ports become active when any of them starts opensm.
func unmanagedFabric(t *testing.T, declared *catalog.Catalog, names ...string) (*Fleet, agentNodes) {
	nodes := agentNodes{}
	for _, name := range names {
		m := steptest.SampleNode(t)
		m.Add("/proc/sys/kernel/random/boot_id: " + name)
		m.On("systemctl restart opensm.service", func([]string) (string, error) {
			for _, node := range nodes {
				node.On("sminfo", hosttest.Prints(steptest.MasterAnswers))
				node.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE")
			}
			return "", nil
		})
		nodes[name] = agentNode{m, declared}
	}
	leader := hosttest.New(t, "").Machine
	return &Fleet{Steps: declared, Nodes: names, Machine: leader, Front: &steptest.User{}, transport: nodes,
		files: []host.Parcel{{Sum: "0123456789"}}}, nodes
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
		if node.Text("/etc/share") != "/data" || steptest.Ran(node.Machine, "restart opensm") != (name == "n1") {
			t.Errorf("%s: %v", name, node.Ran)
		}
	}
}

func TestAClusterRunTakesNoOptionalStepAndNoRiskUnasked(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t, share()), "n1", "n2")
	_, _, err := fleet.Apply(t.Context(), Rollout{})
	if err == nil || steptest.Ran(nodes["n1"].Machine, "restart opensm") {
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

func TestAPeerIsShownInFullAndItsRisksAreAsked(t *testing.T) {
	for answer, agrees := range map[string]bool{step.No: false, step.Yes: true} {
		fleet, nodes := unmanagedFabric(t, catalogWith(t, risky(), share()), "admin@peer")
		node, front := nodes["admin@peer"], &steptest.User{Replies: map[string]any{"Do you accept": answer}}
		node.On("burn", hosttest.Prints(""))
		node.On("reset", hosttest.Prints(""))
		fleet.Attended = true
		peer := step.Peer{Name: "admin@peer", Programs: node, Front: front, Answers: step.Answers{"share.folder": {"/data"}}}
		agreed, err := fleet.SetUpPeer(t.Context(), peer)
		if err != nil || agreed != agrees || steptest.Ran(node.Machine, "apt-get install") != agrees {
			t.Fatal(agreed, err, node.Ran)
		}
		shown := front.Seen[0].Changes
		flash := shown[slices.IndexFunc(shown, func(p change.Preview) bool { return len(p.Risks) > 0 })]
		if len(flash.Commands) != 2 || len(flash.Risks) != 1 || !slices.Contains(flash.Details, "The old firmware is gone.") {
			t.Errorf("%+v", flash)
		}
		if steptest.Ran(node.Machine, "opensm.service") || strings.Contains(node.Text(state.Path), "share") {
			t.Error(node.Ran, node.Text(state.Path))
		}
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
		if steptest.Ran(node.Machine, "ibnetdiscover") != (name != "n2") {
			t.Errorf("%s: %v", name, node.Ran)
		}
	}
}
