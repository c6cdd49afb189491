package burnin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/hw/fabric/counters"
	"rdma-setup/hw/fabric/signal"
	"rdma-setup/hw/fabric/topology"
	"rdma-setup/hw/fabric/topology/topologytest"
	"rdma-setup/internal/seeded"
)

const seconds = 60

// idle is a sound fabric of two levels, with its counters read twice and no load yet.
func idle(t interface{ Fatal(...any) }, nodes, rails, perLeaf int) Run {
	run := Run{Before: map[string]Node{}, After: map[string]Node{}, Seconds: seconds}
	sweep := []byte(topologytest.FatTree(nodes, rails, perLeaf, perLeaf).Long())
	for _, at := range []**topology.Map{&run.MapBefore, &run.MapAfter} {
		m, err := topology.Parse(sweep)
		if err != nil {
			t.Fatal(err)
		}
		for i := range m.Links {
			carried := map[bool]int64{true: 1e12}[at == &run.MapAfter]
			m.Links[i].A.Bytes, m.Links[i].B.Bytes = &carried, &carried
		}
		m.Counted, *at = true, m
	}
	for _, link := range run.MapBefore.Links {
		if name, device := run.MapBefore.Node(link.B.GUID).Host(); link.B.PortGUID != "" {
			for _, read := range []map[string]Node{run.Before, run.After} {
				counts := []Count{{"symbol_error", "symbol_error", counters.Errors, 3, 65535, false}, {"link_downed", "link_downed", counters.Flaps, 1, 255, false}}
				read[name] = Node{Ports: append(read[name].Ports, Port{Name: device, GUID: link.B.PortGUID, Active: true, Counts: counts})}
			}
		}
	}
	for i := range nodes {
		run.Nodes = append(run.Nodes, fmt.Sprint("node", i+1))
	}
	return run
}

// load runs a round and its retests as the fleet does. A stream runs at the rate of its slower end.
func (run *Run) load(slow map[Rail]float32) {
	add := func(pairs []Pair, isRetest bool) {
		for _, pair := range pairs {
			for _, port := range run.Before[pair[0]].Ports {
				s := &Stream{From: Rail{pair[0], port.Name}, To: Rail{pair[1], port.Name}, Ceiling: 200, Retest: isRetest}
				s.Readings = slices.Repeat([]float32{190 - max(slow[s.From], slow[s.To])}, seconds)
				run.Streams = append(run.Streams, s)
			}
		}
	}
	leafOf := run.LeafOf()
	ordered, largest := Order(run.Nodes, leafOf)
	add(Pairs(ordered, Shifts(len(ordered), largest, 0)[0]), false)
	add(Retests(ordered, Suspects(run.Streams), leafOf), true)
}

func told(result Result) string {
	lines := []string{result.Headline()}
	for _, item := range result.Items() {
		lines = append(lines, item.Name+": "+strings.Join(item.Reasons, " ")+" "+item.Fix)
	}
	return strings.Join(lines, "\n")
}

func TestEveryNodeSendsAndReceivesOnceAndLeavesItsLeaf(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		leaves := rapid.SliceOfN(rapid.StringMatching(`[a-e]`), 2, 40).Draw(t, "leaves")
		var nodes []string
		for i, leaf := range leaves {
			nodes = append(nodes, fmt.Sprint(leaf, i))
		}
		ordered, largest := Order(nodes, func(node string) string { return node[:1] })
		var receivers []string
		for _, pair := range Pairs(ordered, Shifts(len(nodes), largest, rapid.IntRange(0, 700).Draw(t, "round"))[0]) {
			if pair[0] == pair[1] || 2*largest <= len(nodes) && pair[0][0] == pair[1][0] {
				t.Fatal(pair)
			}
			receivers = append(receivers, pair[1])
		}
		if !slices.Equal(slices.Sorted(slices.Values(receivers)), slices.Sorted(slices.Values(nodes))) {
			t.Fatal(receivers)
		}
	})
}

func TestASlowRailIsBlamedAndItsPartnersAreNot(t *testing.T) {
	seeded.Check(t, 100, func(t *rapid.T) {
		nodes, rails := 4*rapid.IntRange(2, 4).Draw(t, "leaves"), rapid.IntRange(1, 3).Draw(t, "rails")
		run := idle(t, nodes, rails, 4)
		bad := Rail{rapid.SampledFrom(run.Nodes).Draw(t, "node"), fmt.Sprint("mlx5_", rapid.IntRange(0, rails-1).Draw(t, "rail"))}
		run.load(map[Rail]float32{bad: 100})
		result := run.Judge()
		if items := result.Items(); result.Verdict != Fail || len(items) != 1 || items[0].Name != bad.String() {
			t.Fatal(told(result))
		}
	})
}

func TestOfThreeNodesTheTwoThatMayBeGoodAreRetested(t *testing.T) {
	run := idle(t, 3, 1, 3)
	run.load(map[Rail]float32{{"node2", "mlx5_0"}: 100})
	if items := run.Judge().Items(); len(items) != 1 || items[0].Name != "node2 mlx5_0" {
		t.Error(items)
	}
}

