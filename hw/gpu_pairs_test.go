package hw

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
)

// placed lists a server whose cards and GPUs are each at a place such as "0 a/b": a processor, and the switches on the way down.
func placed(cards, gpus []string) *Survey {
	dir := func(place, address string) (string, string) {
		processor, switches, _ := strings.Cut(place, " ")
		path := "/sys/devices/pci0"
		for name := range strings.FieldsFuncSeq(switches, func(r rune) bool { return r == '/' }) {
			path += fmt.Sprintf("/00%s%s:00:01.0/00%[1]s%[2]s:00:02.0", processor, name)
		}
		if switches != "" {
			path += "/1" + address[1:]
		}
		return path + "/" + address, processor
	}
	var all []hosttest.Card
	for _, place := range cards {
		all = append(all, hosttest.NDR.With("PCI/numa_node: "+strings.Fields(place)[0]))
	}
	listing := hosttest.Server(all...)
	for n, place := range cards {
		address := fmt.Sprintf("0000:%02x:00.0", n+1)
		path, _ := dir(place, address)
		listing = strings.ReplaceAll(listing, "/sys/devices/pci0/"+address, path)
	}
	for n, place := range gpus {
		address := fmt.Sprintf("0000:%02x:00.0", n+0x80)
		path, processor := dir(place, address)
		listing += fmt.Sprintf("%s/%s -> %s\n%[3]s/vendor: 0x10de\n%[3]s/class: 0x030200\n%[3]s/numa_node: %s\n", host.PCIDevices, address, path, processor)
	}
	return NewSurvey(host.FromListing(listing))
}

func TestEachGPUGetsItsNearestRail(t *testing.T) {
	for want, c := range map[string][2][]string{
		"mlx5_1 0 mlx5_0 0":                   {{"0 a", "0 b"}, {"0 b", "0 a"}},
		"mlx5_0 0 mlx5_1 0 mlx5_0 0 mlx5_1 0": {{"0 a", "0 a"}, {"0 a", "0 a", "0 a", "0 a"}},
		"mlx5_1 2 mlx5_0 0":                   {{"0 a", "0 b"}, {"0 c", "0 a"}},
		"mlx5_0 1":                            {{"0 a/b", "0 d"}, {"0 a/c"}},
		"mlx5_1 2 mlx5_0 2":                   {{"0", "1"}, {"1", "0"}},
		"mlx5_0 3":                            {{"0 a"}, {"1 a"}},
		"mlx5_0 4 mlx5_1 4":                   {{"-1", "-1"}, {"-1", "-1"}},
	} {
		var got []string
		for _, pair := range placed(c[0], c[1]).GPUPairs() {
			got = append(got, fmt.Sprint(pair.Port.Device, " ", pair.Distance))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%v: got %v, want %s", c, got, want)
		}
	}
}

func TestNoRailIsNearerThanTheOneThatAGPUGets(t *testing.T) {
	places := rapid.SliceOfN(rapid.SampledFrom([]string{"0", "1", "0 a", "0 b", "1 a", "0 a/b", "0 a/c"}), 1, 8)
	seeded.Check(t, 60, func(t *rapid.T) {
		cards, gpus := places.Draw(t, "cards"), places.Draw(t, "gpus")
		pairs := placed(cards, gpus).GPUPairs()
		for i, gpu := range gpus {
			for _, card := range cards {
				if alone := placed([]string{card}, []string{gpu}).GPUPairs()[0]; alone.Distance < pairs[i].Distance {
					t.Fatalf("GPU %d has %v, and the card at %s is nearer", i, pairs[i], card)
				}
			}
		}
	})
}

func TestAnOldServersDisplayIsNoGPU(t *testing.T) {
	if isGPU(host.PCIFunction{Vendor: AMD, Device: "515e", Class: "0300", Driver: "radeon"}) ||
		!isGPU(host.PCIFunction{Vendor: AMD, Class: "1200"}) {
		t.Error("the ES1000 only draws the console, and an Instinct is a GPU with or without its driver")
	}
}

func TestFirmwareIsListedOnceForEachCard(t *testing.T) {
	listing := hosttest.Server(hosttest.NDR.With("DEV/fw_ver: 28.39.1002;DEV/board_id: MT_01"), hosttest.NDR.With("DEV/fw_ver: 28.40.1000"),
		hosttest.NDR.With("DEV/fw_ver: 28.40.1000"))
	listing = strings.ReplaceAll(listing, "0000:03:00.0", "0000:02:00.1") + `$ devlink -j dev info: {"info": {"pci/0000:01:00.0": {"versions": ` +
		`{"fixed": {"fw.psid": "MT_01"}, "running": {"fw.version": "28.39.1002", "fw": "28.39.1002"}, "stored": {"fw.version": "28.43.1014"}}}}}`
	cards := NewSurvey(host.FromListing(listing)).Firmware(t.Context())
	const want = "[{0000:01:00.0 ConnectX-7 [mlx5_0] MT_01 28.39.1002 28.43.1014} {0000:02:00.0 ConnectX-7 [mlx5_1 mlx5_2]  28.40.1000 }]"
	if fmt.Sprint(cards) != want || !cards[0].Waiting() || cards[1].Waiting() {
		t.Error(cards)
	}
}
