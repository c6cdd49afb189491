//go:build lab

package scenarios

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
	"rdma-setup/ui"
)

// simulation is an InfiniBand fabric under ibsim, on which the real tools run with no kernel support.
type simulation struct {
	t       *testing.T
	dir     string
	console io.Writer
}

func simulate(t *testing.T, topology string) simulation {
	s := simulation{t: t, dir: t.TempDir()}
	if err := os.WriteFile(s.dir+"/net", []byte(topology), 0o600); err != nil {
		t.Fatal(err)
	}
	simulator := s.command("", "ibsim", "-s", "net")
	s.console, _ = simulator.StdinPipe() // it fails only once the command has started
	s.start(simulator)
	time.Sleep(time.Second)
	return s
}

// order types a line at ibsim's console.
func (s simulation) order(line string) {
	if _, err := fmt.Fprintln(s.console, line); err != nil {
		s.t.Fatal(err)
	}
}

func (s simulation) command(node string, args ...string) *exec.Cmd {
	if node != "" {
		args = append([]string{"ibsim-run"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "SIM_HOST="+node, fmt.Sprint("IBSIM_SOCKNAME=", os.Getpid(), s.t.Name()), "OSM_CACHE_DIR="+s.dir,
		"OSM_TMP_DIR="+s.dir)
	return cmd
}

func (s simulation) start(cmd *exec.Cmd) *os.Process {
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process
}

func (s simulation) run(node string, args ...string) string {
	output, _ := s.command(node, args...).CombinedOutput()
	return string(output)
}

// simulatedNode is a Debian machine on the fabric. Its tools and opensm are real. In place of systemd, it starts
// what Debian's units would from the files that the step wrote, and has a standby poll its master more often.
type simulatedNode struct {
	*hosttest.Machine
	managers []*os.Process
}

// node has one port for each name. ibsim lets a program use only an adapter's first port, so each is an adapter of its own there.
func (s simulation) node(names ...string) *simulatedNode {
	n := &simulatedNode{Machine: hosttest.New(s.t, hosttest.Debian+"/usr/sbin/opensm:\n/lib/systemd/system/opensm.service:")}
	byGUID := map[string]string{}
	for i, name := range names {
		guid, port := strings.TrimSpace(s.run(name, "ibstat", "-p")), fmt.Sprintf("/sys/class/infiniband/ibsim0/ports/%d/", i+1)
		byGUID[guid] = name
		n.Add(port + "link_layer: InfiniBand\n" + port + "state: 2: INIT\n" + port + "phys_state: 5: LinkUp\n" +
			port + fmt.Sprintf("gids/0: fe80::%s:%s:%s:%s", guid[2:6], guid[6:10], guid[10:14], guid[14:]))
	}
	for tool, portAt := range map[string]int{"sminfo": 4, "saquery": 4, "ibstat": 2, "ibnetdiscover": 5} {
		n.On(tool, func(args []string) (string, error) {
			number, err := strconv.Atoi(args[portAt])
			args[portAt] = "1"
			if tool == "saquery" {
				output, err := s.command(names[number-1], args...).CombinedOutput()
				return string(output), err
			}
			return s.run(names[number-1], args...), err
		})
	}
	n.On("apt-cache", hosttest.Missing)
	n.On("systemctl add-wants multi-user.target opensm.service", func([]string) (string, error) {
		n.Add("/etc/systemd/system/multi-user.target.wants/opensm.service -> /lib/systemd/system/opensm.service")
		return "", nil
	})
	n.On("systemctl restart opensm.service", func([]string) (string, error) {
		config := s.dir + "/" + names[0] + ".conf"
		err := os.WriteFile(config, []byte(n.Text("/etc/opensm/opensm.conf")+"\nsminfo_polling_timeout 1000\n"), 0o600)
		for guid := range strings.FieldsSeq(host.Assignments([]byte(n.Text("/etc/default/opensm")))["PORTS"]) {
			n.managers = append(n.managers,
				s.start(s.command(byGUID[guid], "opensm", "--config", config, "--guid", guid, "--log_file", s.dir+"/"+guid+".log")))
		}
		return "", err
	})
	return n
}

func (n *simulatedNode) subnetStep(t *testing.T, role string) string {
	t.Helper()
	var shown strings.Builder
	setup := walk.Options{View: n.View, Machine: n.Machine.Machine, Front: ui.Unattended(&shown, io.Discard), Only: []string{"subnet"},
		Accepted: catalog.RiskNames(steptest.Steps().Risks())}
	setup.Answers = step.Answers{"subnet.manager": {role}}
	outcome, err := steptest.Walk(context.WithoutCancel(t.Context()), setup)
	t.Log(shown.String())
	if err != nil || outcome.Failure != nil {
		t.Fatal(err, outcome.Failure)
	}
	return strings.Join(strings.Fields(shown.String()), " ")
}

func TestSimulatedFabricOfEightNodes(t *testing.T) {
	ports, nodes := "", ""
	for i := 1; i <= 8; i++ {
		width := ""
		if i == 8 {
			width = " w=1"
		}
		ports += fmt.Sprintf("[%d] \"node%[1]d\"[1]%s\n", i, width)
		nodes += fmt.Sprintf("\nHca 1 \"node%d\"\n[1] \"leaf\"[%[1]d]%s\n", i, width)
	}
	fabric := simulate(t, "Switch 12 \"leaf\"\n"+ports+nodes)
	master, bystander, standby := fabric.node("node1"), fabric.node("node2"), fabric.node("node3")

	shown := master.subnetStep(t, "here")
	for _, want := range []string{"port 1 is INIT", "now manages", "8 node ports and 1 switch", "1 narrow link"} {
		if !strings.Contains(shown, want) {
			t.Errorf("the step did not show %q", want)
		}
	}
	for i := 1; i <= 8; i++ {
		if state := fabric.run(fmt.Sprint("node", i), "ibstat"); !strings.Contains(state, "State: Active") {
			t.Errorf("node%d: %s", i, state)
		}
	}
	shown = bystander.subnetStep(t, "here")
	if len(bystander.managers) > 0 || !strings.Contains(shown, "the master answers: node1") {
		t.Error("a second master was started, or the first was not found")
	}
	// ibsim has no management keys, so only the silence of sminfo is made up. The subnet administrator's answer is real.
	keyless := fabric.node("node4")
	keyless.Add("/sys/class/infiniband/ibsim0/ports/1/state: 4: ACTIVE")
	keyless.On("sminfo", hosttest.Fails("sminfo: iberror: failed: query"))
	if shown := keyless.subnetStep(t, "here"); len(keyless.managers) > 0 || !strings.Contains(shown, "does not say who it is") {
		t.Error("a manager that ignores sminfo was not found")
	}
	if shown := standby.subnetStep(t, "standby"); !strings.Contains(shown, "sminfo says standby, priority 4") {
		t.Fatal("no standby")
	}

	if err := master.managers[0].Kill(); err != nil {
		t.Fatal(err)
	}
	for start := time.Now(); !strings.Contains(fabric.run("node2", "sminfo"), "priority 4 state 3 SMINFO_MASTER"); time.Sleep(time.Second) {
		if time.Since(start) > 2*time.Minute {
			t.Fatal("the standby did not take over")
		}
	}
	if err := standby.managers[0].Kill(); err != nil {
		t.Fatal(err)
	}
	bystander.Add("/sys/class/infiniband/ibsim0/ports/1/state: 4: ACTIVE")
	if shown := bystander.subnetStep(t, "elsewhere"); !strings.Contains(shown, "its manager has died") {
		t.Error("a dead manager was not told from none")
	}
}

func TestSimulatedFabricOfTwoCables(t *testing.T) {
	topology := ""
	for _, cable := range []string{"a", "b"} {
		topology += fmt.Sprintf("Hca 1 \"node1%s\"\n[1] \"node2%[1]s\"[1]\n\nHca 1 \"node2%[1]s\"\n[1] \"node1%[1]s\"[1]\n\n", cable)
	}
	fabric := simulate(t, topology)
	node1 := fabric.node("node1a", "node1b")
	node1.subnetStep(t, "here")
	states := fabric.run("node2a", "ibstat") + fabric.run("node2b", "ibstat")
	if len(node1.managers) != 2 || strings.Count(states, "State: Active") != 2 {
		t.Errorf("%d managers: %s", len(node1.managers), states)
	}
}
