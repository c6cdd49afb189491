//go:build lab

package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/lab"
)

// program is the binary under test, built as a release is.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rdma-setup-lab-")
	if err != nil {
		panic(err)
	}
	program = filepath.Join(dir, "rdma-setup")
	build := exec.Command("go", "build", "-ldflags=-s", "-o", program, "rdma-setup")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		panic(string(output))
	}
	status := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// node is a guest whose failures fail the test.
type node struct {
	*lab.Guest
	t *testing.T
}

func boot(t *testing.T, guests int, packages ...string) []node {
	t.Helper()
	return bootWith(t, lab.Options{Guests: guests, Packages: packages})
}

// bootInstalled is boot for a scenario that does not test the install of the libraries and tools.
func bootInstalled(t *testing.T, guests int, packages ...string) []node {
	t.Helper()
	nodes := bootWith(t, lab.Options{Guests: guests, Packages: packages, First: &lab.Installed, Alike: true})
	for _, n := range nodes {
		if len(packages) > 0 {
			defer n.inBackground("apt-get update")()
		}
	}
	return nodes
}

func bootWith(t *testing.T, options lab.Options) []node {
	t.Helper()
	options.Program = program
	machines, err := lab.Start(t.Context(), options, func(string, float64, string) {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := machines.Close(); err != nil {
			t.Error(err)
		}
	})
	var nodes []node
	for _, guest := range machines.Guests {
		nodes = append(nodes, node{guest, t})
	}
	return nodes
}

// try runs a shell script, and returns what it printed and whether it succeeded.
// The shell does not stop at a failed "! command" or "a && b", so such a check must come last.
func (n node) try(script string) (string, bool) {
	output, err := n.Run(context.WithoutCancel(n.t.Context()), "sh", "-ec", script)
	return strings.TrimSpace(output), err == nil
}

func (n node) sh(script string) string {
	n.t.Helper()
	output, ok := n.try(script)
	if !ok {
		n.t.Fatalf("on %s, %s:\n%s", n.Name, script, output)
	}
	return output
}

// inBackground starts a script, and returns a function that waits for it.
func (n node) inBackground(script string) (wait func()) {
	ended := make(chan string, 1)
	go func() {
		if output, ok := n.try(script); !ok {
			ended <- fmt.Sprintf("on %s, %s:\n%s", n.Name, script, output)
		}
		close(ended)
	}()
	return func() {
		n.t.Helper()
		if failure := <-ended; failure != "" {
			n.t.Fatal(failure)
		}
	}
}

// result is the JSON of plan, apply and practice.
type result struct {
	Actions  []struct{ Step, Kind, Summary string }
	Pending  []struct{ Step, Reason string }
	Warnings any
	Changed  int
	Findings []struct{ Code, Severity, Observed string }
	Output   string
	Rails    []railResult
	Pairs    []struct{ Rails []railResult }
	Rows     []struct {
		Program       string
		TypicalCycles float64 `json:"typical_cycles"`
		Gbps          float64
		TypicalUS     float64 `json:"typical_us"`
	}
}

type railResult struct {
	Device       string
	Gbps         float64
	TogetherGbps float64 `json:"together_gbps"`
}

func parse(t *testing.T, output string) (r result) {
	t.Helper()
	if err := json.Unmarshal([]byte(output), &r); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return r
}

func (n node) json(arguments string) result {
	n.t.Helper()
	return parse(n.t, n.sh("rdma-setup "+arguments+" --json 2>/tmp/progress || { cat /tmp/progress; false; }"))
}

// wantTraffic asks only that data moved: emulated machines have no speed worth asserting.
func wantTraffic(t *testing.T, r result) {
	t.Helper()
	if len(r.Rows) != 2 || r.Rows[0].Gbps <= 0 || r.Rows[1].TypicalUS <= 0 {
		t.Fatalf("no traffic was measured: %+v", r)
	}
	t.Logf("measured %+v", r.Rows)
}

func (n node) copy(source, target string) {
	n.t.Helper()
	if err := n.Copy(n.t.Context(), source, target); err != nil {
		n.t.Fatal(err)
	}
}

func (n node) reboot() {
	n.t.Helper()
	if err := n.Reboot(n.t.Context()); err != nil {
		n.t.Fatal(err)
	}
}

// inventory lists the guest's packages, its configuration with checksums, and its programs and units.
func (n node) inventory() []string {
	n.t.Helper()
	return strings.Split(n.sh(`dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\n'
		find /etc -type f ! -name ld.so.cache ! -name '*-' ! -name group ! -name passwd ! -name '*shadow' -exec cksum {} +
		awk -F: '$3 < 100 || $3 > 999' /etc/group /etc/passwd # Debian never deletes a user or a group that a package made
		find /etc /usr/bin /usr/sbin /usr/local /usr/src /lib/systemd/system /opt -printf '%p %l\n' -name 'linux-headers-*' -prune
		ls /sys/class/infiniband 2>/dev/null || true`), "\n")
}

func (n node) wantInventory(before []string) {
	n.t.Helper()
	n.wantLines(before, n.inventory())
}

func (n node) wantLines(before, after []string) {
	n.t.Helper()
	for label, pair := range map[string][2][]string{"left behind": {after, before}, "lost": {before, after}} {
		for _, line := range pair[0] {
			if !slices.Contains(pair[1], line) {
				n.t.Errorf("%s on %s: %s", label, n.Name, line)
			}
		}
	}
}

const applySoftRoCE = `echo 'hardware.software = "rxe"' | rdma-setup apply --yes --answers - --skip benchmark`
