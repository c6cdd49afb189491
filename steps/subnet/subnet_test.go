package subnet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestNoManagerStartsWithoutConsent(t *testing.T) {
	for _, attended := range []bool{true, false} {
		m := steptest.SampleNode(t)
		outcome := steptest.WalkOn(t, m, walk.Options{Attended: attended})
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
		outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"subnet"}})
		if len(outcome.Actions) != 0 || outcome.Failure != nil {
			t.Errorf("%s: %+v", name, outcome)
		}
	}
}

func TestTheDistributionsManagerIsNeverMixedWithAVendorStack(t *testing.T) {
	m := steptest.SampleNode(t)
	m.Add("/etc/infiniband/info:")
	outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"subnet"}})
	if len(outcome.Actions) > 0 || outcome.Failure == nil || !strings.Contains(outcome.Failure.Error(), "vendor's own installer") {
		t.Errorf("%+v", outcome)
	}
}

// eightRails has every rail on one subnet, whose master has the given reply to sminfo.
func eightRails(t testing.TB, sminfo hosttest.Program) *hosttest.Machine {
	m := hosttest.New(t, hosttest.Server(slices.Repeat([]hosttest.Card{hosttest.NDR}, 8)...)+"/run/systemd/system/x:\n/usr/sbin/opensm:")
	sweep := ""
	for n := 1; n <= 8; n++ {
		sweep += fmt.Sprintf("CA %d 1 0x0002c9030000000%[1]d 4x NDR - SW 9 %[1]d 0x20 ( 'node' - 'leaf' )\n", n)
	}
	m.On("ibnetdiscover", hosttest.Prints(sweep))
	m.On("ibstat", hosttest.Missing)
	m.On("sminfo", sminfo)
	return m
}

func TestAManagerThatIgnoresSminfoIsFoundByItsAdministrator(t *testing.T) {
	for saquery, planned := range map[string]bool{"SA ClassPortInfo:": false, steptest.NoAdministrator: true, "not understood": false} {
		m := eightRails(t, hosttest.Fails(steptest.NoManager))
		m.On("saquery", hosttest.Fails(saquery))
		if strings.HasPrefix(saquery, "SA") {
			m.On("saquery", hosttest.Prints(saquery))
		}
		outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"subnet"}})
		if outcome.Failure != nil || len(outcome.Actions) > 0 != planned {
			t.Errorf("%s: %+v", saquery, outcome)
		}
	}
}

func TestAStandbyThatCouldTakeOverIsANamedRiskAndTheFabricIsSweptOnce(t *testing.T) {
	for master, risky := range map[string]bool{"0xffff000000000000 priority 0": true, "0x1 priority 0": false, "0xffff000000000000 priority 1": false} {
		m := eightRails(t, hosttest.Prints("sminfo: sm lid 1 sm guid "+master+" state 3 SMINFO_MASTER"))
		front := &steptest.User{Replies: map[string]any{"stand by": "standby"}}
		outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"subnet"}, Attended: true, Front: front})
		named := slices.ContainsFunc(outcome.Actions, func(a step.Action) bool {
			return slices.ContainsFunc(a.Risks, func(risk step.Risk) bool { return risk.Name == "take-over-subnet" })
		})
		if sweeps := strings.Count(strings.Join(m.Ran, "\n"), "ibnetdiscover"); len(outcome.Actions) == 0 || named != risky || sweeps != 1 {
			t.Errorf("%s: %d sweeps, %+v", master, sweeps, outcome)
		}
	}
}

func TestNVIDIAsOpensmGetsAServiceOfOurOwn(t *testing.T) {
	m := eightRails(t, hosttest.Fails(steptest.NoManager))
	m.On("saquery", hosttest.Fails(steptest.NoAdministrator))
	m.Add("/etc/init.d/opensmd:")
	got := steptest.Spell(steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"subnet"}}).Actions)
	if !strings.Contains(got, "rdma-setup-opensm@0x0002c90300000001.service") || strings.Contains(got, "/etc/default/opensm") {
		t.Error(got)
	}
}
