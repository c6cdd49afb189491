package walk_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func installer() step.Step {
	return step.Step{
		Name: "tools", Title: "Tools", Purpose: "install", Explanation: "x",
		Keys: []step.Key{step.TextKey{Name: "tools.folder", About: "a folder", Role: step.PackageFolder}},
		Plan: func(ctx context.Context, look *step.Look) (p step.Plan, err error) {
			p.Actions, err = look.Supply.Ensure(ctx, look.View, []string{"tool"})
			return p, err
		},
	}
}

// loader is a step with one change, which is checked just before it runs.
func loader(check func() error) step.Step {
	return planning(func(_ context.Context, look *step.Look) (step.Plan, error) {
		actions := step.EnsureFile(look.View, "Load", "/etc/loaded", "yes")
		for i := range actions {
			actions[i].Check = func(*step.View) error { return check() }
		}
		return step.Plan{Actions: actions}, nil
	})
}

func debian(t *testing.T) (m *hosttest.Machine, installed map[string]bool) {
	m = hosttest.New(t, "/etc/os-release: ID=debian")
	return m, m.Apt(map[string][]string{"tool": nil})
}

func refreshes(m *hosttest.Machine) int {
	return strings.Count(strings.Join(m.Ran, "\n"), "apt-get update")
}

func TestUnattendedTheRefreshRunsBesideTheStepBefore(t *testing.T) {
	const good, down = "Hit:1 file:/mirror stable InRelease", "W: Failed to fetch http://mirror.example/InRelease  Network is unreachable"
	for early, want := range map[string]int{good: 1, down: 2} {
		m, installed := debian(t)
		begun, first := make(chan struct{}), sync.Once{}
		m.On("apt-get update", func([]string) (string, error) {
			output := good
			first.Do(func() { output = early; close(begun) })
			return output, nil
		})
		outcome := run(t, m, walk.Options{}, loader(func() error {
			select {
			case <-begun:
				return nil
			case <-time.After(time.Minute):
				return errors.New("the refresh has not begun")
			}
		}), installer())
		var steps []string
		for _, action := range outcome.Actions {
			steps = append(steps, action.Step)
		}
		if outcome.Failure != nil || !installed["tool"] || refreshes(m) != want || !slices.Equal(steps, []string{"odd", "tools", "tools"}) {
			t.Errorf("%s: %v, %v, %v", early, outcome.Failure, steps, m.Ran)
		}
	}
}

func TestNothingIsRefreshedAheadUnlessItIsSureToBe(t *testing.T) {
	declining := &steptest.User{Replies: map[string]any{"If more are needed": "skip"}}
	for name, options := range map[string]walk.Options{
		"declined": {Attended: true, Front: declining},
		"skipped":  {Skip: []string{"tools"}},
		"there":    {},
	} {
		m, _ := debian(t)
		if name == "there" {
			m.Add("/var/lib/dpkg/status: Package: tool\n/var/lib/dpkg/status: Status: install ok installed")
		}
		outcome := run(t, m, options, loader(func() error { return nil }), installer())
		if refreshes(m) != 0 || len(outcome.Actions) != 1 || outcome.Actions[0].Kind == change.RefreshPackages {
			t.Errorf("%s: %v, %v", name, m.Ran, outcome.Actions)
		}
	}
}
