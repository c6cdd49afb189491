package cluster

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/steptest"
)

// changedNodes have each had one file written and one service started, which stop then stands in for stopping.
func changedNodes(t *testing.T, stop func(node string) hosttest.Program) (*Fleet, agentNodes) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t), "n1", "n2", "n3")
	for name, node := range nodes {
		node.On("service start", hosttest.Prints(""))
		node.On("service stop", stop(name))
		node.On("rm -rf", hosttest.Prints(""))
		start := change.Run("Start", "service", "start").UndoneBy(change.Run("Stop", "service", "stop"))
		executor, err := change.Open(node.Machine)
		if err != nil {
			t.Fatal(err)
		}
		actions := append(change.EnsureFile(node.View, "Write", "/etc/ours", "x"), start)
		if err := errors.Join(executor.Apply(t.Context(), actions, func(change.Update) {}), executor.Close()); err != nil {
			t.Fatal(err)
		}
	}
	return fleet, nodes
}

func TestUndoTakesTheFirstNodeLastAndDeletesOnlyOurFolders(t *testing.T) {
	var order []string
	var noting sync.Mutex
	fleet, nodes := changedNodes(t, func(node string) hosttest.Program {
		return func([]string) (string, error) {
			noting.Lock()
			defer noting.Unlock()
			order = append(order, node)
			return "", nil
		}
	})
	if _, _, err := fleet.Undo(t.Context(), Rollout{}, nil); err != nil {
		t.Fatal(err)
	}
	if slices.Index(order, "n1") != 2 {
		t.Errorf("the order is %v, want n1 last", order)
	}
	for name, node := range nodes {
		if got, want := node.Ran[len(node.Ran)-1], "rm -rf -- "+change.StateDir+" "+change.LogDir; got != want {
			t.Errorf("%s ran %q last, want %q", name, got, want)
		}
		if node.Exists("/etc/ours") {
			t.Errorf("%s still has the file", name)
		}
	}
}

func TestAStuckNodeKeepsItsJournalAndItsServer(t *testing.T) {
	fleet, nodes := changedNodes(t, func(node string) hosttest.Program {
		return map[bool]hosttest.Program{true: hosttest.Fails("it is busy"), false: hosttest.Prints("")}[node == "n2"]
	})
	applied, _, err := fleet.Undo(t.Context(), Rollout{}, nil)
	if err != nil || !applied.Stopped {
		t.Errorf("got %+v, %v; want it stopped", applied, err)
	}
	for name, isRestored := range map[string]bool{"n1": false, "n2": false, "n3": true} {
		if got := steptest.Ran(nodes[name], change.StateDir); got != isRestored {
			t.Errorf("%s: its journal is deleted: %v, want %v", name, got, isRestored)
		}
	}
}

func TestAPreviewOfUndoAndAnotherRunsUndoChangeNothing(t *testing.T) {
	for name, c := range map[string]struct {
		options Rollout
		runs    map[string][]string
	}{"a preview": {Rollout{PlanOnly: true}, nil}, "another run": {Rollout{}, map[string][]string{"n1": {"1"}, "n2": {"1"}, "n3": {"1"}}}} {
		fleet, nodes := changedNodes(t, func(string) hosttest.Program { return hosttest.Prints("") })
		if _, _, err := fleet.Undo(t.Context(), c.options, c.runs); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, node := range nodes {
			if !node.Exists("/etc/ours") || steptest.Ran(node, change.StateDir) {
				t.Errorf("%s: a node ran %v", name, node.Ran)
			}
		}
	}
}
