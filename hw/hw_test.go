package hw

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/seeded"
)

func TestTheCatalogueIsWhole(t *testing.T) {
	for _, e := range catalogue().Entries {
		must := expect.In(t, fmt.Sprintf("%s is incomplete, or hidden by another family", e.Name))
		must.NotHold(e.RDMAModule == "")
		must.NotHold(e.Since == "")
		must.NotHold(len(e.Options) == 0)
		must.NotHold(len(e.Transports) == 0)
		expect.Equal(must, FamilyNamed(e.Name), &e.Family)
		for id := range e.Devices {
			if entryFor(id[:4], id[5:]) != e || catalogue().Vendors[id[:4]].Name == "" || matchesAny(e.Lookalikes, id) {
				t.Errorf("%s of %s is claimed twice, or has no vendor", id, e.Name)
			}
		}
	}
}

// forms are the ways in which lspci prints one function: address, vendor, device, vendor ID, device ID.
var forms = []string{
	"%[1]s Ethernet controller: %[2]s %[3]s (rev 01)",
	"%[1]s 0200: %[4]s:%[5]s (rev 01)",
	"%[1]s Ethernet controller [0200]: %[2]s %[3]s [%[4]s:%[5]s]\n\tSubsystem: Mellanox Technologies Device [15b3:1017]\n\tKernel " +
		"driver in use: x",
	"%[1]s Ethernet controller: Device %[4]s:%[5]s",
	"%[1]s Class 0200: Unknown device %[4]s:%[5]s (prog-if 00)",
	"%[1]s Ethernet controller: %[2]s Device %[5]s",
	`%[1]s "Ethernet controller" "%[2]s" "%[3]s" -r01 "Dell" "Device 0001"`,
	`%[1]s "0200" "%[4]s" "%[5]s" -r01 "1028" "0001"`,
	`%[1]s "Ethernet controller [0200]" "%[2]s [%[4]s]" "%[3]s [%[5]s]" "" ""`,
	"Slot:\t%[1]s\nClass:\tEthernet controller\nVendor:\t%[2]s\nDevice:\t%[3]s\nSVendor:\tDell\nSDevice:\tDevice 0001\n",
	"Device:\t%[1]s\nClass:\t0200\nVendor:\t%[4]s\nDevice:\t%[5]s\n",
}

func TestEveryListedCardIsFoundInEveryFormOfPaste(t *testing.T) {
	var ids []string
	for _, e := range catalogue().Entries {
		ids = append(ids, slices.Sorted(maps.Keys(e.Devices))...)
	}
	seeded.Check(t, 2000, func(t *rapid.T) {
		vendor, device, _ := strings.Cut(rapid.SampledFrom(ids).Draw(t, "card"), ":")
		e := entryFor(vendor, device)
		address := rapid.SampledFrom([]string{"3b:00.4", "0000:3b:00.4", "10000:01:00.4"}).Draw(t, "address")
		paste := fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), address, catalogue().Vendors[vendor].Name,
			e.Devices[vendor+":"+device], vendor, device)
		paste = rapid.SampledFrom([]string{"", "\ufeff", "[root@n1 ~]# lspci | grep -i eth\n", "# lspci\n\n",
			"00:01.0 Host bridge: Intel Corporation 440FX\n"}).Draw(t, "before") + paste + "\n"
		paste = rapid.SampledFrom([]func(string) string{
			strings.Clone, strings.ToLower, strings.ToUpper,
			strings.NewReplacer("\n", "\r\n").Replace, strings.NewReplacer("Ethernet", "\x1b[01;31m\x1b[KEthernet\x1b[m\x1b[K").Replace,
		}).Draw(t, "mangling")(paste)
		got, err := ParseLspci([]byte(paste))
		must := expect.In(t, fmt.Sprintf("%+v, %v, from\n%s", got, err, paste))
		must.NoError(err)
		expect.Equal(must, len(got), 1)
		expect.Equal(must, got[0].Family.RDMAModule, e.RDMAModule)
		expect.Equal(must, got[0].Address, address)
		must.NotHold(got[0].Name == "")
	})
}

func TestAWrappedLineIsReadWhole(t *testing.T) {
	var ids []string
	for _, e := range catalogue().Entries {
		ids = append(ids, slices.Sorted(maps.Keys(e.Devices))...)
	}
	seeded.Check(t, 1000, func(t *rapid.T) {
		vendor, device, _ := strings.Cut(rapid.SampledFrom(ids).Draw(t, "card"), ":")
		e := entryFor(vendor, device)
		line := "3b:00.4 Ethernet controller: " + catalogue().Vendors[vendor].Name + " " + e.Devices[vendor+":"+device] +
			rapid.SampledFrom([]string{"", " (rev 02)", " [" + vendor + ":" + device + "] (rev 02)"}).Draw(t, "end")
		at := rapid.IntRange(12, len(line)-1).Draw(t, "break")
		quote := rapid.SampledFrom([]string{"", "> ", "> > "}).Draw(t, "quote")
		paste := quote + line[:at] + "\n" + quote + line[at:] + "\n" + quote + "04:00.0 Host bridge: Intel Corporation 440FX\n"
		if got, err := ParseLspci([]byte(paste)); err != nil || len(got) != 1 || got[0].Family.RDMAModule != e.RDMAModule {
			t.Fatalf("%+v, %v, from\n%s", got, err, paste)
		}
	})
}

