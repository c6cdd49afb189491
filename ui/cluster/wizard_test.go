package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// roceNode has cards that take the addresses which they are given. Each is plugged into one of the switches.
func roceNode(t testing.TB, switches ...*hosttest.Switch) *hosttest.Machine {
	cards := make([]hosttest.Card, len(switches))
	m := hosttest.New(t, "")
	m.Cables = map[string]*hosttest.Switch{}
	for i, on := range switches {
		cards[i], m.Cables[fmt.Sprint("eth", i)] = hosttest.Card{ID: "1017", Gbps: 100, Ethernet: true, More: "NET/carrier: 1"}, on
	}
	m.Add(hosttest.Server(cards...))
	for _, program := range []string{"arping", "nft", "lspci", "ibv_devinfo", "ip route get"} {
		m.On(program, hosttest.Missing)
	}
	m.On("ip address replace", func(args []string) (string, error) {
		cards[args[5][len("eth")]-'0'].Address = args[3]
		name := m.Hostname()
		m.Add(hosttest.Server(cards...) + "/proc/sys/kernel/hostname: " + name)
		return "", nil
	})
	return m
}

func addressesGiven(m *hosttest.Machine) string {
	var given []string
	for _, command := range m.Ran {
		if rest, ok := strings.CutPrefix(command, "ip address replace "); ok {
			given = append(given, strings.Replace(rest, " dev ", " on ", 1))
		}
	}
	return strings.Join(given, ", ")
}

