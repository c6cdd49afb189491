package topology

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/topology/topologytest"
	"rdma-setup/internal/check"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
)

func parse(t interface{ Fatal(...any) }, output string) *Map {
	m, err := Parse([]byte(output))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func alarms(m, saved *Map) string {
	var all []string
	for _, f := range m.Judge(saved) {
		if f.Severity != check.Info {
			all = append(all, f.Code+": "+f.Observed)
		}
	}
	return strings.Join(all, "\n")
}

func anyTree(t *rapid.T) topologytest.Fabric {
	perLeaf := rapid.IntRange(3, 6).Draw(t, "per leaf")
	return topologytest.FatTree(perLeaf*rapid.IntRange(2, 4).Draw(t, "leaves"), rapid.IntRange(1, 3).Draw(t, "rails"), perLeaf, rapid.IntRange(2, 3).Draw(t, "spines"))
}

func TestBothFormsAndASavedMapAgreeOnASoundFabric(t *testing.T) {
	seeded.Check(t, 50, func(t *rapid.T) {
		fabric := anyTree(t)
		long, short := parse(t, fabric.Long()), parse(t, "$ ibnetdiscover -p\r\n"+strings.ReplaceAll(fabric.Short(), "\n", "\r\n"))
		spelt, _ := json.Marshal(long)
		if len(long.Links) != len(fabric) || long.Size() != short.Size() || !reflect.DeepEqual(parse(t, string(spelt)), long) {
			t.Fatalf("%s, and %s", long.Size(), short.Size())
		}
		if found := alarms(long, short) + alarms(short, long); found != "" || slices.ContainsFunc(long.Judge(short), func(f Finding) bool { return f.Link != nil }) {
			t.Fatal(found)
		}
	})
}

func TestEachFaultOfACableIsNamedByBothEnds(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		fabric := anyTree(t)
		saved, i := parse(t, fabric.Long()), rapid.IntRange(0, len(fabric)-1).Draw(t, "cable")
		was := fabric[i]
		fault := rapid.SampledFrom([]string{"narrow", "slow", "missing", "moved"}).Draw(t, "fault")
		switch fault {
		case "narrow":
			fabric[i].Rate, saved = "1xHDR", nil
		case "slow":
			fabric[i].Rate, saved = "4xEDR", nil
		case "missing":
			fabric = slices.Delete(fabric, i, i+1)
		default:
			fabric[i].PortA = 39
		}
		found := strings.Split(alarms(parse(t, fabric.Short()), saved), "\n")
		found = slices.DeleteFunc(found, func(line string) bool { return fault == "missing" && strings.HasPrefix(line, "fabric.uplinks-uneven") })
		must := expect.In(t, fmt.Sprintf("%+v: %q", was, found))
		expect.Equal(must, len(found), 1)
		must.Hold(strings.HasPrefix(found[0], "fabric.link-"+fault))
		must.Hold(strings.Contains(found[0], fmt.Sprint(was.A, " port ", was.PortA)))
		must.Hold(strings.Contains(found[0], fmt.Sprint(was.B, " port ", was.PortB)))
	})
}

