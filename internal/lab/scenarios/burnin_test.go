//go:build lab

package scenarios

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rdma-setup/hw/fabric/burnin"
	"rdma-setup/internal/lab"
)

// burnIn runs a short one, and keeps its report among the test's artifacts.
func (n node) burnIn(name string) (result burnin.Result, failed []string) {
	n.t.Helper()
	output, passed := n.try("rdma-setup cluster burn-in --minutes 0.4 --json --report /root/" + name + ".html 2>/tmp/progress")
	var reply struct {
		BurnIn burnin.Result `json:"burn_in"`
	}
	if err := json.Unmarshal([]byte(output), &reply); err != nil || reply.BurnIn.Verdict == "" {
		n.t.Fatal(err, output, n.sh("cat /tmp/progress"))
	}
	result = reply.BurnIn
	n.t.Log(name, n.sh("cat /tmp/progress"), result.Headline(), result.Items(), result.Notes)
	if passed != (result.Verdict == burnin.Pass) {
		n.t.Errorf("%s: the exit status does not go with the verdict", name)
	}
	if err := os.WriteFile(filepath.Join(n.t.ArtifactDir(), name+".html"), []byte(n.sh("cat /root/"+name+".html")), 0o600); err != nil {
		n.t.Fatal(err)
	}
	for _, item := range result.Items() {
		if item.Verdict == burnin.Fail {
			failed = append(failed, item.Name)
		}
	}
	return result, failed
}

// onceLoaded runs a script when the load has begun.
func (n node) onceLoaded(script string) (wait func()) {
	return n.inBackground("for i in $(seq 100); do pgrep -x ib_write_bw && break; sleep 1; done; sleep 12; " + script)
}

func TestBurnInOnRoCE(t *testing.T) {
	nodes := bootWith(t, lab.Options{Guests: 3, Rails: 2})
	node1, node2, node3 := nodes[0], nodes[1], nodes[2]
	node1.sh(`printf 'hardware.software = "rxe"\nnetwork.rails = "separate"\n' >/root/a.toml`)
	node1.json("cluster apply --nodes 'node[1-3]' --addresses 192.168.100.1/24 --answers /root/a.toml --yes --skip benchmark")
	railOn := func(n node, name string) string {
		device := n.sh("basename $(dirname $(grep -l " + name + " /sys/class/infiniband/*/parent))")
		return strings.TrimSpace(n.sh("hostname")) + " " + strings.TrimSpace(device)
	}
	wantOnly := func(failed []string, rail string) {
		t.Helper()
		if len(failed) != 1 || !strings.HasPrefix(failed[0], rail) {
			t.Errorf("want %s alone to fail, not %v", rail, failed)
		}
	}
	if result, _ := node1.burnIn("healthy"); result.Verdict != burnin.Pass || len(result.Rails) != 6 {
		t.Error("six healthy rails have not passed")
	}

	node2.sh("tc qdisc add dev ens8 root netem loss 5%")
	_, failed := node1.burnIn("loss")
	wantOnly(failed, railOn(node2, "ens8"))
	node2.sh("tc qdisc del dev ens8 root")

	var flapping sync.WaitGroup
	flapping.Go(func() {
		node3.onceLoaded("true")()
		err := node3.SetCarrier(1, false)
		time.Sleep(2 * time.Second)
		if err := errors.Join(err, node3.SetCarrier(1, true)); err != nil {
			t.Error(err)
		}
	})
	result, failed := node1.burnIn("flap")
	flapping.Wait()
	wantOnly(failed, railOn(node3, "ens7"))
	if items := result.Items(); len(items) == 0 || !slices.Contains(items[0].Reasons, "Its link went down 1 time.") {
		t.Errorf("the flap was not counted: %v", items)
	}

	t.Log("nothing keeps running when the program is killed")
	node1.sh("rdma-setup cluster burn-in >/dev/null 2>&1 & echo $! >/tmp/pid")
	node2.onceLoaded("true")()
	node1.sh("kill -9 $(cat /tmp/pid); sleep 15")
	for _, n := range nodes {
		n.sh("! pgrep -a ib_write_bw")
	}
}

// stopBurnIn lets the wizard's burn-in run for some seconds, and follows it to the closing screen.
func (term *terminal) stopBurnIn() {
	term.t.Helper()
	term.t.Log("\n" + term.await(`Time left +9m4`))
	term.press("Escape")
	term.t.Log("\n" + term.await(`(?s)NOT PROVED: it was stopped.*The report is.*quit`))
	term.finish(`(?s)Burn-in +NOT PROVED.*(takes that back on every node|Nothing was changed)`)
}

func TestBurnInOnInfiniBand(t *testing.T) {
	node1, node2 := bootInfiniBand(t)
	t.Log("from the wizard, after the first measurement, and stopped early")
	wizard := node1.terminal("rdma-setup")
	wizard.nameNodes("node2")
	wizard.enterUntil("(?s)What is this cluster for.*quit")
	wizard.moveTo("Burn-in")
	wizard.enter("Space")
	wizard.stopBurnIn()

	rebootTogether(node1, node2)
	node2.awaitState("ACTIVE")
	if result, _ := node1.burnIn("healthy"); result.Verdict != burnin.Pass || len(result.Cables) != 1 {
		t.Error("a healthy cable has not passed")
	}
	wizard = node1.terminal("rdma-setup")
	wizard.pick("What do you want to do", "Burn in")
	wizard.stopBurnIn()

	counted := node2.onceLoaded("echo 700 >/sys/module/ib_qib/parameters/symbol_errors")
	result, failed := node1.burnIn("errors")
	counted()
	isSaid := func(reason string) bool {
		return strings.Contains(reason, "node2") && strings.Contains(reason, "700 of SymbolErrorCounter")
	}
	if len(failed) != 1 || failed[0] != "The cable from "+result.Cables[0].Name || !slices.ContainsFunc(result.Cables[0].Reasons, isSaid) {
		t.Errorf("the cable is not named: %v", failed)
	}
}
