package cluster

import (
	"fmt"
	"net/netip"
	"testing"

	"rdma-setup/steps/steptest"
)

// previewOfBareInfiniBand is of new servers, which have their card's driver loaded, but neither IPoIB nor what a sweep needs.
func previewOfBareInfiniBand(t *testing.T, skip ...string) (Applied, *steptest.User) {
	fleet, nodes := unmanagedFabric(t, catalogWith(t), "n1", "n2")
	for _, m := range nodes {
		m.Delete("/sys/class/net", "/proc/modules")
	}
	user := &steptest.User{}
	fleet.Front = user
	applied, _, err := fleet.Apply(t.Context(), Rollout{PlanOnly: true, Skip: skip, FirstAddress: netip.MustParsePrefix("192.168.100.1/24")})
	if err != nil {
		t.Fatal(err)
	}
	return applied, user
}

func TestAPreviewOfBareInfiniBandNodesSaysThatAddressesFollow(t *testing.T) {
	applied, user := previewOfBareInfiniBand(t)
	steptest.WantWords(t, "the plans", fmt.Sprint(applied.Plans), "each network gets its addresses|rename-devices", "")
	steptest.WantWords(t, "the screen", fmt.Sprint(user.Seen), "pending, the Network step", "no IP addresses")
}

func TestAPreviewThatLoadsNoIPoIBSaysThatThereWillBeNoAddresses(t *testing.T) {
	_, user := previewOfBareInfiniBand(t, "kernel")
	steptest.WantWords(t, "the screen", fmt.Sprint(user.Seen), "no IP addresses|renamed at once", "each network gets its addresses")
}
