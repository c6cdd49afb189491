//go:build lab

package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestPracticeUnattended(t *testing.T) {
	practice := exec.Command(program, "practice", "--yes", "--json")
	practice.Stderr = os.Stderr
	output, err := practice.Output()
	if err != nil {
		t.Fatal(err)
	}
	wantTraffic(t, parse(t, string(output)))
}

func TestPracticeLeavesNothingAfterCtrlC(t *testing.T) {
	cache, _ := os.UserCacheDir()
	leftovers := func() string {
		disks, _ := filepath.Glob(filepath.Join(cache, "rdma-setup", "run-*"))
		processes, _ := exec.Command("pgrep", "-f", "^qemu-system.*rdma-setup").Output()
		return strings.Join(disks, " ") + string(processes)
	}
	before := leftovers()
	practice := open(t, "env", "LANG=C.UTF-8", program, "practice")
	practice.enterUntil("node2: switched on")
	if leftovers() == before {
		t.Fatal("this test cannot see the machines")
	}
	practice.press("C-c")
	practice.await("exit status 130")
	if after := leftovers(); len(after) > len(before) {
		t.Errorf("left behind: %s", after)
	}
}