func TestWhatANewcomerCannotSee(t *testing.T) {
	swap := func(f topologytest.Fabric, i, j int) topologytest.Fabric {
		f[i].B, f[j].B = f[j].B, f[i].B
		return f
	}
	onOneSwitch := topologytest.FatTree(8, 2, 4, 2)
	for i := range 16 {
		onOneSwitch[i].A, onOneSwitch[i].PortA = fmt.Sprint("leaf", i/4+1), 20+i
	}
	onOneSwitch[1].A = "leaf2"
	tree := topologytest.FatTree(12, 1, 4, 2)
	for name, c := range map[string]struct {
		fabric topologytest.Fabric
		want   []string
	}{
		"two rails swapped": {swap(topologytest.FatTree(8, 2, 4, 2), 0, 1), []string{"to node1 mlx5_0 port 1 is on the switch of the other nodes' mlx5_1", "node1 mlx5_1"}},
		"a rail astray":     {onOneSwitch, []string{"apart from the node's other rails"}},
		"an uplink short":   {tree[:len(tree)-1], []string{"leaf3 has 0 cables to spine2, where the switches beside it have 1"}},
		"a host on a spine": {append(slices.Clone(tree), topologytest.Cable{A: "spine1", PortA: 30, B: "ufm mlx5_0", PortB: 1, Rate: "4xHDR"}), nil},
		"a split cable":     {append(slices.Clone(tree), topologytest.Cable{A: "leaf1", PortA: 30, B: "store mlx5_0", PortB: 1, Rate: "2xHDR"}), nil},
	} {
		found := alarms(parse(t, c.fabric.Long()), nil)
		if strings.Count(found, "fabric.") != len(c.want) || slices.ContainsFunc(c.want, func(want string) bool { return !strings.Contains(found, want) }) {
			t.Errorf("%s: %s", name, found)
		}
	}
	if advice := parse(t, tree.Long()).Judge(nil); len(advice) != 1 || !strings.Contains(advice[0].Observed, "leaf1, leaf2, leaf3 can send 2 times") {
		t.Errorf("%+v", advice)
	}
}

func TestErrorsCountOnlyWhenTheyGrow(t *testing.T) {
	counted := func(counts string) *Map {
		m := parse(t, topologytest.FatTree(2, 1, 2, 0).Long())
		m.readErrors("GUID " + m.Links[0].A.GUID + " port ALL: " + counts + "\nGUID " + m.Links[0].A.GUID + " port 1: " + counts + "\n## Summary: 3 nodes")
		return m
	}
	saved := counted("[SymbolErrorCounter == 500] [LinkDownedCounter == 4]")
	for counts, want := range map[string]string{
		"[SymbolErrorCounter == 500] [LinkDownedCounter == 5] [PortXmitWait == 9]": "",
		"[SymbolErrorCounter == 509] [LinkDownedCounter == 4]":                     "leaf1 port 1 to node1 mlx5_0 port 1 has counted 9 of SymbolErrorCounter",
		"[SymbolErrorCounter == 7]":                                                "has counted 7 of",
	} {
		if found := alarms(counted(counts), saved); !strings.Contains(found, want) || want == "" && found != "" {
			t.Errorf("%s: %s", counts, found)
		}
	}
	if found := alarms(saved, nil); found != "" {
		t.Error(found)
	}
}

func TestExports(t *testing.T) {
	fabric := topologytest.FatTree(4, 2, 2, 1)
	conf, err := parse(t, strings.ReplaceAll(fabric.Long(), `"spine1"`, `"MF0;core a:MQM8700/U1"`)).Slurm()
	const want = "\nSwitchName=leaf1 Nodes=node1,node2\nSwitchName=leaf2 Nodes=node3,node4\nSwitchName=core-a Switches=leaf1,leaf2\n"
	if err != nil || !strings.HasSuffix(conf, want) {
		t.Error(conf, err)
	}
	fabric[0].Rate = "1xHDR"
	m := parse(t, strings.ReplaceAll(fabric.Long(), `"leaf1"`, `"le"af\"`))
	if dot := m.Graphviz(m.Judge(nil)); !strings.Contains(dot, `label="le\"af\\"`) || strings.Count(dot, `color=red label="narrow"`) != 1 {
		t.Error(dot)
	}
}

