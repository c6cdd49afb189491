//go:build lab

package scenarios

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// bench runs a measurement, and checks each figure against the output that perftest itself printed.
func (n node) bench(arguments string) (programs []string) {
	n.t.Helper()
	r := parse(n.t, n.sh("rdma-setup bench --json "+arguments+" 2>/tmp/progress || { cat /tmp/progress; false; }"))
	kept, shown := strings.Fields(n.sh("cat "+r.Output)), n.sh("cat /tmp/progress")
	for _, row := range r.Rows {
		figure := row.Gbps + row.TypicalUS + row.TypicalCycles
		i := slices.IndexFunc(kept, func(word string) bool {
			return word == fmt.Sprintf("%.2f", figure) && figure >= 0.01 || word == fmt.Sprintf("%.6f", figure)
		})
		if figure <= 0 || i < 0 || !strings.Contains(shown, strings.TrimRight(kept[i], "0")) {
			n.t.Errorf("%s: %+v is not both shown and in %s:\n%s", arguments, row, r.Output, shown)
		}
		programs = append(programs, row.Program)
	}
	n.t.Log(arguments + "\n" + shown[strings.LastIndex(shown, "Data moved"):])
	return slices.Compact(programs)
}

// wantNoPerftest goes by command lines. A killed client has none left, though the kernel may take a while
// to close its connection to a dead peer.
func (n node) wantNoPerftest() {
	n.t.Helper()
	if strays, found := n.try("pgrep -af '^([^ ]*/)?(ib_[a-z]*_(bw|lat)|qperf|ssh)[ :]'"); found {
		n.t.Errorf("left running on %s: %s", n.Name, strays)
	}
}

func TestBench(t *testing.T) {
	node1 := boot(t, 2)[0]
	node1.sh(applySoftRoCE)

	screen := node1.terminal("rdma-setup bench node2")
	screen.enterUntil("Set node2 up(?s).*quit")
	screen.enterUntil(`latest [\d.]+ [kMG]?b/s`)
	screen.finish(measuredToPeer)

	screen = node1.terminal("rdma-setup bench node2")
	screen.enterUntil(`(?s)median.*\[ Finish \]`)
	for _, more := range [][2]string{{"Sweep sizes", "at best"}, {"Compare operations", "A write goes"}, {"Against TCP", "without RDMA"}} {
		screen.choose(more[0])
		screen.enterUntil("(?s)(" + more[1] + `|✗).*\[ Finish \]`)
		screen.await(more[1])
	}
	screen.enter()
	t.Log(screen.await("exit status 0"))

	if programs := node1.bench("node2 --test all --iterations 100"); len(programs) != 8 {
		t.Errorf("ran only %v", programs)
	}
	node1.bench("node2 --test write_bw,read_bw,send_bw,atomic_bw --duration 2")
}

func TestBenchOptionsAndEndings(t *testing.T) {
	nodes := bootInstalled(t, 2, "nftables")
	node1, node2 := nodes[0], nodes[1]
	peerReady := node2.inBackground(applySoftRoCE + "; apt-get install -y --no-install-recommends nftables")
	node1.sh(applySoftRoCE)
	peerReady()
	tryOptions(t, node1, node2)
	wantQuickEndings(t, node1, node2)
}

func tryOptions(t *testing.T, node1, node2 node) {
	node1.bench("node2 --test write_bw,send_lat --size 1K --qps 2 --bidirectional --tx-depth 16 --rx-depth 64 --no-peak " +
		"--qp-timeout 18 --force-link ethernet --unsorted --cycles --iterations 100")
	node1.bench("node2 --test write_bw --rate-limit 1MiB/s --size 4K --duration 4 -- -m 512")
	node1.bench("--duration 2")
	if output, _ := node1.try("rdma-setup bench node2 --huge-pages"); !strings.Contains(output, "nr_hugepages") {
		t.Error(output)
	}

	typed := node1.terminal("rdma-setup bench node2 --no-ssh --test read_lat --iterations 100")
	serve := regexp.MustCompile(`timeout \d+ .*`).FindString(typed.await("It is waiting"))
	node2.sh("(stdbuf -oL " + serve + " >/tmp/server 2>&1 &); until grep -q Waiting /tmp/server; do sleep 1; done")
	typed.enterUntil("Read latency +[0-9]")
	typed.hangUp()
}

// wantQuickEndings times each failure from its cause to the program's end. It leaves node2 without power.
func wantQuickEndings(t *testing.T, node1, node2 node) {
	const running = `latest [\d.]+ [kMG]?b/s`
	for _, c := range []struct {
		name, before, once, says string
		cause                    func(*terminal)
	}{
		{"Ctrl-C", "", running, "interrupted", func(screen *terminal) { screen.press("C-c") }},
		{"killed server", "", running, "was killed", func(*terminal) { node2.sh("pkill -KILL -x ib_write_bw") }},
		{"filtered port", "nft 'add table ip f; add chain ip f in { type filter hook input priority 0; }; add rule ip f in tcp " +
			"dport 18515-18530 drop'",
			"Measuring", "does not answer on TCP port", func(*terminal) {}},
		{"dead peer", "nft flush ruleset", running, "stopped answering", func(*terminal) { node2.CutPower() }},
	} {
		node2.sh(c.before)
		screen := node1.terminal("rdma-setup bench node2 --duration 600")
		screen.await(c.once)
		c.cause(screen)
		start := time.Now()
		last := screen.await("exit status")
		t.Logf("%s: ended after %.1f s\n%s", c.name, time.Since(start).Seconds(), strings.TrimSpace(last))
		if !strings.Contains(last, c.says) || time.Since(start) > 10*time.Second {
			t.Errorf("%s: want %q within 10 seconds", c.name, c.says)
		}
		node1.wantNoPerftest()
		if c.name != "dead peer" {
			node2.wantNoPerftest()
		}
	}
}

// TestBenchSoftIWARPAndVersions pairs Debian 12's perftest 4.5 with a build of 25.01, on both software devices.
func TestBenchSoftIWARPAndVersions(t *testing.T) {
	module, newer := oneDriver(t, "siw"), userspaceBuild(t, upstream(t, "perftest"))[0]
	nodes := bootInstalled(t, 2)
	node1, node2 := nodes[0], nodes[1]
	peerReady := node2.inBackground(applySoftRoCE)
	node1.sh(applySoftRoCE)
	peerReady()
	node2.copy(newer.Path, "/root/"+filepath.Base(newer.Path))
	node2.sh("tar -C / -xf /root/" + filepath.Base(newer.Path) + "; /opt/rdma-setup/bin/ib_write_bw --version | grep 6.24")
	node1.sh("ib_write_bw --version | grep 6.06")
	node1.bench("node2 --duration 3")
	node2.bench("node1 --duration 3")

	for _, n := range nodes {
		n.copy(module.Path, "/lib/modules/"+module.Release+"/siw.ko")
		n.sh("rm -rf /opt/rdma-setup; depmod --quick; rdma link delete rxe0; rdma link add siw0 type siw netdev ens5; udevadm settle")
	}
	want := []string{"ib_write_bw", "ib_write_lat", "ib_read_bw", "ib_read_lat", "ib_send_bw", "ib_send_lat"}
	if programs := node1.bench("node2 --test all --iterations 100"); !slices.Equal(programs, want) {
		t.Errorf("ran %v", programs)
	}
}
