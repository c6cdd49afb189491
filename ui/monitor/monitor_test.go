package monitor

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"rdma-setup/hw/fabric"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/steptest"
)

func TestFlapsAndErrorsAreJudgedByTheirGrowth(t *testing.T) {
	builtIn, _ := catalog.New(steps.All()...)
	m := steptest.Fault{Add: "/proc/sys/kernel/random/boot_id: a"}.Machine(t)
	for _, run := range []struct {
		hours         int
		flaps, errors int
		want          string
	}{
		{250, 200, 9000, ""}, {251, 201, 9000, ""}, {252, 203, 9001, fabric.CodeFlaps}, {260, 203, 9001, fabric.CodeFlaps},
		{277, 203, 9500, fabric.CodeErrors}, {279, 203, 9500, ""}, {280, 0, 0, ""},
	} {
		m.Add(steptest.Places.Replace(fmt.Sprintf("/proc/uptime: %d 0;PORT/counters/link_downed: %d;PORT/counters/symbol_error: %d", run.hours*3600, run.flaps, run.errors)))
		health, err := Look(t.Context(), builtIn, m.Machine)
		got := ""
		for _, f := range health.Findings[:health.count(check.Fail)+health.count(check.Warn)] {
			got += f.Code
		}
		if err != nil || got != run.want {
			t.Errorf("%+v: %+v, %v", run, health.Findings, err)
		}
	}
}

func TestTextFromAMachineStaysInItsLabelAndItsLine(t *testing.T) {
	odd := check.Finding{Code: "a.b", Severity: check.Fail, Subject: "x\"\\\ny\xff", Observed: "one\ntwo | \"three\""}
	health := Health{Findings: []check.Finding{odd, odd}}
	if metrics := health.Prometheus(time.Unix(5, 0)); strings.Count(metrics, `subject="x\"\\\ny`) != 1 || strings.Contains(metrics, "rails") || !strings.HasSuffix(metrics, "seconds 5\n") {
		t.Error(metrics)
	}
	if output, status := health.Nagios(); status != 2 || !strings.HasPrefix(output, `RDMA CRITICAL - one two / "three" | faults=2`) || strings.Count(output, "|") != 1 {
		t.Error(output)
	}
	if reason := health.Reason(); reason != "a.b: one two / 'three'" {
		t.Error(reason)
	}
}

func TestAManagerThatHasDiedDrainsNoNodeWhosePortsWork(t *testing.T) {
	health := Health{Findings: []check.Finding{{Code: "subnet.no-manager", Severity: check.Fail}}, Ports: []fabric.PortStatus{{Role: "fabric", State: "ACTIVE"}}}
	works := health.Reason()
	health.Ports[0].State = "INIT"
	if works != "" || health.Reason() == "" {
		t.Error(works, health.Reason())
	}
}

func TestOnlyWhatWeHaveDrainedIsResumed(t *testing.T) {
	for _, c := range []struct{ node, reason, want string }{
		{"State=ALLOCATED", "x", "NodeName=alias State=DRAIN 'Reason=rdma-setup: x'"},
		{"State=IDLE", "", ""},
		{"State=IDLE+DRAIN\n Reason=rdma-setup: x [root@2026]", "x", ""},
		{"State=IDLE+DRAIN\n Reason=rdma-setup: x [root@2026]", "y", "rdma-setup: y"},
		{"State=IDLE+DRAIN\n Reason=rdma-setup: x [root@2026]", "", "State=UNDRAIN"},
		{"State=IDLE+DRAIN\n Reason=fans [root@2026]", "", ""},
		{"State=IDLE+DRAIN\n Reason=fans, not rdma-setup: x [root@2026]", "x", ""},
		{"State=DOWN", "x", ""},
	} {
		m := hosttest.New(t, "")
		m.On("scontrol show aliases n1", hosttest.Prints("alias"))
		m.On("scontrol show node alias", hosttest.Prints("NodeName=alias\n "+c.node))
		m.On("scontrol update", hosttest.Prints(""))
		_, err := TellSlurm(t.Context(), m.Machine, "n1.example", c.reason)
		if last := m.Ran[len(m.Ran)-1]; err != nil || !strings.Contains(last, c.want) || (c.want == "") == strings.Contains(last, "update") {
			t.Errorf("%+v: %s, %v", c, last, err)
		}
	}
}

// unkillable is a program that waits in a hung driver.
type unkillable chan struct{}

func (u unkillable) Run(context.Context, host.Command, func(string)) error {
	<-u
	return nil
}

func TestALookThatHangsIsGivenUp(t *testing.T) {
	hung := make(unkillable)
	defer close(hung)
	if health, err := LookWithin(t.Context(), hung, []string{"look"}, time.Millisecond); err != nil || !strings.HasPrefix(health.Reason(), TimedOut.Code) {
		t.Error(health, err)
	}
}
