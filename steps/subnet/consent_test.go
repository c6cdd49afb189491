package subnet_test

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestChoosingThisNodeIsConsentOnlyOnASubnetThatNeverHadAManager(t *testing.T) {
	const sweep = "CA 0 1 0x02005eef10000001 4x EDR - SW %s 1 0x20 ( 'node01' - 'leaf' )\nSW %[1]s 1 0x20 4x EDR - CA 0 1 0x02005eef10000001 ( 'leaf' - 'node01' )"
	for name, c := range map[string]struct {
		sweep            hosttest.Program
		attended, starts bool
	}{
		"no port has a LID":    {hosttest.Prints(fmt.Sprintf(sweep, "0")), true, true},
		"newer cards' no LID":  {hosttest.Prints(fmt.Sprintf(sweep, "65535")), true, true},
		"the switch has a LID": {hosttest.Prints(fmt.Sprintf(sweep, "3")), true, false},
		"the sweep had gaps":   {hosttest.Prints("ibwarn: [7] mad_rpc: _do_madrpc failed\n" + fmt.Sprintf(sweep, "0")), true, false},
		"there is no sweep":    {hosttest.Missing, true, false},
		"nobody is there":      {hosttest.Prints(fmt.Sprintf(sweep, "0")), false, false},
	} {
		m, user := steptest.SampleNode(t), &steptest.User{}
		m.On("ibnetdiscover", c.sweep)
		steptest.WalkOn(t, m, walk.Options{Attended: c.attended, Front: user, Skip: []string{"benchmark"}})
		if got := steptest.Ran(m, "restart opensm"); got != c.starts {
			t.Errorf("%s: started %v, want %v", name, got, c.starts)
		}
		if c.attended && !c.starts && (!strings.HasPrefix(user.Seen[len(user.Seen)-1].Lead, "No subnet manager has brought up mlx5_0 port 1") ||
			user.Saw("What is this cluster for")) {
			t.Errorf("%s: the run ends with %q", name, user.Seen[len(user.Seen)-1].Lead)
		}
	}
}

func TestABareNodesPlanNamesTheRiskThatIsToCome(t *testing.T) {
	m := steptest.SampleNode(t)
	m.On("sminfo", hosttest.Missing)
	steptest.WantWords(t, "by default", steptest.Planned(t, m.View, "subnet", nil), "the risk start-subnet-manager", "")
	steptest.WantWords(t, "elsewhere", steptest.Planned(t, m.View, "subnet", step.Answers{"subnet.manager": {"elsewhere"}}), "", "start-subnet-manager")
}

func TestTheKernelOfAFormerMasterIsNoManager(t *testing.T) {
	for status, want := range map[string]fabric.Presence{"0x000c": fabric.Absent, "0x0700": fabric.Present} {
		m := steptest.Fault{}.Machine(t)
		m.On("sminfo", hosttest.Fails(steptest.NoManager))
		m.On("saquery", hosttest.Fails("ERROR: Query result returned "+status+",  (; ; )"))
		if got := fabric.AskManager(t.Context(), m.View, hw.NewSurvey(m.View).Rails()[0]).Presence; got != want {
			t.Errorf("status %s: got %v, want %v", status, got, want)
		}
	}
}

func TestAPortWithoutAGUIDIsNamedWhenSminfoCannotStart(t *testing.T) {
	m := steptest.Fault{Add: "OTHER/ports/1/link_layer: InfiniBand;OTHER/ports/1/gids/0: fe80::"}.Machine(t)
	m.On("sminfo", hosttest.Fails("sminfo: iberror: failed: Failed to open 'mlx5_0' port '1'"))
	got := fabric.AskManager(t.Context(), m.View, hw.Port{Device: "mlx5_0", Number: 1}).Detail
	steptest.WantWords(t, "the detail", got, "mlx5_1 port 1 has no GUID", "root")
}

func TestAManagerThatNothingStartsIsMendedWithoutARestart(t *testing.T) {
	const enabled = "/run/systemd/system/x:;/proc/9/comm: opensm;/etc/systemd/system/network-online.target.wants/opensm.service:;"
	const puller = "/etc/systemd/system/multi-user.target.wants/nfs.service: [Unit];" +
		"/etc/systemd/system/multi-user.target.wants/nfs.service: Wants=a.target network-online.target"
	plan := func(listing string) string {
		return steptest.Planned(t, steptest.Fault{Add: listing, Program: "sminfo", Prints: steptest.MasterAnswers}.Machine(t).View, "subnet", nil)
	}
	steptest.WantWords(t, "wanted by nothing", plan(enabled), "add-wants multi-user.target opensm.service", "restart|start-subnet-manager")
	steptest.WantWords(t, "wanted by a service", plan(enabled+puller), "", "add-wants")
}
