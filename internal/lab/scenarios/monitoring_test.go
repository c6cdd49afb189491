//go:build lab

package scenarios

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestWatch(t *testing.T) {
	node1, node2 := bootFabric(t, "lldpd")
	node2.sh("ip link set ens5 mtu 4200")
	node1.sh("ip link set ens5 mtu 4200")

	// perftest leaves out its first and last 4 seconds, and watch measures about the same 30 in between.
	const perftest = "ib_write_bw -F -D 38 -f 4"
	served := node2.inBackground(perftest)
	node1.sh("sleep 5; " + perftest + " node2 >/tmp/perftest & sleep 5; su admin -c 'rdma-setup watch --json --once --interval 30s' >/tmp/watch; wait")
	served()
	var sample struct {
		Ports []struct {
			SendGbps  float64 `json:"send_gbps"`
			Processes []struct{ Name string }
		}
	}
	if err := json.Unmarshal([]byte(node1.sh("cat /tmp/watch")), &sample); err != nil {
		t.Fatal(err)
	}
	watched, measured := sample.Ports[0].SendGbps, node1.json("bench report /tmp/perftest").Rows[0].Gbps
	t.Logf("watch: %g Gb/s, perftest: %g Gb/s", watched, measured)
	// The interface also counts the headers, and the packets that were sent again.
	if ratio := watched / measured; ratio < 0.9 || ratio > 1.25 {
		t.Errorf("watch has %.2f times perftest's figure", ratio)
	}

	served = node2.inBackground("ib_write_bw -F -D 25")
	sending := node1.inBackground("sleep 5; ib_write_bw -F -D 25 node2")
	dashboard := node1.terminal("su admin -c 'rdma-setup watch'")
	t.Log(dashboard.await(`(?s)1 of 1 rail up.*rxe0 +fabric +ACTIVE +[\d.]+ Mb/s.*[▁-█]{4}`))
	dashboard.press("Enter")
	t.Log(dashboard.await(`Used by +ib_write_bw \(\d+\)`))
	dashboard.press("Escape")
	sending()
	served()
	node1.sh("ip link set ens5 down")
	t.Log(dashboard.await(`(?s)0 of 1 rail up.*rxe0 +fabric +DOWN.*rxe0 has lost its link`))
	node1.sh("ip link set ens5 up; sleep 3; rdma link delete rxe0")
	dashboard.await(`rxe0 has vanished`)
	node1.sh("systemctl restart rdma-setup-rxe-ens5")
	dashboard.await(`1 of 1 rail up`)
	dashboard.press("e")
	t.Log(dashboard.await(`newest first`))
	dashboard.press("q")
	dashboard.await("exit status 0")

	cluster := node1.terminal("rdma-setup watch --nodes node1,node2,node9")
	cluster.await(`2 of 2 rails up`)
	node2.sh("rdma link delete rxe0")
	t.Log(cluster.await(`(?s)node9 .*node2 +rxe0 +GONE.*node1 +rxe0 +ACTIVE`))
	cluster.press("q")
	cluster.await("exit status 0")
	node2.sh("systemctl restart rdma-setup-rxe-ens5; sleep 5; ! pgrep -f '[c]luster agent'")

}

func TestNeighboursAndReport(t *testing.T) {
	node1, node2 := bootFabric(t, "lldpd")
	installed := node2.inBackground(aptInstall + "lldpd")
	node1.sh(aptInstall + "lldpd")
	installed()
	node2.sh("lldpcli update")
	if neighbours := node1.sh("sleep 3; rdma-setup fabric map"); !strings.Contains(neighbours, "node2 port ens5 to node1 rxe0 port ens5") {
		t.Errorf("no neighbour: %s", neighbours)
	}
	node1.sh("lldpcli update")
	joined := node1.sh("sleep 3; rdma-setup fabric map --nodes node1,node2")
	t.Log("\n" + joined)
	if !regexp.MustCompile(`(?s)node1 rxe0 port ens5 to node2 rxe0 port ens5.* 1 cable`).MatchString(joined) {
		t.Error("the two nodes' neighbours are not joined into one cable")
	}
	node1.sh("rdma-setup cluster bench --nodes node1,node2 --json >/dev/null 2>&1; rdma-setup report --nodes node1,node2 /tmp/a.html")
	node1.sh("rdma-setup report --redact --nodes node1,node2 /tmp/b.html; rdma-setup snapshot --redact /tmp/s.tgz; rdma-setup doctor --root /tmp/s.tgz")
	page := node1.sh("cat /tmp/a.html")
	if !strings.Contains(page, "between pairs") || !strings.Contains(page, "192.0.2.2") || !strings.Contains(page, "changes in place") {
		t.Error(page)
	}
	const private = `grep -a -i -o -E '.{0,60}(\bnode[12]\b|192\.0\.2\.|c000:020|52:54:00|5054:00ff).{0,20}'`
	if leaks, _ := node1.try("{ cat /tmp/b.html; zcat /tmp/s.tgz; } | " + private + " | grep -av system/node/"); leaks != "" {
		t.Errorf("not redacted:\n%s", leaks)
	}
}

