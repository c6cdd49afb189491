package jobsettings_test

import (
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric/jobsettings"
)

func TestAnIdleRailGetsItsLikelyCause(t *testing.T) {
	const much = 1 << 30
	rail := func(name string, rdma, tcp int64) hw.Usage {
		return hw.Usage{Rail: name, Interface: "if" + name, Unit: hw.Bytes, RDMA: &rdma, TCP: tcp, Active: true, HasAddress: true}
	}
	down, overIPoIB := rail("b", 0, 0), rail("b", much+much/20, much)
	down.Active, overIPoIB.InfiniBand = false, true
	for want, node := range map[string]jobsettings.NodeUsage{
		"not ACTIVE":                 {Rails: []hw.Usage{rail("a", much, 0), down}},
		"eth0 carried TCP":           {Rails: []hw.Usage{{Interface: "eth0", TCP: much}, rail("b", 900, 0)}},
		"ifb carried TCP":            {Rails: hw.UsageSince([]hw.Usage{rail("a", 0, 0), rail("b", 0, 0)}, []hw.Usage{rail("a", 0, 0), overIPoIB})},
		"may not have run there":     {Rails: []hw.Usage{rail("a", 0, 0), rail("b", 0, 0)}},
		"UCX_NET_DEVICES=a:1 leaves": {Rails: []hw.Usage{rail("a", much, 0), rail("b", 0, 0)}, Settings: map[string]string{"UCX_NET_DEVICES": "a:1"}},
		"no setting on file":         {Rails: []hw.Usage{rail("a", much, 0), rail("b", 0, 0)}, Settings: map[string]string{"NCCL_IB_HCA": "=a:1,b:1"}},
	} {
		if got := node.WhyIdle(node.Rails[1]); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if busy := rail("a", much, 0); (jobsettings.NodeUsage{Rails: []hw.Usage{busy}}).WhyIdle(busy) != "" {
		t.Error("a busy rail is called idle")
	}
}
