package watch

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/counters"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
	"rdma-setup/steps/step"
)

const port = "/sys/class/infiniband/mlx5_0/ports/1/"

type bench struct {
	*hosttest.Machine
	t       *testing.T
	watcher Watcher
	now     time.Time
}

func watching(t *testing.T) *bench {
	b := &bench{Machine: hosttest.New(t, hosttest.Server(hosttest.NDR, hosttest.NDR)), t: t, now: time.Unix(1e9, 0)}
	b.On("rdma", hosttest.Prints(`[{"ifname": "mlx5_0", "comm": "ib_core"}, {"ifname": "mlx5_0", "pid": 7, "comm": "train"}, {"ifname": "mlx5_0", "pid": 8, "comm": "train"},
		{"ifname": "mlx5_0", "pid": 8, "comm": "train"}, {"ifname": "mlx5_0", "comm": "rpcrdma"}]`))
	b.watcher.Survey = func() *hw.Survey { return hw.NewSurvey(b.View) }
	b.next("counters/port_xmit_data: 0", "counters/port_rcv_data: 0", "counters/symbol_error: 900", "counters/link_downed: 9", "hw_counters/packet_seq_err: 4294967290", "sm_lid: 0x1")
	return b
}

// next changes the first port's files, and takes a sample ten seconds later.
func (b *bench) next(files ...string) (first Port, events string) {
	for _, file := range files {
		b.Add(port + file)
	}
	b.now = b.now.Add(10 * time.Second)
	sample := b.watcher.Next(b.t.Context(), b.now, false)
	for _, event := range sample.Events {
		events += event.Port + " " + event.What + "\n"
	}
	return sample.Ports[0], events
}

func TestRatesUsersAndOldCounts(t *testing.T) {
	first, events := watching(t).next("counters/port_xmit_data: 62500000000")
	must := expect.In(t, fmt.Sprintf("%+v\n%s", first, events))
	expect.Equal(must, *first.SendGbps, 200)
	expect.Equal(must, *first.ReceiveGbps, 0)
	expect.Equal(must, describeProcesses(first.Processes), "train ×2, rpcrdma (kernel)")
	expect.Equal(must, events, "")
	expect.Equal(must, trouble(first), "")
	expect.Equal(must, markOf(first), step.Good)
}

func TestWhatHappensIsLogged(t *testing.T) {
	for change, want := range map[string]string{
		"counters/symbol_error: 903":    "symbol_error +3: Bits were damaged",
		"counters/symbol_error: 65535":  "has filled its counter",
		"counters/symbol_error: 0":      "cleared",
		"hw_counters/packet_seq_err: 4": "packet_seq_err +10:",
		"counters/link_downed: 11":      "lost its link 2 times, too briefly",
		"sm_lid: 0x9":                   "another subnet manager: LID 9 in place of 1",
		"state: 2: INIT":                "waits for a subnet manager",
	} {
		if _, events := watching(t).next(change); !strings.Contains(events, want) {
			t.Errorf("%s: %s", change, events)
		}
	}
}

func TestARailStaysOneWhenItIsDownOrGone(t *testing.T) {
	b := watching(t)
	first, events := b.next("state: 1: DOWN", "phys_state: 2: Polling", "counters/link_downed: 10")
	if markOf(first) != step.Bad || events != "mlx5_0 has lost its link\n" {
		t.Errorf("%+v\n%s", first, events)
	}
	b.Delete("/sys/class/infiniband/mlx5_0")
	if first, events := b.next(); first.State != gone || first.SendGbps != nil || !strings.Contains(events, "vanished") {
		t.Errorf("%+v\n%s", first, events)
	}
	b.Add(hosttest.Server(hosttest.NDR))
	if first, events := b.next("counters/port_xmit_data: 5", "counters/port_rcv_data: 5"); first.SendGbps != nil || !strings.Contains(events, "is up") {
		t.Errorf("%+v\n%s", first, events)
	}
}

func TestACounterThatIsFullOrResetGivesNoRate(t *testing.T) {
	b := watching(t)
	for _, value := range []string{"4294967295", "4294967295", "17"} {
		if first, _ := b.next("counters/port_xmit_data: " + value); first.SendGbps != nil || value != "17" && !strings.Contains(first.Caveat, "full") {
			t.Errorf("at %s: %+v", value, first)
		}
	}
}

func TestGrowthAcrossAWrapIsExact(t *testing.T) {
	seeded.Check(t, 500, func(t *rapid.T) {
		before, by := rapid.Uint64Range(0, math.MaxUint32).Draw(t, "before"), rapid.Uint64Range(0, 1<<29).Draw(t, "by")
		if growth, wasReset := (counters.Spec{}).Growth(before, uint64(uint32(before+by))); growth != by || wasReset {
			t.Fatal(growth, wasReset)
		}
	})
}

func TestAClusterIsShownWorstFirst(t *testing.T) {
	board := Dashboard{Nodes: []string{"n1", "n2", "n3", "n4"}}
	for i, change := range []string{"sm_lid: 0x1", "counters/symbol_error: 999", "state: 1: DOWN"} {
		first, _ := watching(t).next(change)
		board.Add(Sample{Node: board.Nodes[i], Seconds: 1, Ports: []Port{first}})
	}
	board.Lose("n4", "It stopped answering.")
	screen := board.Screen()
	var order []string
	for _, row := range screen.Board.Rows {
		order = append(order, row.Cells[0])
	}
	if fmt.Sprint(order) != "[n4 n3 n2 n1]" || screen.Board.Rows[2].Note != "errors +99" || !strings.HasPrefix(screen.Lead, "2 of 3 rails up · 1 node silent") {
		t.Errorf("%+v", screen)
	}
}
