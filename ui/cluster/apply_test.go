package cluster

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// pretendNode fails in the ways that a node behind clush can. agent_test.go has nodes that run the real agent.
type pretendNode struct {
	ssh, processor           string // what ssh says in place of connecting; a processor other than ours
	hangs, fails, needsBoot  bool
	password, hasCopy, setUp bool
	boots                    int
}

// pretendClush refuses any other command, and keeps a line for each task.
type pretendClush struct {
	t     *testing.T
	nodes map[string]*pretendNode
	tasks []string
}

func (c *pretendClush) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	if command.Args[0] != "clush" || command.Args[2] != "-w" || strings.Contains(command.String(), "secret") {
		c.t.Fatalf("unexpected command: %s", command)
	}
	nodes, _ := Expand(ctx, nil, command.Args[3])
	if slices.Contains(command.Args, "--copy") {
		for _, name := range nodes {
			c.nodes[name].hasCopy = true
		}
		return nil
	}
	var r request
	var password string
	for lines := bufio.NewScanner(command.Input); lines.Scan(); {
		if body, ours := strings.CutPrefix(lines.Text(), marker); !ours {
			password = body
		} else if err := json.Unmarshal([]byte(body), &r); err != nil {
			c.t.Fatal(err)
		}
	}
	c.tasks = append(c.tasks, string(r.Task)+" "+command.Args[3])
	hung := false
	for _, name := range nodes {
		n := c.nodes[name]
		switch {
		case n.ssh != "":
			onLine(name + ": " + n.ssh)
		case n.hangs && r.Task == taskApply:
			hung = true
		case !n.hasCopy:
			onLine(name + ": " + strings.TrimSpace(encode(message{Needs: cmp.Or(n.processor, host.Processor()), Dir: "/var/tmp/x"})))
		case n.password && strings.Contains(command.String(), "sudo -S") && password != "secret":
			onLine(name + ": Sorry, try again.")
		default:
			onLine(name + ": " + strings.TrimSpace(encode(message{Reply: n.answer(name, r.Task)})))
		}
	}
	if hung {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (n *pretendNode) answer(name string, t task) *reply {
	answer := &reply{ID: fmt.Sprint(name, "-", n.boots), NeedsPassword: n.password}
	switch {
	case t == taskReboot:
		n.boots, n.needsBoot = n.boots+1, false
	case n.setUp:
	case t == taskPlan:
		answer.Previews = []change.Preview{{Summary: "Install perftest"}}
	case t == taskApply && n.fails:
		answer.Failure = "The disk is full."
	case t == taskApply:
		answer.Changed, answer.Reboot, n.setUp = 1, n.needsBoot, !n.needsBoot
	}
	return answer
}

type nobody struct{}

func (nobody) Ask(_ context.Context, screen step.Screen) ([]string, error) {
	return screen.Question.Default, nil
}
func (nobody) Show(step.Screen)                              {}
func (nobody) Lend(context.Context, *host.Interactive) error { return nil }

func rollOut(t *testing.T, options Rollout, password string, nodes ...*pretendNode) (Applied, []Trouble, string, error) {
	silenceLimit, rebootPoll = 300*time.Millisecond, 0
	clush := &pretendClush{t: t, nodes: map[string]*pretendNode{}}
	fleet := &Fleet{Steps: catalogWith(t), Machine: host.Compose(t.TempDir(), clush), Front: nobody{},
		files: []host.Parcel{{Sum: "0123456789"}}, Password: func() (string, error) { return password, nil }}
	for i, node := range nodes {
		fleet.Nodes = append(fleet.Nodes, fmt.Sprint("n", i+1))
		clush.nodes[fleet.Nodes[i]] = node
	}
	options.Skip = []string{"subnet"}
	applied, _, err := fleet.Apply(t.Context(), options)
	return applied, fleet.Troubles(), strings.Join(clush.tasks, "; "), err
}

func TestBadNodesAreNamedAndHoldNobodyUp(t *testing.T) {
	last := &pretendNode{}
	applied, troubles, tasks, err := rollOut(t, Rollout{}, "", &pretendNode{ssh: "ssh: connect to host n1 port 22: No route to host"},
		&pretendNode{},
		&pretendNode{ssh: "root@n3: Permission denied (publickey)."}, &pretendNode{processor: "vax"}, &pretendNode{hangs: true}, last)
	for i, words := range []string{"n1 It is down", "n3 It refuses your ssh key", "n4 Its processor is vax", "n5 It stopped answering"} {
		if len(troubles) != 4 || !strings.HasPrefix(troubles[i].Nodes+" "+troubles[i].Reason, words) {
			t.Fatal(troubles)
		}
	}
	must := expect.In(t, err, applied, tasks)
	must.NoError(err)
	must.Hold(last.setUp)
	expect.Equal(must, len(applied.Plans), 1)
	expect.Equal(must, applied.Plans[0].Nodes, "n[2,5-6]")
	must.Hold(strings.HasSuffix(tasks, "apply n2; apply n[5-6]"))
}

func TestAFailureOnTheFirstNodeStopsTheRest(t *testing.T) {
	applied, _, tasks, err := rollOut(t, Rollout{}, "", &pretendNode{setUp: true}, &pretendNode{fails: true}, &pretendNode{})
	if err != nil || !applied.Stopped || !strings.HasSuffix(tasks, "plan n[1-3]; apply n2") {
		t.Error(err, applied, tasks)
	}
}

func TestNodesAreRebootedOnlyOnRequestAndInBatches(t *testing.T) {
	for batch, want := range map[int]string{0: "apply n1; apply n[2-4]",
		2: "apply n[2-4]; reboot n[2-3]; survey n[2-3]; apply n[2-3]; reboot n4; survey n4; apply n4"} {
		applied, _, tasks, err := rollOut(t, Rollout{RebootBatch: batch}, "", &pretendNode{needsBoot: true},
			&pretendNode{needsBoot: true}, &pretendNode{needsBoot: true}, &pretendNode{needsBoot: true})
		if err != nil || !strings.HasSuffix(tasks, want) || len(applied.Reboot) != 4-2*batch {
			t.Error(err, applied, tasks)
		}
	}
}

func TestAWrongPasswordIsTriedOnOneNodeOnly(t *testing.T) {
	_, _, tasks, err := rollOut(t, Rollout{}, "slip", &pretendNode{password: true}, &pretendNode{password: true})
	if err == nil || !strings.HasSuffix(tasks, "survey n1") {
		t.Error(err, tasks)
	}
	applied, _, _, err := rollOut(t, Rollout{}, "secret", &pretendNode{password: true}, &pretendNode{})
	if err != nil || applied.Changed["n1"]+applied.Changed["n2"] != 2 {
		t.Error(err, applied)
	}
}

func TestTheNodeThatLeadsIsNeverRebooted(t *testing.T) {
	clush := &pretendClush{t: t, nodes: map[string]*pretendNode{"n1": {needsBoot: true}, "n2": {needsBoot: true}}}
	fleet := &Fleet{Steps: catalogWith(t), Machine: host.Compose(t.TempDir(), clush), Front: nobody{}, Nodes: []string{"n1", "n2"},
		files: []host.Parcel{{Sum: "0123456789"}}}
	silenceLimit, rebootPoll = 300*time.Millisecond, 0
	if err := fleet.Machine.WriteFile("/proc/sys/kernel/random/boot_id", []byte("n1-0"), 0o644); err != nil {
		t.Fatal(err)
	}
	applied, _, err := fleet.Apply(t.Context(), Rollout{RebootBatch: 2, Skip: []string{"subnet"}})
	must := expect.In(t, err, applied, clush.tasks)
	must.NoError(err)
	expect.Equal(must, clush.nodes["n1"].boots, 0)
	expect.Equal(must, clush.nodes["n2"].boots, 1)
	must.Hold(slices.Equal(applied.Reboot, []string{"n1"}))
}
