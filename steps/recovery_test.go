package steps_test

import (
	"fmt"
	"maps"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// killer ends the walk dead at its nth report of progress. The executor reports before it journals an action,
// before it runs it, and after it has run it and before it journals that.
type killer struct {
	steptest.User
	left int
}

func (k *killer) Show(screen step.Screen) {
	if screen.Kind == step.Progress && screen.Work.Done >= 0 {
		k.left--
		if k.left == 0 {
			runtime.Goexit()
		}
	}
}

// killed reports whether work was stopped before its end.
func killed(m *hosttest.Machine, at int, work func(step.Front)) bool {
	stopped, ended := true, make(chan struct{})
	go func() {
		defer close(ended)
		work(&killer{left: at})
		stopped = false
	}()
	<-ended
	m.Delete(change.StateDir + "/lock") // a dead process holds no lock
	return stopped
}

// serviceNode keeps the state of its one service in files, and the service reads its settings only as it starts.
func serviceNode(t *testing.T) *hosttest.Machine {
	m := steptest.SampleNode(t)
	const link, running = "/etc/systemd/system/multi-user.target.wants/opensm.service", "/etc/opensm.running-with"
	m.On("systemctl enable opensm.service", func([]string) (string, error) { m.Add(link + ": enabled"); return "", nil })
	m.On("systemctl disable opensm.service", func([]string) (string, error) { m.Delete(link); return "", nil })
	m.On("systemctl stop opensm.service", func([]string) (string, error) { m.Delete(running); return "", nil })
	m.On("systemctl restart opensm.service", func([]string) (string, error) {
		m.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE")
		return "", m.WriteFile(running, []byte(m.Text("/etc/default/opensm")), 0o644)
	})
	m.On("sminfo", func(args []string) (string, error) {
		if m.Exists(running) {
			return steptest.MasterAnswers, nil
		}
		return hosttest.Fails(steptest.NoManager)(args)
	})
	return m
}

func footprint(m *hosttest.Machine) map[string]string {
	state := m.Files("/etc")
	maps.Copy(state, m.Files("/usr"))
	state["packages"] = m.Text("/var/lib/dpkg/status")
	return state
}

func difference(got, want map[string]string) string {
	var lines []string
	for _, pair := range [][2]map[string]string{{got, want}, {want, got}} {
		for name, content := range pair[0] {
			if other, ok := pair[1][name]; !ok || other != content {
				lines = append(lines, fmt.Sprintf("%s: %q, not %q", name, got[name], want[name]))
			}
		}
	}
	return strings.Join(lines, "\n")
}

func TestARunThatIsKilledAtAnyPointCanBeContinuedOrUndone(t *testing.T) {
	seeded.Check(t, 1, func(rt *rapid.T) {
		answers := step.Answers{
			"kernel.features":    rapid.SliceOfN(rapid.SampledFrom([]string{"mad", "ipoib", "nvme"}), 1, 3).Draw(rt, "features"),
			"userspace.packages": rapid.SliceOfN(rapid.SampledFrom([]string{"rdmacm", "diagnostics", "qperf"}), 1, 3).Draw(rt, "packages"),
		}
		apply := func(m *hosttest.Machine) func(step.Front) {
			return func(front step.Front) {
				steptest.WalkOn(t, m, walk.Options{Front: front, Answers: answers, Accepted: catalog.RiskNames(steptest.Steps().Risks())})
			}
		}
		undo := func(m *hosttest.Machine) func(step.Front) {
			return func(front step.Front) {
				if _, err := steptest.Undo(t, m, front, ""); err != nil {
					t.Error(err)
				}
			}
		}
		unbroken := serviceNode(t)
		start := footprint(unbroken)
		apply(unbroken)(&steptest.User{})
		end := footprint(unbroken)

		points := 0
		for stopped := true; stopped; {
			points++
			for _, continued := range []bool{true, false} {
				m := serviceNode(t)
				stopped = killed(m, points, apply(m))
				if continued {
					apply(m)(&steptest.User{})
					if difference(footprint(m), end) != "" {
						rt.Fatalf("continued after point %d:\n%s", points, difference(footprint(m), end))
					}
					killed(m, points, undo(m))
				}
				undo(m)(&steptest.User{})
				if difference(footprint(m), start) != "" {
					rt.Fatalf("undone after point %d:\n%s", points, difference(footprint(m), start))
				}
			}
		}
		if points < 30 {
			rt.Fatalf("a full plan has only %d points", points)
		}
	})
}

func TestOneRunCanBeUndoneAlone(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		m := steptest.SampleNode(t)
		states := []map[string]string{footprint(m)}
		for _, feature := range []string{"nvme", "ipoib"} {
			steptest.WalkOn(t, m, walk.Options{Only: []string{"kernel"}, Answers: step.Answers{"kernel.features": {feature}}})
			states = append(states, footprint(m))
		}
		runs, _ := undo.Runs(steptest.Steps(), m.Machine)
		for i, want := range []map[string]string{states[1+order[0]], states[0]} {
			_, err := steptest.Undo(t, m, &steptest.User{}, runs[order[i]].ID)
			if err != nil || difference(footprint(m), want) != "" {
				t.Errorf("order %v, undo %d: %v\n%s", order, i, err, difference(footprint(m), want))
			}
		}
	}
}
