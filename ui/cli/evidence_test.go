package cli

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/steptest"
)

func TestWhatHoldsNothingToGoByIsNotHealthy(t *testing.T) {
	for _, listing := range []string{"", "/notes/a.txt: x", "/etc/motd: x"} {
		if status, stdout, stderr := run("", "doctor", "--root", hosttest.New(t, listing).Dir); status != exitUsage || stdout != "" ||
			!strings.Contains(stderr, "nothing to go by") {
			t.Errorf("%q: %d, %s%s", listing, status, stdout, stderr)
		}
	}
}

func TestAnArchiveWithOneTopFolderIsRead(t *testing.T) {
	var packed bytes.Buffer
	archive, files := tar.NewWriter(&packed), fstest.MapFS{}
	for name, content := range map[string]string{"state": "1: DOWN", "phys_state": "2: Polling", "link_layer": "InfiniBand"} {
		files["node07/sys/class/infiniband/mlx5_0/ports/1/"+name] = &fstest.MapFile{Data: []byte(content)}
	}
	name := t.TempDir() + "/node07.tar"
	if err := errors.Join(archive.AddFS(files), archive.Close(), os.WriteFile(name, packed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if status, stdout, _ := run("", "doctor", "--root", name); status != exitFailed || !strings.Contains(stdout, "network.no-link") {
		t.Errorf("%d: %s", status, stdout)
	}
}

func TestDoctorNamesWhatItCouldNotLookAt(t *testing.T) {
	folder, snapshot := snapshotOf(t, "/proc/net/ip_tables_names: filter")
	if unexamined := fmt.Sprint(runJSON(t, "", "doctor", "--root", folder)["unexamined"]); !strings.Contains(unexamined, "legacy iptables") ||
		!strings.Contains(unexamined, "only a program") {
		t.Error(unexamined)
	}
	if info, err := os.Stat(snapshot); err != nil || info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}
}

func TestEveryNodeOfAPasteIsRead(t *testing.T) {
	paste := ""
	for n := range 128 {
		state := map[bool]string{true: "DOWN physical_state POLLING", false: "ACTIVE physical_state LINK_UP"}[n == 99]
		paste += fmt.Sprintf("node%d: link mlx5_0/1 subnet_prefix fe80:0000:0000:0000 lid 1 sm_lid 1 lmc 0 state %s\n", n, state)
	}
	if status, stdout, _ := run(paste, "explain", "-"); status != exitFailed || !strings.Contains(stdout, "On node99") {
		t.Errorf("%d: %s", status, stdout)
	}
}

func TestAPasteWithLinesThatWereNotUnderstoodIsNeverHealthy(t *testing.T) {
	const healthy = "link mlx5_0/1 subnet_prefix fe80:0000:0000:0000 lid 1 sm_lid 1 lmc 0 state ACTIVE physical_state LINK_UP\n"
	for _, line := range []string{"frobnicate: FATAL: the widget has gone", "link mlx5_1/1 sta"} {
		if status, stdout, _ := run(healthy+line, "explain", "-"); status != exitUsage || !strings.Contains(stdout, line) || strings.Contains(stdout, "no fault") {
			t.Errorf("%d: %s", status, stdout)
		}
	}
}

func TestAPortWhoseLinkIsUpIsNotToldToCheckItsCable(t *testing.T) {
	status, stdout, _ := run("link mlx4_0/1 state DOWN physical_state LINK_UP netdev eth0", "explain", "-")
	if status != exitFailed || strings.Contains(stdout, "Check") || strings.Contains(stdout, "has no link") {
		t.Errorf("%d: %s", status, stdout)
	}
}

func TestAnAnswerWithASecretInItsURLIsRefused(t *testing.T) {
	status, _, stderr := run(`kernel.source = "https://me:hunter2@example.org/linux.git#v6.1"`, "plan", "--answers", "-", "--root", sample(t))
	if status != exitUsage || strings.Contains(stderr, "hunter2") {
		t.Errorf("%d: %s", status, stderr)
	}
}

func TestAMapWithCurledQuotesKeepsItsNames(t *testing.T) {
	_, stdout, _ := run("SW 2 2 0x20 4x EDR – CA 3 1 0x10 ( ‘leaf’ – ‘node2’ ) a note", "fabric", "map", "--from", "-", "--json")
	if !strings.Contains(stdout, `"leaf"`) || !strings.Contains(stdout, `"node2"`) {
		t.Error(stdout)
	}
}

func TestANewlineInAValueLeavesATableWhole(t *testing.T) {
	const version = "/sys/class/infiniband/mlx5_0/fw_ver: "
	root := hosttest.New(t, hosttest.Server(hosttest.NDR)+version+"28.1\n"+version+"stray").Dir
	if _, stdout, _ := run("", "firmware", "--root", root); !strings.Contains(stdout, "28.1 stray") {
		t.Error(stdout)
	}
}

func TestTheMapsTreeNamesBothEndsOfABadCable(t *testing.T) {
	const sweep = "SW 2 1 0x20 4x EDR - CA 3 1 0x10 ( 'leaf' - 'node1' )\nSW 2 2 0x20 1x EDR - CA 4 1 0x11 ( 'leaf' - 'node2' )\n"
	_, stdout, _ := run(sweep, "fabric", "map", "--from", "-")
	steptest.WantWords(t, "the map", stdout, "leaf|node2|narrow", "no fault")
}

func TestDebugLogsHowARoleWasChosen(t *testing.T) {
	defer slog.SetDefault(slog.Default())
	_, stdout, stderr := run("", "status", "--debug", "--root", sample(t))
	steptest.WantWords(t, "stderr", stderr, "default_route=|may_be_fabric=|role=fabric", "")
	steptest.WantWords(t, "stdout", stdout, "mlx5_0", "DEBUG")
}
