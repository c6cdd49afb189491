package cluster

import (
	"fmt"
	"net/netip"
	"testing"

	"rdma-setup/steps/steptest"
)

// A new server has its card's driver loaded, but neither IPoIB nor what a sweep needs.
func TestAPreviewOfBareInfiniBandNodesSaysThatAddressesFollow(t *testing.T) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t), "n1", "n2")
	for _, m := range nodes {
		m.Delete("/sys/class/net", "/proc/modules")
	}
	applied, _, err := fleet.Apply(t.Context(), Rollout{PlanOnly: true, FirstAddress: netip.MustParsePrefix("192.168.100.1/24")})
	if err != nil {
		t.Fatal(err)
	}
	steptest.WantWords(t, "the preview", fmt.Sprint(applied.Plans), "each network gets its addresses|rename-devices", "")
}
