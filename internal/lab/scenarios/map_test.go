//go:build lab

package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/topology"
	"rdma-setup/internal/check"
)

// twoLevels is three leaves of three nodes under two spines. The cable of node5 has one lane.
func twoLevels() (net string) {
	ports := map[string]string{}
	cable := func(a string, portA int, b string, portB int, width string) {
		ports[a] += fmt.Sprintf("[%d] %q[%d]%s\n", portA, b, portB, width)
		ports[b] += fmt.Sprintf("[%d] %q[%d]%s\n", portB, a, portA, width)
	}
	for n := range 9 {
		leaf := fmt.Sprint("leaf", n/3+1)
		cable(leaf, n%3+1, fmt.Sprint("node", n+1), 1, map[bool]string{true: " w=1"}[n == 4])
		if n%3 > 0 {
			cable(leaf, 10+n%3, fmt.Sprint("spine", n%3), n/3+1, "")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		net += fmt.Sprintf("%s %q\n%s\n", map[bool]string{true: "Hca 1", false: "Switch 12"}[name[0] == 'n'], name, ports[name])
	}
	return net
}

func TestSimulatedFabricMap(t *testing.T) {
	fabric := simulate(t, twoLevels())
	node := fabric.node("node1")
	node.On("ibnetdiscover", func(args []string) (string, error) { return fabric.run("node1", args...), nil })
	node.On("ibqueryerrors", func(args []string) (string, error) { return fabric.run("node1", args...), nil })
	look := func(saved *topology.Map, orders ...string) (*topology.Map, string) {
		for _, order := range orders {
			fabric.order(order)
		}
		time.Sleep(time.Second)
		fabric.run("node1", "opensm", "--once", "--log_file", fabric.dir+"/log")
		m, unread, err := topology.Discover(t.Context(), hw.NewSurvey(node.View))
		if err != nil || len(unread) > 0 {
			t.Fatal(err, unread)
		}
		var alarms []string
		for _, f := range m.Judge(saved) {
			if f.Severity != check.Info {
				alarms = append(alarms, f.Observed)
			}
		}
		t.Log(orders, "\n", strings.Join(alarms, "\n"))
		return m, strings.Join(alarms, "\n")
	}
	const narrow = "The cable from leaf2 port 2 to node5 port 1 has lost lanes: it runs at 1x SDR."
	saved, alarms := look(nil, `PerformanceSet "leaf1"[11] PortCounters.SymbolErrorCounter=500`)
	if saved.Size() != "5 switches, 9 adapters and 15 cables" || alarms != narrow {
		t.Errorf("at first: %s", saved.Size())
	}
	if _, alarms := look(saved); alarms != narrow {
		t.Error("an old count has raised an alarm")
	}
	_, alarms = look(saved, `PerformanceSet "leaf1"[11] PortCounters.SymbolErrorCounter=509`, `Unlink "leaf3"[12]`,
		`Unlink "node2"[1]`, `Link "node2"[1] "leaf2"[7]`)
	for _, want := range []string{narrow,
		"The cable from leaf1 port 11 to spine1 port 1 has counted 9 of SymbolErrorCounter at leaf1 since the map was saved.",
		"The cable from leaf3 port 12 to spine2 port 3 is in the saved map, and has no link now.",
		"leaf3 has 0 cables to spine2",
		"The cable of node2 port 1 has moved from leaf1 port 2 to leaf2 port 7."} {
		if !strings.Contains(alarms, want) {
			t.Errorf("want %s", want)
		}
	}
}