func TestPastesOfOtherShapes(t *testing.T) {
	const card, other = "Mellanox Technologies MT28908 Family [ConnectX-6]", "01:00.0 Ethernet controller: Intel Corporation I350 Gigabit Network Connection"
	for paste, want := range map[string]string{
		other + "\n`3b:00.0 Infiniband controller: " + card + "`":         "3b:00.0",
		"lspci says " + other + " 3b:00.0 Infiniband controller: " + card: "3b:00.0",
		other + "\nIs that an Ethernet Controller E810 or not?":           "",
		other + "\n\n" + card: "names an adapter",
		"\n\n":                "empty",
		"-+-[0000:80]-+-01.0-[81]----00.0  " + card + "\n |           \\-02.0  " + card:        "0000:81:00.0 0000:80:02.0",
		" +-03.0-[04-06]--+-00.0  " + card + "\n | \\-00.1  " + card + "\n | \\-01.0  " + card: "04:00.0 04:00.1 ??:01.0",
		"3b:00.0 Infiniband controller: " + card + "\n LnkCap: Port #0, Speed 16GT/s, Width x16\n LnkSta: Speed 8GT/s (downgraded), Width x16 (ok)\n" +
			" LnkSta: Speed 2.5GT/s, Width x1": "3b:00.0 8 GT/s x16, though the card can do 16 GT/s x16",
	} {
		adapters, err := ParseLspci([]byte(paste))
		var got []string
		for _, adapter := range adapters {
			got = append(got, adapter.Address)
			if adapter.Link.Known() {
				got = append(got, adapter.Link.String())
			}
		}
		if err == nil && strings.Join(got, " ") != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q, %v, from\n%s", got, err, paste)
		}
	}
}

func TestOldSpellingsAndLookalikes(t *testing.T) {
	for line, want := range map[string]string{
		"04:00.0 InfiniBand: Mellanox Technologies MT25418 [ConnectX VPI PCIe 2.0 2.5GT/s - IB DDR / 10GigE]":   "mlx4_ib 634a",
		"04:00.0 InfiniBand: Mellanox Technologies Unknown device 6732":                                         "mlx4_ib 6732",
		"node7: 04:00.0 Ethernet controller: Mellanox Technologies MT28841":                                     "mlx5_ib ",
		"00:1c.0/04:00.0 Network controller: Mellanox Technologies MT27500 Family [ConnectX-3]":                 "mlx4_ib 1003",
		"04:00.0 InfiniBand: PathScale, Inc InfiniPath PE-800":                                                  "ib_qib ",
		"04:00.4 Ethernet controller: Chelsio Communications Inc T580-LP-CR Unified Wire Ethernet Controller":   "iw_cxgb4 ",
		"04:00.1 Ethernet controller: Chelsio Communications Inc T580-LP-CR Unified Wire Ethernet Controller":   "",
		"04:00.4 Ethernet controller: Chelsio Communications Inc T580-CR Unified Wire Ethernet Controller [VF]": "",
		"04:00.0 Memory controller: Mellanox Technologies MT25408 [ConnectX IB Flash Recovery]":                 "",
		"04:00.0 Ethernet controller: Mellanox Technologies MT53100 [Spectrum-2]":                               "",
		"04:00.0 Ethernet controller: Intel Corporation Ethernet Controller XXV710 for 25GbE SFP28":             "",
		"04:00.0 Ethernet controller: Broadcom Limited BCM57402 NetXtreme-E 10Gb Ethernet Controller":           "",
		"04:00.0 Ethernet controller: QLogic Corp. FastLinQ QL41000 Series 10/25/40/50GbE Controller (iSCSI)":   "",
		"04:00.0 3D controller: NVIDIA Corporation Device 1017":                                                 "",
	} {
		adapters, err := ParseLspci([]byte(line))
		got := ""
		if len(adapters) > 0 {
			got = adapters[0].Family.RDMAModule + " " + adapters[0].Device
		}
		if err != nil || got != want {
			t.Errorf("%s: %q, %v", line, got, err)
		}
	}
	if _, err := ParseLspci([]byte("bash: lspci: command not found")); err == nil {
		t.Error("something that is no listing was read as a machine without adapters")
	}
}

func machineWith(kernel, id, more string) *host.View {
	const dir = "\n/sys/bus/pci/devices/0000:04:00.0/"
	return host.FromListing("/proc/sys/kernel/osrelease: " + kernel + dir + "vendor: 0x" + id[:4] + dir + "device: 0x" + id[5:] + dir +
		"class: 0x020000" +
		dir + "modalias: pci:v0000" + strings.ToUpper(id[:4]) + "d0000" + strings.ToUpper(id[5:]) + "sv00000000sd00000000bc02sc00i00\n" +
		strings.ReplaceAll(more, "MODULES", "/lib/modules/"+kernel+"/modules"))
}

