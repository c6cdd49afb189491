package cli

import (
	"fmt"
	"strings"
	"testing"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/steptest"
)

func TestStatusAndDetectListEveryPortWithItsRole(t *testing.T) {
	const software = "/sys/class/infiniband/rxe0/parent: eth9\n/sys/class/infiniband/rxe0/ports/1/state: 4: ACTIVE"
	rail := hosttest.NDR.With("DEV/board_id: MT_1;DEV/fw_ver: 28.1\x1b[2J")
	root := hosttest.New(t, hosttest.Server(hosttest.Management, rail)+software).Dir
	for _, command := range []string{"status", "detect"} {
		got := ""
		for _, port := range runJSON(t, "", command, "--root", root)["ports"].([]any) {
			p := port.(map[string]any)
			got += fmt.Sprintln(p["device"], p["port"], p["interface"], p["role"], p["rate_gbps"], p["board_id"], p["gpus"])
		}
		if got != "rxe0 1 eth9 secondary 0  []\nmlx5_0 1 eth0 management 25  []\nmlx5_1 1 ib1 fabric 400 MT_1 []\n" {
			t.Errorf("%s:\n%s", command, got)
		}
		_, shown, _ := run("", command, "--root", root)
		if !strings.Contains(shown, "mlx5_0 carries the default route.") || strings.Contains(shown, "\x1b") {
			t.Errorf("%s:\n%q", command, shown)
		}
	}
}

func TestStrictAndExpectDecideDoctorsStatus(t *testing.T) {
	healthy, narrow := steptest.Fault{}.Machine(t).Dir, steptest.Fault{Add: "CARD/current_link_width: 8"}.Machine(t).Dir
	for args, want := range map[string]int{
		narrow: 0, narrow + " --strict": exitFailed, healthy + " --strict --expect 1x100": 0,
		healthy + " --expect 2x100": exitFailed, healthy + " --expect 1x200": exitFailed,
	} {
		if status, shown, _ := run("", strings.Fields("doctor --root "+args)...); status != want {
			t.Errorf("%s: status %d\n%s", args, status, shown)
		}
	}
}

func TestABenchPlanNamesARailThatIsDown(t *testing.T) {
	ndr := hosttest.NDR
	here, there := hosttest.New(t, hosttest.Server(ndr, ndr, ndr)).Dir, hosttest.New(t, hosttest.Server(ndr, ndr.At(0), ndr)).Dir
	status, shown, _ := run("", "bench", "--plan", "--root", here, "--peer-root", there)
	if status != exitFailed || !strings.Contains(shown, "mlx5_1 port 1 on node is DOWN") || !strings.Contains(shown, "Nothing was measured") {
		t.Errorf("status %d\n%s", status, shown)
	}
}
