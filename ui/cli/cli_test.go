package cli

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"rdma-setup/assets"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps"
	"rdma-setup/steps/steptest"
)

func run(stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Run(steps.All(), args, strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func runJSON(t *testing.T, stdin string, args ...string) map[string]any {
	t.Helper()
	_, stdout, stderr := run(stdin, append(args, "--json")...)
	var result map[string]any
	if err := json.Unmarshal([]byte(stdout), &result); err != nil || result["schema"] != 1.0 {
		t.Fatalf("%v: %s%s", err, stdout, stderr)
	}
	return result
}

func sample(t *testing.T) string { return hosttest.New(t, assets.Text("sample/node.txt")).Dir }

func TestBadUsageExitsWithTwoAndNamesTheCause(t *testing.T) {
	root := sample(t)
	for _, c := range []struct{ args, stdin, want string }{
		{"--root " + root, "", "apply --yes"},
		{"practice", "", "--yes"},
		{"plann", "", "plan"},
		{"explain -", "hello", "ibv_devinfo"},
		{"explain", "", "one file"},
		{"detect --lspci -", "\n", "empty"},
		{"plan --answers -", "[benchmark]\npeer = “node2”", "curly quotes"},
		{"plan --bogus", "", "--bogus"},
		{"plan --only kernal", "", `did you mean "kernel"`},
		{"plan --root /no/such/folder", "", "/no/such/folder"},
		{"plan --answers /no/such/file", "", "/no/such/file"},
		{"plan --answers -", strings.Repeat("#", 70000), "64 KiB"},
		{"apply --root " + root + " --yes --answers -", "\n[kernel]\nfeature = []", "line 3"},
		{"apply --root " + root + " --yes", "", "only reads"},
		{"--plain --root " + root, "", "input ended"},
		{"cluster apply --nodes n1 --yes --accept reboot", "", "in batches"},
		{"doctor --expect eight --root " + root, "", "such as 8x400"},
		{"bench --root " + root, "", "need --plan"},
		{"bench n2 --plan --peer-root " + root, "", "stands in for a peer"},
		{"bench --plan --peer-root /no/such/folder", "", "/no/such/folder"},
		{"cluster apply --nodes n1", "", "nobody can be asked"},
	} {
		status, _, stderr := run(c.stdin, strings.Fields(c.args)...)
		if status != exitUsage || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: status %d, %s", c.args, status, stderr)
		}
	}
}

func TestDetectJSON(t *testing.T) {
	adapter := runJSON(t, "", "detect", "--root", sample(t))["adapters"].([]any)[0].(map[string]any)
	for field, want := range map[string]string{"address": "0000:3b:00.0", "vendor_id": "15b3", "device_id": "1017",
		"pci_module": "mlx5_core", "rdma_module": "mlx5_ib"} {
		if adapter[field] != want {
			t.Errorf("%s is %v", field, adapter[field])
		}
	}
	status, stdout, _ := run("", "detect", "--json", "--root", hosttest.New(t, hosttest.Debian).Dir)
	if status != 0 || !strings.Contains(stdout, `"adapters": []`) {
		t.Error(status, stdout)
	}
}

func TestPlanJSONListsPackagesAndWhatIsPending(t *testing.T) {
	result := runJSON(t, "", "plan", "--root", sample(t))
	actions, _ := json.Marshal(result["actions"])
	pending, _ := json.Marshal(result["pending"])
	if !strings.Contains(string(actions), `"kind":"install-packages","packages":["rdma-core"`) ||
		strings.Contains(string(actions), "opensm") ||
		!strings.Contains(string(pending), `"step":"benchmark"`) {
		t.Error(string(actions), string(pending))
	}
}

func TestPlanJSONHasEveryCommandAndRisk(t *testing.T) {
	m := steptest.Fault{Add: steptest.RoCE +
		"/etc/netplan/a.yaml:;/usr/sbin/netplan:;/proc/net/tcp: 0: 010200C0:0016 630200C0:D431 01 0"}.Machine(t)
	actions, _ := json.Marshal(runJSON(t, "network.mtu = 1500", "plan", "--only", "network", "--answers", "-", "--root", m.Dir)["actions"])
	for _, want := range []string{`"then":[["networkctl","reload"]]`, `"risks":["change-network","unconfirmed-change"]`,
		"may carry your connection"} {
		if !strings.Contains(string(actions), want) {
			t.Errorf("no %s in %s", want, actions)
		}
	}
}

func TestPlainWalksToTheEnd(t *testing.T) {
	status, stdout, stderr := run(strings.Repeat("\n", 20), "--plain", "--root", sample(t))
	if status != 0 || !strings.Contains(stdout, "nothing was changed") {
		t.Error(status, stdout, stderr)
	}
}

// endless counts what is read of it.
type endless struct{ read int }

func (e *endless) Read(buffer []byte) (int, error) {
	e.read += len(buffer)
	return len(buffer), nil
}

func TestInputPastItsLimitIsRefusedUnread(t *testing.T) {
	for command, limit := range map[string]int{"plan --answers -": 64 << 10, "detect --lspci -": 16 << 20,
		"kernel check --config -": 4 << 20, "bench report -": 16 << 20} {
		var stderr strings.Builder
		input := &endless{}
		status := Run(steps.All(), strings.Fields(command), input, io.Discard, &stderr)
		if status != exitUsage || input.read > limit+1 || !strings.Contains(stderr.String(), "larger than the limit") {
			t.Errorf("%s: status %d after %d bytes: %s", command, status, input.read, stderr.String())
		}
	}
}

func TestWhatFollowsTheDashesReachesTheOptionsWhole(t *testing.T) {
	var stderr strings.Builder
	status := Run(steps.All(), strings.Fields("bench 127.0.0.1 -- -s 64"), nil, io.Discard, &stderr)
	if status != exitUsage || !strings.Contains(stderr.String(), "-s cannot follow --") {
		t.Errorf("status %d: %s", status, stderr.String())
	}
}