// guided runs the wizard's Hardware, Driver, Network and Subnet steps.
func guided(t testing.TB, nodes agentNodes, replies map[string]any, more ...step.Step) (*steptest.User, walk.Outcome) {
	fleet, user := fleetOf(t, catalogWith(t, more...), nodes), &steptest.User{Replies: replies}
	fleet.Front, fleet.Attended = user, true
	options := walk.Options{Steps: fleet.Steps, View: nodes[fleet.Nodes[0]].View, Skip: []string{"kernel", "userspace", "benchmark"}}
	outcome, err := fleet.Wizard(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return user, outcome
}

func keysPressed(user *steptest.User) int {
	return len(slices.DeleteFunc(slices.Clone(user.Seen), func(screen step.Screen) bool { return screen.Passing }))
}

func TestCrossedRailsGetTheAddressesOfTheirCables(t *testing.T) {
	one, two := &hosttest.Switch{}, &hosttest.Switch{}
	nodes := agentNodes{"n1": roceNode(t, one, two), "n2": roceNode(t, two, one)}
	user, _ := guided(t, nodes, nil)
	for name, want := range map[string]string{
		"n1": "192.168.100.1/24 on eth0, 192.168.101.1/24 on eth1", "n2": "192.168.101.2/24 on eth0, 192.168.100.2/24 on eth1",
	} {
		if got := addressesGiven(nodes[name]); got != want {
			t.Errorf("%s got %s, want %s", name, got, want)
		}
	}
	if !user.Saw("eth0 ──── eth1   192.168.100.0/24") {
		t.Errorf("no picture in %+v", user.Seen)
	}
}

func TestTheKeysDoNotGrowWithTheNodes(t *testing.T) {
	var counts []int
	for _, size := range []int{2, 9} {
		nodes, rail := agentNodes{}, &hosttest.Switch{}
		for _, name := range names(size) {
			nodes[name] = roceNode(t, rail)
		}
		user, _ := guided(t, nodes, nil)
		counts = append(counts, keysPressed(user))
	}
	if counts[0] != counts[1] {
		t.Errorf("two nodes take %d keys, and nine %d", counts[0], counts[1])
	}
}

func TestTheAdminCanCorrectTheNetworksAndTheirAddresses(t *testing.T) {
	one, two := &hosttest.Switch{}, &hosttest.Switch{}
	nodes := agentNodes{"n1": roceNode(t, one, two), "n2": roceNode(t, one, two)}
	guided(t, nodes, map[string]any{"These ports reach": "correct", "Which networks": "1", "The address of n1": "10.7.0.11/24"})
	if got, want := addressesGiven(nodes["n2"]), "10.7.0.12/24 on eth1"; got != want {
		t.Errorf("n2 got %s, want %s", got, want)
	}
}

func TestANodeThatNoCableReachesIsNamedAndLeftAlone(t *testing.T) {
	rail := &hosttest.Switch{}
	nodes := agentNodes{"n1": roceNode(t, rail), "n2": roceNode(t, rail), "n3": roceNode(t, nil)}
	user, outcome := guided(t, nodes, map[string]any{"cannot go on with n3": answerGoOn})
	if !user.Saw("No cable of the fabric leads to n3") || !user.Saw("reaches nobody") || outcome.Failure == nil {
		t.Errorf("%v in %+v", outcome.Failure, user.Seen)
	}
	if addressesGiven(nodes["n3"]) != "" || addressesGiven(nodes["n2"]) == "" {
		t.Error(nodes["n2"].Ran, nodes["n3"].Ran)
	}
}

func TestARiskIsAskedOnceForAllNodesAndANoStopsEach(t *testing.T) {
	for answer, agrees := range map[string]bool{step.No: false, step.Yes: true} {
		rail := &hosttest.Switch{}
		nodes := agentNodes{"n1": roceNode(t, rail), "n2": roceNode(t, rail)}
		for _, node := range nodes {
			node.On("burn", hosttest.Prints(""))
			node.On("reset", hosttest.Prints(""))
		}
		user, _ := guided(t, nodes, map[string]any{"n[1-2]: This has a risk": answer}, risky())
		if len(user.Replies) > 0 || steptest.Ran(nodes["n1"], "burn") != agrees || steptest.Ran(nodes["n2"], "burn") != agrees {
			t.Error(answer, nodes["n1"].Ran, nodes["n2"].Ran)
		}
	}
}

func TestLeavingAReviewChangesNoNode(t *testing.T) {
	rail := &hosttest.Switch{}
	nodes := agentNodes{"n1": roceNode(t, rail), "n2": roceNode(t, rail)}
	user, _ := guided(t, nodes, map[string]any{"This step makes": step.ErrBack, "RDMA here needs the mlx5_ib driver. The next": step.ErrQuit})
	if addressesGiven(nodes["n1"])+addressesGiven(nodes["n2"]) != "" {
		t.Error(user.Seen)
	}
}

func TestClusterApplyGoesByTheCablesAndKeepsAnAbsentNodesAddress(t *testing.T) {
	one, two := &hosttest.Switch{}, &hosttest.Switch{}
	nodes := agentNodes{"a": roceNode(t, one, two), "c": roceNode(t, two, one)}
	fleet := fleetOf(t, catalogWith(t), nodes)
	record := `{"version": 1, "nodes": ["a", "b"], "first_address": "10.0.0.1/24", "addresses": {"b": "10.0.0.2/24"}}`
	if err := fleet.Machine.WriteFile(change.StateDir+memoryFile, []byte(record), 0o644); err != nil {
		t.Fatal(err)
	}
	_, _, err := fleet.Apply(t.Context(), Rollout{FirstAddress: netip.MustParsePrefix("10.0.0.1/24"), Skip: []string{"kernel", "userspace"},
		Answers: step.Answers{"network.rails": {"separate"}}})
	if got, want := addressesGiven(nodes["c"]), "10.0.1.3/24 on eth0, 10.0.0.3/24 on eth1"; err != nil || got != want {
		t.Errorf("c got %s and %v, want %s", got, err, want)
	}
	if memory, _ := Recall(fleet.Machine); fmt.Sprint(memory.Nodes, len(memory.Addresses)) != "[a b c] 3" {
		t.Error(memory)
	}
}

// BenchmarkCablesOf128Nodes has the real agents call out on eight rails, and counts the requests that each node gets.
func BenchmarkCablesOf128Nodes(b *testing.B) {
	nodes, rails := agentNodes{}, make([]*hosttest.Switch, 8)
	for i := range rails {
		rails[i] = &hosttest.Switch{}
	}
	for _, name := range names(128) {
		nodes[name] = roceNode(b, rails...)
	}
	r := fleetOf(b, catalogWith(b), nodes).newRollout(Rollout{Answers: step.Answers{"network.rails": {"separate"}}})
	for b.Loop() {
		described, err := r.describePorts(b.Context(), r.Nodes)
		if err = cmp.Or(err, r.planCables(b.Context(), r.Nodes, described, false)); err != nil || len(r.cables.Addresses) != 128*8 {
			b.Fatal(err, len(r.cables.Addresses))
		}
	}
	b.ReportMetric(float64(r.session(r.Nodes[0]).lastJob)/float64(b.N), "rounds")
}

// BenchmarkFourNodesAgainstOne has an install take a second on each node, and as little of this computer as it would of another.
func BenchmarkFourNodesAgainstOne(b *testing.B) {
	install := step.Step{Name: "install", Title: "Install", Purpose: "x", Explanation: "x", Plan: func(context.Context, *step.Look) (step.Plan, error) {
		return step.Plan{Actions: []step.Action{step.Run("Install", "install")}}, nil
	}}
	took := map[int]time.Duration{}
	for b.Loop() {
		for _, size := range []int{1, 4} {
			nodes, rail := agentNodes{}, &hosttest.Switch{}
			for _, name := range names(size) {
				nodes[name] = roceNode(b, rail)
				nodes[name].On("install", func([]string) (string, error) {
					time.Sleep(time.Second)
					return "", nil
				})
			}
			start := time.Now()
			guided(b, nodes, nil, install)
			took[size] += time.Since(start)
		}
	}
	b.ReportMetric(float64(took[4])/float64(took[1]), "times-one")
}