func TestTheCatalogueIsCheckedAgainstTheKernel(t *testing.T) {
	for _, c := range []struct{ kernel, id, more, module, standing string }{
		{"7.0.0", "15b3:1029", "MODULES.alias: alias pci:v000015B3d00001029sv*sd*bc*sc*i* mlx5_core", "mlx5_ib", "newer than"},
		{"7.0.0", "8086:1572", "MODULES.alias: alias pci:v00008086d00001572sv*sd*bc*sc*i* i40e", "", ""},
		{"7.0.0", "14e4:16d0", "MODULES.alias: alias pci:v000014E4d000016D0sv*sd*bc*sc*i* bnxt_en", "", ""},
		{"6.17.1", "1077:7322", "MODULES.alias:", "ib_qib", "dropped ib_qib after 6.16"},
		{"5.14.0", "15b3:673c", "MODULES.alias: alias pci:v000015B3d00001003sv*sd*bc*sc*i* mlx4_core", "mlx4_ib", "this generation"},
		{"5.10.0", "1ded:107f", "MODULES.alias:", "erdma", "came with Linux 6.0"},
		{"6.1.0", "15b3:1017", "MODULES.alias:\nMODULES.builtin: kernel/x/mlx5_core.ko", "mlx5_ib", ""},
		{"5.4.0", "8086:37d2", "", "i40iw", ""},
		{"4.18.0", "8086:37d2", "MODULES.dep: kernel/x/irdma.ko.xz:", "irdma", ""},
	} {
		module, standing := "", ""
		if adapters := NewSurvey(machineWith(c.kernel, c.id, c.more)).Adapters; len(adapters) > 0 {
			module, standing = adapters[0].Family.RDMAModule, adapters[0].Standing(c.kernel)
		}
		if module != c.module || !strings.Contains(standing, c.standing) || (standing == "") != (c.standing == "") {
			t.Errorf("%s on %s: %s, %q", c.id, c.kernel, module, standing)
		}
	}
}

func TestASoftIWARPDeviceIsFoundOnItsInterface(t *testing.T) {
	devices := Devices(host.FromListing(`
		/sys/module/siw/refcnt: 0
		/sys/class/net/eth1/address: 52:54:00:00:02:01
		/sys/class/infiniband/siw0/node_type: 4: RNIC
		/sys/class/infiniband/siw0/ports/1/gids/0: 5254:0000:0201:0000:0000:0000:0000:0000`))
	if devices[0].Parent != "eth1" || devices[0].SoftwareFamily() != FamilyNamed("siw") {
		t.Errorf("%+v", devices)
	}
}

func TestGIDsAreFoundBeyondEmptySlots(t *testing.T) {
	var listing strings.Builder
	for slot := range 300 {
		gid := map[int]string{0: "fe80::1", 200: "::ffff:192.0.2.1", 250: "::ffff:192.0.2.2", 299: "2001:db8::1"}[slot]
		fmt.Fprintf(&listing, "/sys/class/infiniband/rxe0/ports/1/gids/%d: %s\n", slot, cmp.Or(gid, "::"))
	}
	if gids := Devices(host.FromListing(listing.String()))[0].Ports[0].GIDs; len(gids) != 4 {
		t.Error(gids)
	}
}

func FuzzParseLspci(f *testing.F) {
	f.Add([]byte("04:00.0 InfiniBand [0c06]: Mellanox Technologies MT26428 [ConnectX VPI] [15b3:673c] (rev b0)\n\tKernel driver in " +
		"use: mlx4_core"))
	f.Add([]byte(`0000:04:00.4 "0200" "1425" "5401" -r01 "" ""` + "\n04:00.0 0207: 15b3:1017"))
	f.Fuzz(func(t *testing.T, data []byte) {
		adapters, _ := ParseLspci(data)
		for _, adapter := range adapters {
			if adapter.Family == nil || adapter.Name == "" || strings.ContainsRune(adapter.Name, '\x1b') {
				t.Fatalf("%+v", adapter)
			}
		}
	})
}

func TestModelsThatTheirDriversKnow(t *testing.T) {
	for id, want := range map[model]float64{"1425:5401": 10, "1425:5410": 40, "1425:54a7": 40} {
		if got := id.topGbps(); got != want {
			t.Errorf("%s: got %v Gb/s, want %v", id, got, want)
		}
	}
	for id, isVirtual := range map[model]bool{"15b3:1004": true, "15b3:1005": false, "15b3:1010": false, "14e4:1761": false,
		"14e4:181b": true, "8086:12d2": false} {
		if id.entry() == nil || id.virtual() != isVirtual {
			t.Errorf("%s: known %v, virtual %v, want virtual %v", id, id.entry() != nil, id.virtual(), isVirtual)
		}
	}
}
