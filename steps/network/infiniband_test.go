package network_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestADatagramMTUIsBoundedAndReadBack(t *testing.T) {
	_, err := networkPlan(t, ipoib, step.Answers{"network.mtu": {"9000"}})
	if err == nil || !strings.Contains(err.Error(), "at most 4092") {
		t.Errorf("an MTU of 9000 gives %v", err)
	}
	m := steptest.Fault{Add: ipoib + "/etc/network/interfaces.d/rdma-setup-ib0: post-up ip link set dev ib0 mtu 4092"}.Machine(t)
	outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"network"}, Answers: step.Answers{"network.mtu": {"4092"}}})
	if len(outcome.Actions) > 0 {
		t.Errorf("an MTU that the manager holds down is set again: %s", steptest.Spell(outcome.Actions))
	}
}

func TestAModeThatTheLastReleaseWroteIsMadeToLast(t *testing.T) {
	const connected = ipoib + "/run/systemd/netif/state:;"
	for name, written := range map[string]string{
		"networkd": "/etc/systemd/network/50-rdma-setup-ib0.network: [Match]\n/etc/systemd/network/50-rdma-setup-ib0.network: " +
			"# From here on, written by rdma-setup.\n/etc/systemd/network/50-rdma-setup-ib0.network: Mode=connected",
		"udev": `/etc/udev/rules.d/90-rdma-setup-ib0.rules: NAME=="ib0", ATTR{mode}="connected"`,
	} {
		got, err := networkPlan(t, connected+written, nil)
		steptest.WantWords(t, name, got+fmt.Sprint(err), "echo connected >/sys%p/mode|MTUBytes=65520|<nil>", "Mode=connected")
	}
}

func TestAnAddressThatAwaitsItsInterfaceIsShownAsPending(t *testing.T) {
	m := steptest.SampleNode(t)
	outcome := steptest.MustWalk(t, walk.Options{View: m.View, Answers: step.Answers{"network.address": {"192.168.100.7/24"}}})
	steptest.WantWords(t, "a bare node", fmt.Sprint(outcome.Pending), "gets the address 192.168.100.7/24", "")
}

func TestALockedDownCardIsNotWrittenTo(t *testing.T) {
	if host.Builder() == nil {
		t.Skip("only root is told that the card cannot be read")
	}
	m := steptest.Fault{Add: "/usr/bin/mstconfig:;PORT/state: 1: DOWN;/sys/kernel/security/lockdown: none [integrity]"}.Machine(t)
	m.On("mstconfig --dev 0000:04:00.0 query", hosttest.Fails("-E- Failed to open the device"))
	outcome := steptest.WalkOn(t, m, walk.Options{Only: []string{"network"}, Accepted: []string{"change-firmware"},
		Answers: step.Answers{"network.port_mode": {"ethernet"}}})
	if got := steptest.CodeOf(outcome.Failure); got != "network.firmware-unreachable" || outcome.Changed > 0 {
		t.Errorf("got %q after %d changes", got, outcome.Changed)
	}
}

const namingRule = `/lib/udev/rules.d/60-rdma-persistent-naming.rules: ACTION=="add", PROGRAM="rdma_rename %k NAME_FALLBACK";`

func TestDevicesAreRenamedOnlyIfTheNextBootWould(t *testing.T) {
	const longAgo, inTheFuture = "/proc/stat: btime 1000;", "/proc/stat: btime 99999999999;"
	for name, c := range map[string]struct{ listing, want, never string }{
		"the rule is new":           {longAgo + namingRule, `udevadm trigger --action=add|"mlx5_0":"0000:04:00.0"|rdma dev set`, "rename-devices"},
		"a job has the device open": {longAgo + namingRule + "/proc/7/comm: lmp;/proc/7/fd/3 -> /dev/infiniband/uverbs0", "rename-devices|in use by lmp", ""},
		"it was there at boot":      {inTheFuture + namingRule, "", "udevadm"},
		"it is switched off":        {longAgo + namingRule + "/etc/udev/rules.d/60-rdma-persistent-naming.rules -> /dev/null", "", "udevadm"},
		"it keeps kernel names":     {longAgo + strings.Replace(namingRule, "FALLBACK", "KERNEL", 1), "", "udevadm"},
		"it has been tried": {longAgo + namingRule + `/proc/sys/kernel/random/boot_id: a;` + hw.FormerNamesPath + `: {"version": 1, "boot": "a"}`,
			"", "udevadm"},
	} {
		steptest.WantWords(t, name, steptest.Planned(t, steptest.Fault{Add: c.listing}.Machine(t).View, "network", nil), c.want, c.never)
	}
	unsettled := steptest.Fault{Add: longAgo + namingRule}.Machine(t)
	steptest.WantWords(t, "MPI's settings", steptest.Planned(t, unsettled.View, "jobs", nil), "will rename mlx5_0", "UCX_NET_DEVICES")
}

func TestARenamedDeviceHasNotDrifted(t *testing.T) {
	const rate = `{"property": "rate", "subject": "%s port 1", %s"value": "100 Gb/sec (4X EDR)"}`
	for name, records := range map[string]string{
		"by its socket":        `"baseline": [` + fmt.Sprintf(rate, "mlx5_7", `"socket": "0000:04:00.0", `) + `]`,
		"by the last rails":    `"baseline": [` + fmt.Sprintf(rate, "mlx5_7", "") + `], "rails": [{"name": "mlx5_7", "socket": "0000:04:00.0"}]`,
		"as its driver's only": `"baseline": [` + fmt.Sprintf(rate, "mlx5_0", "") + `]`,
	} {
		m := steptest.Fault{Add: `/var/lib/rdma-setup/state.json: {"version": 2, "records": {` + records + `}}`}.Machine(t)
		if err := os.Rename(m.Dir+"/sys/class/infiniband/mlx5_0", m.Dir+"/sys/class/infiniband/ibp4s0"); err != nil {
			t.Fatal(err)
		}
		if findings := steptest.Diagnose(t, hw.NewSurvey(m.View), nil); len(findings) > 0 {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}
