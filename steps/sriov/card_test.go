package sriov

import (
	"net"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
)

func TestIdentitiesNeverChange(t *testing.T) {
	c := card{port: hw.Port{InfiniBand: true}, own: "00:02:c9:03:00:00:00:01"}
	if got := c.identities(1)[0]; got != "ce:61:53:f4:05:95:39:5e" {
		t.Errorf("a node's functions would get new GUIDs from this release on: %s", got)
	}
}

func TestIdentitiesAreLocalAndNeverShared(t *testing.T) {
	seeded.Check(t, 30, func(t *rapid.T) {
		first, seen := rapid.SliceOfN(rapid.Byte(), 5, 5).Draw(t, "address"), map[string]bool{}
		// Cards from one box have neighbouring addresses.
		for last := range byte(64) {
			c := card{port: hw.Port{InfiniBand: first[0]%2 == 0}, own: net.HardwareAddr(append(first, last)).String()}
			all := c.identities(16)
			for _, identity := range all {
				if address, err := net.ParseMAC(identity); err != nil || address[0]&3 != 2 || seen[identity] {
					t.Fatal(identity, err)
				}
				seen[identity] = true
			}
			if !slices.Equal(c.identities(4), all[:4]) {
				t.Fatal("another number of functions changes their identities")
			}
		}
	})
}

func TestAFunctionThatIsDownHasItsCauseNamed(t *testing.T) {
	const bound, port = "/c/virtfn0/driver -> mlx5_core;", "/c/virtfn0/infiniband/mlx5_9/ports/1/state: "
	for _, c := range []struct {
		infiniBand    bool
		listing, want string
		state         state
	}{
		{true, bound + port + "4: ACTIVE", "", active},
		{true, bound + port + "1: DOWN", "virt_enabled", down},
		{false, bound + port + "1: DOWN", "", elsewhere},
		{false, bound + port + "1: DOWN;/c/virtfn0/net/v0/x:;/sys/class/net/v0/flags: 0x1003", "link state", down},
		{true, "/c/virtfn0/driver -> vfio-pci", "", elsewhere},
		{true, "/c/virtfn0/x:", "dmesg", down},
	} {
		view := host.FromListing(strings.ReplaceAll(c.listing, ";", "\n"))
		got, _, fix := card{port: hw.Port{State: "ACTIVE", InfiniBand: c.infiniBand}, dir: "/c"}.stateOf(view, "/c/virtfn0")
		if got != c.state || !strings.Contains(fix, c.want) {
			t.Errorf("%s: %d, %s", c.listing, got, fix)
		}
	}
}