func TestVerdicts(t *testing.T) {
	port := func(run *Run) *Port { return &run.After["node1"].Ports[0] }
	uplink := func(m *topology.Map) *topology.End {
		return &m.Links[slices.IndexFunc(m.Links, func(l topology.Link) bool { return l.B.Name == "spine1" })].B
	}
	for _, c := range []struct {
		verdict Verdict
		words   string
		change  func(*Run)
	}{
		{Pass, "8 nodes with 8 rails and 16 cables carried 60 seconds", func(*Run) {}},
		{Pass, "no fault", func(run *Run) { port(run).Counts[0].Value += 2 }}, // fewer than the bits allow
		{Pass, "no fault", func(run *Run) { port(run).Cable = &signal.Reading{RawBER: new(1e-7), BER: new(1e-30)} }},
		{Fail, "to node1 mlx5_0 port 1: node1 mlx5_0: It counted 500 of symbol_error", func(run *Run) { port(run).Counts[0].Value += 500 }},
		{Pass, "no fault", func(run *Run) { port(run).Counts[0].Value, port(run).Received = 23, 3e12 }}, // by the meter, the bits allow 24
		{Fail, "link went down 2 times", func(run *Run) { port(run).Counts[1].Value += 2 }},
		{Fail, "MT123", func(run *Run) { port(run).Cable = &signal.Reading{BER: new(1e-8), Part: "MCP1650", Serial: "MT123"} }},
		{Fail, "spine1: It counted 90 of SymbolErrorCounter", func(run *Run) { uplink(run.MapAfter).Errors = map[string]int64{"SymbolErrorCounter": 90} }},
		{Fail, "node1: ssh has died", func(run *Run) { run.Lost = map[string]string{"node1": "ssh has died"} }},
		{Fail, "fell from 190 Gb/s to 160 Gb/s", func(run *Run) {
			for _, s := range run.Streams {
				if s.From.Node == "node1" || s.To.Node == "node1" {
					copy(s.Readings[seconds/2:], slices.Repeat([]float32{160}, seconds))
				}
			}
		}},
		{Unproved, "It carried no load", func(run *Run) { uplink(run.MapAfter).Bytes = new(int64(900)) }},
		{Unproved, "symbol_error is full", func(run *Run) {
			port(run).Counts[0].Value, run.Before["node1"].Ports[0].Counts[0].Value = 65535, 65535
		}},
		{Unproved, "no error counter", func(run *Run) { port(run).Counts = nil }},
		{Unproved, "stopped after", func(run *Run) { run.Stopped = true }},
		{Unproved, "not loaded both ways", func(run *Run) { run.Streams = nil }},
	} {
		run := idle(t, 8, 1, 4)
		run.load(nil)
		c.change(&run)
		result := run.Judge()
		if _, err := json.Marshal(result); err != nil || result.Verdict != c.verdict || !strings.Contains(told(result), c.words) {
			t.Errorf("want %s with %q, got %s (%v)", c.verdict, c.words, told(result), err)
		}
	}
}

func TestUplinksThatCarryLittleAreNamedAndTheRailsAreCleared(t *testing.T) {
	run := idle(t, 8, 1, 4)
	run.load(nil)
	ordered, _ := Order(run.Nodes, run.LeafOf())
	for _, s := range run.Streams {
		s.Readings = slices.Repeat([]float32{40}, seconds)
	}
	for _, pair := range Retests(ordered, Suspects(run.Streams), run.LeafOf()) {
		run.Streams = append(run.Streams, &Stream{From: Rail{pair[0], "mlx5_0"}, To: Rail{pair[1], "mlx5_0"}, Ceiling: 200,
			Readings: []float32{190}, Retest: true})
	}
	if result := run.Judge(); len(result.Items()) != 2 || !strings.Contains(told(result), "leaf1: They carried 160 Gb/s, and should carry 800 Gb/s") {
		t.Error(told(result))
	}
}

// BenchmarkPlanningAndJudging has eight rails on each node.
func BenchmarkPlanningAndJudging(b *testing.B) {
	for _, nodes := range []int{500, 2000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			fabric := idle(b, nodes, 8, 20)
			for b.Loop() {
				run := fabric
				run.load(map[Rail]float32{{"node7", "mlx5_3"}: 100})
				if result := run.Judge(); len(result.Items()) != 1 {
					b.Fatal(result.Headline())
				}
			}
		})
	}
}

// The figures are those of Soft-RoCE in the lab, where losing one packet in twenty still leaves a third of the bandwidth.
func TestARailThatLosesPacketsIsBlamedAndItsReceiverIsNot(t *testing.T) {
	run := idle(t, 3, 1, 3)
	round := func(pairs []Pair, isRetest bool) {
		var streams []*Stream
		before, after := map[string]Node{}, map[string]Node{}
		read := func(resent, missed uint64) Node {
			return Node{Ports: []Port{{Name: "mlx5_0", Counts: []Count{{Key: "resent", Kind: counters.Retransmits, Value: resent},
				{Key: "missed", Kind: counters.Retransmits, Value: missed, Inbound: true}}}}}
		}
		for _, pair := range pairs {
			rate, resent, missed := float32(0.013), uint64(16), uint64(0)
			if pair[0] == "node2" {
				rate, resent = 0.0045, 704
			} else if slices.Contains(pairs, Pair{"node2", pair[0]}) {
				missed = 664
			}
			before[pair[0]], after[pair[0]] = read(9000, 9000), read(9000+resent, 9000+missed)
			streams = append(streams, &Stream{From: Rail{pair[0], "mlx5_0"}, To: Rail{pair[1], "mlx5_0"},
				Readings: slices.Repeat([]float32{rate}, 10), Retest: isRetest})
		}
		CountResent(streams, before, after)
		run.Streams = append(run.Streams, streams...)
	}
	round(Pairs(run.Nodes, 2), false)
	round(Retests(run.Nodes, Suspects(run.Streams), run.LeafOf()), true)
	result := run.Judge()
	if len(result.Items()) != 1 || !strings.Contains(told(result), "node2 mlx5_0: Packets to node1 mlx5_0 were lost 704 times in a measured 5.4 MiB, though") {
		t.Error(told(result))
	}
}