func TestWhatIsNoMapIsRefused(t *testing.T) {
	long := topologytest.FatTree(2, 1, 2, 0).Long()
	for input, want := range map[string]string{"": "no switch", "hello": "no switch", "{": "damaged", `{"version": 2}`: "newer", "{}": "no map",
		strings.Split(long, "H-")[0]: "line 3 is cut off"} {
		if _, err := Parse([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", input, err)
		}
	}
}

func TestAnEthernetPortsNeighbourComesFromLLDP(t *testing.T) {
	m := hosttest.New(t, hosttest.Server(hosttest.RoCE, hosttest.RoCE))
	m.On("lldpcli", hosttest.Prints(`{"lldp": [{"interface": [{"name": "eth1", "chassis": [{"id": [{"type": "mac", "value": "02:00:00:00:00:01"}],
		"name": [{"value": "tor1"}]}], "port": [{"id": [{"type": "ifname", "value": "Ethernet1/7"}]}]}]}]}`))
	found, unread, err := Discover(t.Context(), hw.NewSurvey(m.View))
	must := expect.In(t, fmt.Sprintf("%+v, %q, %v", found, unread, err))
	must.NoError(err)
	expect.Equal(must, len(found.Links), 1)
	expect.Equal(must, found.Links[0].String(), "tor1 port Ethernet1/7 to node mlx5_1 port eth1")
	must.Hold(strings.Contains(unread[0], "mlx5_0"))
}

func TestACableBetweenTwoNodesIsOneCableAndNoSwitch(t *testing.T) {
	var parts []*Map
	for _, pair := range [][2]string{{"a", "b.example.org"}, {"b", "a.example.org"}} {
		m := hosttest.New(t, hosttest.Server(hosttest.RoCE))
		m.Add("/proc/sys/kernel/hostname: " + pair[0])
		m.On("lldpcli", hosttest.Prints(`{"lldp": [{"interface": [{"name": "eth0", "chassis": [{"id": [{"value": "02:00:00:00:00:0`+pair[0]+`"}],
			"name": [{"value": "`+pair[1]+`"}], "capability": [{"type": "Bridge", "enabled": false}, {"type": "Station", "enabled": true}]}],
			"port": [{"id": [{"type": "mac", "value": "02:00:00:00:01:01"}], "descr": [{"value": "eth0"}]}]}]}]}`))
		part, _, err := Discover(t.Context(), hw.NewSurvey(m.View))
		if err != nil || len(part.Hubs()) > 0 {
			t.Fatal(part, err)
		}
		parts = append(parts, part)
	}
	joined := &Map{}
	joined.MergeAll(parts)
	if len(joined.Nodes) != 2 || len(joined.Links) != 1 || joined.Links[0].String() != "a mlx5_0 port eth0 to b mlx5_0 port eth0" {
		t.Errorf("%+v", joined)
	}
}

func FuzzParse(f *testing.F) {
	fabric := topologytest.FatTree(4, 2, 2, 2)
	f.Add([]byte(fabric.Long()))
	f.Add([]byte(fabric.Short()))
	f.Add([]byte(`{"version": 1, "nodes": [{"guid": "a", "kind": "switch"}], "links": [{"a": {"guid": "a"}, "b": {"guid": "b"}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			return
		}
		_, _ = m.Slurm()
		m.Graphviz(m.Judge(m))
		if findings := m.changesSince(m); len(findings) > 0 {
			t.Errorf("a map differs from itself: %+v", findings)
		}
	})
}

func BenchmarkOpening2048Nodes(b *testing.B) {
	long := topologytest.FatTree(2048, 1, 32, 32).Long()
	saved, _ := json.Marshal(parse(b, long))
	for name, data := range map[string]string{"saved": string(saved), "ibnetdiscover": long} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				m := parse(b, data)
				m.Judge(m)
			}
		})
	}
}

func TestACableBetweenTwoAdaptersIsOne(t *testing.T) {
	const record = "Ca\t1 \"H-a%d\"\t\t# \"node%[1]d\"\n[1](b%[1]d) \t\"H-a%d\"[1] (b%[2]d) \t\t# lid 1 lmc 0 \"node%[2]d\" lid 2 4xQDR\n"
	m, err := Parse([]byte(fmt.Sprintf(record, 1, 2) + fmt.Sprintf(record, 2, 1)))
	if err != nil || len(m.Links) != 1 {
		t.Errorf("got %+v, %v, want one cable", m, err)
	}
}
