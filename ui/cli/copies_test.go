package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"rdma-setup/assets"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
)

func snapshotOf(t *testing.T, listing string) (folder, snapshot string) {
	folder = hosttest.New(t, hosttest.Server(hosttest.NDR.Addressed("203.0.113.9/24").With(listing))).Dir
	snapshot = filepath.Join(t.TempDir(), "node.tar.gz")
	runJSON(t, "", "snapshot", snapshot, "--root", folder)
	return folder, snapshot
}

func TestASnapshotGivesItsMachinesPlanUnderOtherAnswers(t *testing.T) {
	for name, listing := range map[string]string{
		"ifupdown": "/usr/sbin/ifup:;/etc/network/interfaces: source /etc/network/interfaces.d/*;/etc/network/interfaces: wpa-psk hunter2",
		"networkd": "/run/systemd/netif/state:;/run/systemd/system/x:",
		"netplan":  "/usr/sbin/netplan:;/etc/netplan/a.yaml: network:;/etc/netplan/a.yaml:   version: 2",
		"wicked":   "/usr/sbin/wicked:;/etc/sysconfig/network/ifcfg-ib0: STARTMODE=auto",
		"netifrc":  "/etc/init.d/net.lo:;/etc/conf.d/net: config_eth0=dhcp",
		"nobody":   "",
	} {
		folder, snapshot := snapshotOf(t, listing)
		plan := func(root string) map[string]any {
			return runJSON(t, "[network]\naddress = \"192.0.2.5/24\"\nmtu = 4092", "plan", "--only", "network", "--answers", "-", "--root", root)
		}
		if got, want := plan(snapshot), plan(folder); !reflect.DeepEqual(got, want) || len(want["actions"].([]any)) == 0 {
			t.Errorf("%s:\n%v\nwant\n%v", name, got, want)
		}
	}
}

func TestAPlanSaysWhatItsSnapshotDoesNotHold(t *testing.T) {
	for answers, want := range map[string]string{
		"[userspace]\noffline = \"/srv/disks\"": "/srv/disks",
		"[network]\naddress = \"192.0.2.5/24\"": "all of /etc/network/interfaces",
	} {
		_, snapshot := snapshotOf(t, "/srv/disks/a.img:;/run/systemd/system/x:;/usr/sbin/ifup:;/etc/network/interfaces: wpa-psk hunter2")
		step := answers[1:strings.Index(answers, "]")]
		if _, stdout, _ := run(answers, "plan", "--only", step, "--answers", "-", "--root", snapshot, "--json"); !strings.Contains(stdout, "may differ") ||
			!strings.Contains(stdout, want) || strings.Contains(stdout, "hunter2") {
			t.Errorf("want %q: %s", want, stdout)
		}
	}
}

func TestAFilePastTheLimitEndsEveryCommandThatReadsIt(t *testing.T) {
	root := hosttest.New(t, assets.Text("sample/node.txt")).Dir
	for file, commands := range map[string][]string{"/proc/modules": {"doctor", "plan --json", "reinstall --check"}, "/etc/os-release": {"plan --json"}} {
		before, _ := os.ReadFile(root + file)
		if err := os.Truncate(root+file, 64<<20+1); err != nil {
			t.Fatal(err)
		}
		for _, command := range commands {
			status, stdout, stderr := run("", append(strings.Fields(command), "--root", root)...)
			must := expect.In(t, fmt.Sprintf("%s: %d, %s%s", command, status, stdout, stderr))
			expect.Equal(must, status, exitUsage)
			expect.Equal(must, stdout, "")
			must.Hold(strings.Contains(stderr, file))
			must.Hold(strings.Contains(stderr, "64 MiB"))
		}
		if err := os.WriteFile(root+file, before, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhatAConfigExcerptLeavesOutIsUnknown(t *testing.T) {
	for excerpt, want := range map[string]int{"CONFIG_SUNRPC_XPRT_RDMA=m": 0, "CONFIG_INFINIBAND=m # for RDMA": 0, `CONFIG_INFINIBAND="m"`: 0,
		"# CONFIG_INFINIBAND is not set": exitFailed} {
		args := []string{"kernel", "check", "--config", "-", "--driver", "mlx5_ib"}
		status, _, _ := run(excerpt, args...)
		if result := runJSON(t, excerpt, args...); status != want || len(result["options"].([]any)) != 1 || len(result["unknown"].([]any)) < 3 {
			t.Errorf("%s: %d, %v", excerpt, status, result)
		}
	}
}
