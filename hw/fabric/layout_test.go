package fabric

import (
	"fmt"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/seeded"
)

func TestNoTwoRailsOfAClusterGetOneAddress(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		layout := rapid.SampledFrom([]Layout{Separate, Shared}).Draw(t, "layout")
		rails, bits := rapid.IntRange(2, 16).Draw(t, "rails"), rapid.IntRange(16, 28).Draw(t, "bits")
		taken := map[netip.Addr]bool{}
		for _, host := range rapid.SliceOfNDistinct(rapid.IntRange(1, 14), 1, 8, rapid.ID).Draw(t, "nodes") {
			first := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 1, 0, byte(host)}), bits)
			addresses, err := layout.Spread(first, rails)
			if err != nil && layout == Shared && bits > 22 {
				continue
			}
			if err != nil || len(addresses) != rails || addresses[0] != first {
				t.Fatal(addresses, err)
			}
			for i, address := range addresses {
				if taken[address.Addr()] || i > 0 && first.Overlaps(address) != (layout == Shared) {
					t.Fatal(addresses)
				}
				taken[address.Addr()] = true
			}
		}
	})
}

func TestAnAddressThatLeavesNoRoomIsRefused(t *testing.T) {
	for first, layout := range map[string]Layout{"10.0.0.200/24": Shared, "10.0.0.1/30": Shared, "192.168.254.5/24": Separate} {
		if addresses, err := layout.Spread(netip.MustParsePrefix(first), 8); err == nil {
			t.Errorf("%s gives %v", first, addresses)
		}
	}
}

func TestExpectations(t *testing.T) {
	for value, want := range map[string]string{
		"8x400": "{8 400} <nil>", "8 X 400G": "{8 400} <nil>", "2×25Gb/s": "{2 25} <nil>", "4": "{4 0} <nil>",
		"0x400": "", "8x": "", "x400": "", "-1": "", "8x400x2": "",
	} {
		if expected, err := ParseExpectation(value); want == "" && err == nil || want != "" && fmt.Sprint(expected, err) != want {
			t.Errorf("%q gives %v, %v", value, expected, err)
		}
	}
}
