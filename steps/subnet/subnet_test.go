package subnet_test

import (
	"strings"
	"testing"

	"rdma-setup/internal/app/steptest"
	"rdma-setup/internal/system/host/hosttest"
	"rdma-setup/steps"
)

func TestNoManagerStartsWithoutConsent(t *testing.T) {
	for _, attended := range []bool{true, false} {
		m := steptest.SampleNode(t)
		outcome := steptest.WalkOn(t, m, steps.Setup{Attended: attended})
		if steptest.Ran(m, "restart opensm") || m.Exists("/etc/default/opensm") ||
			attended == (steptest.CodeOf(outcome.Failure) == "setup.risk-not-accepted") {
			t.Errorf("attended %v: %v, %v", attended, outcome.Failure, m.Ran)
		}
	}
}

func TestAManagerIsPlannedOnlyWhenTheFabricSaysThatItHasNone(t *testing.T) {
	for name, prepare := range map[string]func(*hosttest.Machine){
		"one answers":    func(m *hosttest.Machine) { m.On("sminfo", hosttest.Prints(steptest.MasterAnswers)) },
		"sminfo missing": func(m *hosttest.Machine) { m.On("sminfo", hosttest.Missing) },
		"sminfo denied": func(m *hosttest.Machine) {
			m.On("sminfo", hosttest.Fails("sminfo: iberror: failed: Failed to open 'mlx5_0' port '1'"))
		},
		"opensm runs": func(m *hosttest.Machine) { m.Add("/proc/77/comm: opensm") },
		"no cable":    func(m *hosttest.Machine) { m.Add("/sys/class/infiniband/mlx5_0/ports/1/phys_state: 2: Polling") },
		"Ethernet":    func(m *hosttest.Machine) { m.Add("/sys/class/infiniband/mlx5_0/ports/1/link_layer: Ethernet") },
	} {
		m := steptest.SampleNode(t)
		prepare(m)
		outcome := steptest.MustWalk(t, steps.Setup{View: m.View, Only: []string{"subnet"}})
		if len(outcome.Actions) != 0 || outcome.Failure != nil {
			t.Errorf("%s: %+v", name, outcome)
		}
	}
}

func TestTheDistributionsManagerIsNeverMixedWithAVendorStack(t *testing.T) {
	m := steptest.SampleNode(t)
	m.Add("/etc/infiniband/info:")
	outcome := steptest.MustWalk(t, steps.Setup{View: m.View, Only: []string{"subnet"}})
	if len(outcome.Actions) > 0 || outcome.Failure == nil || !strings.Contains(outcome.Failure.Error(), "vendor's own installer") {
		t.Errorf("%+v", outcome)
	}
}