func TestMonitoring(t *testing.T) {
	node1 := bootInstalled(t, 1, "prometheus-node-exporter", "slurmd", "slurmctld", "slurm-client", "curl")[0]
	node1.sh(applySoftRoCE + "; " + aptInstall + "prometheus-node-exporter slurmd slurmctld slurm-client curl; " + slurmConf)
	// Slurm must stay in reach while the fabric is down, as it does over a management network.
	node1.sh(`sed -i 's/^SlurmctldHost=node1/&(127.0.0.1)/; s/^NodeName=node.1-2./NodeName=node1 NodeAddr=127.0.0.1/' /etc/slurm/slurm.conf`)
	node1.sh("systemctl restart slurmctld slurmd; for i in $(seq 60); do sinfo -h -n node1 -o %t | grep -q idle && break; sleep 1; done")
	before := node1.sh("md5sum /etc/slurm/slurm.conf")
	wizard := node1.terminal("rdma-setup --only monitoring")
	wizard.pick("keep new jobs off", "Yes, drain it")
	wizard.pick("called drain-node", "Yes, go ahead")
	wizard.enterUntil("(?s)node_exporter +serves them.*quit")
	wizard.finish("served by node_exporter")

	const check = "systemctl start rdma-setup-monitor; sinfo -h -n node1 -o '%T %E'"
	for _, moment := range [][2]string{
		{"true", "^idle none$"},
		{"ip link set ens5 down", "^drained rdma-setup: network.no-link: rxe0 port 1 is down"},
		{"ip link set ens5 up; sleep 3", `^idle\*? none$`},
		{"scontrol update NodeName=node1 State=DRAIN Reason=fans; ip link set ens5 down", "^drained fans$"},
		{"ip link set ens5 up; sleep 3", "^drained fans$"},
		{"scontrol update NodeName=node1 State=RESUME; sleep 3", `^idle\*? none$`},
	} {
		if state := node1.sh(moment[0] + "; " + check); !regexp.MustCompile(moment[1]).MatchString(state) {
			t.Errorf("after %s: %s", moment[0], state)
		}
	}

	// A program that doctor asks never answers, as on a device that has hung.
	hung := node1.sh(`printf '#!/bin/sh\nexec sleep 600\n' >/usr/local/bin/ibv_devinfo; chmod +x /usr/local/bin/ibv_devinfo
		timeout 18 rdma-setup monitor --drain --time-limit 15s || echo status $?; sinfo -h -n node1 -o %E; rm /usr/local/bin/ibv_devinfo`)
	if !strings.Contains(hung, "status 1") || !strings.Contains(hung, "rdma-setup: monitoring.timed-out") {
		t.Errorf("with a hung device: %s", hung)
	}

	metrics := node1.sh("ip link set ens5 down; systemctl start rdma-setup-monitor; ip link set ens5 up; curl -s localhost:9100/metrics | grep -e rdma_setup -e textfile_scrape")
	t.Log(metrics)
	if !strings.Contains(metrics, `code="network.no-link"`) || !strings.Contains(metrics, "node_textfile_scrape_error 0") {
		t.Error("node_exporter does not serve the finding")
	}
	promtool(t, node1.sh("cat /var/lib/prometheus/node-exporter/rdma-setup.prom"), "check", "metrics")
	promtool(t, node1.sh("cat /etc/rdma-setup/alerts.yml"), "check", "rules", "/dev/stdin")
	if plan := node1.json("plan --only monitoring"); len(plan.Actions) > 0 || node1.sh("md5sum /etc/slurm/slurm.conf") != before {
		t.Errorf("Slurm's settings have changed, or more is planned: %+v", plan.Actions)
	}
	node1.sh(`rdma-setup undo --yes --run "$(rdma-setup undo --list --json | sed -n 's/.*"id": "\(.*\)",/\1/p' | head -n 1)"
		! ls /var/lib/prometheus/node-exporter/rdma-setup.prom /etc/systemd/system/rdma-setup-monitor* 2>/dev/null | grep .`)
}

// promtool runs on the host, where it is quick.
func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	command := exec.Command("promtool", args...)
	command.Stdin = strings.NewReader(input + "\n")
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}
