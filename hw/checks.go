package hw

import (
	"context"
	"path"
	"regexp"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// OnAdapters makes a check's search out of one that looks at a single adapter.
func (s *Survey) OnAdapters(look func(saw *check.Signs, adapter Adapter, dir string)) func(context.Context, *check.Signs) {
	return func(_ context.Context, saw *check.Signs) {
		for _, adapter := range s.Adapters {
			look(saw, adapter, s.Resolve(host.PCIDevices+"/"+adapter.Address))
		}
	}
}

func (s *Survey) hasNothing() bool {
	return s.Whole() && len(s.Adapters)+len(s.PassedThrough)+len(s.Devices)+len(s.Software) == 0
}

// PresenceChecks look for the adapters themselves.
func PresenceChecks(s *Survey) []check.Check {
	return []check.Check{{
		Code: "hw.cloud-no-rdma", Severity: check.Fail, Step: "hardware", Hides: []string{"hw.no-adapter"},
		Why: "A cloud adds RDMA only to some instance types and interfaces. No driver can make up for it.",
		Look: func(_ context.Context, saw *check.Signs) {
			if cloud := Cloud(s.View); cloud != "" && s.hasNothing() {
				saw.Saw(cloud, "Attach an RDMA interface, or change the instance type. On Alibaba Cloud, rdma-setup prints the commands.", "This instance in %s has no RDMA function.", cloud)
			}
		},
	}, {
		Code: "hw.no-adapter", Severity: check.Fail, Step: "hardware",
		Why: "RDMA needs an adapter, or a software device that stands in for one.",
		Look: func(_ context.Context, saw *check.Signs) {
			if s.hasNothing() {
				saw.Saw(s.Hostname(), "If a card is fitted, seat it again and check the firmware's slot settings. Otherwise run rdma-setup, for Soft-RoCE.", "This machine has no RDMA adapter.")
			}
		},
	}, {
		Code: "hw.fell-off-bus", Severity: check.Fail, Hides: []string{"hw.pcie-downgraded", "hw.driver-unbound", "hw.no-device", "network.no-link"},
		Why: "A card that has lost power or crashed stays listed, but answers every question with ones.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			if config, _ := s.Read(dir + "/config"); s.Text(dir+"/revision") == "0xff" || !a.Virtual && strings.HasPrefix(string(config), "\xff\xff\xff\xff") {
				saw.Saw(a.Address, "Switch the machine off and on. If it happens again, check the card's seating and cooling.", "The adapter at %s no longer answers.", a.Address)
			}
		}),
	}, {
		Code: "hw.passed-through", Severity: check.Info,
		Why: "An adapter that is reserved for a virtual machine cannot be used by this one.",
		Look: func(_ context.Context, saw *check.Signs) {
			for _, a := range s.PassedThrough {
				saw.Saw(a.Address, "Nothing, if that is meant. Otherwise: driverctl unset-override "+a.Address, "The adapter at %s is bound to %s.", a.Address, a.Driver)
			}
		},
	}}
}

// DriverChecks look at what a loaded driver has made of each adapter.
func DriverChecks(s *Survey) []check.Check {
	return []check.Check{{
		Code: "hw.driver-unbound", Severity: check.Fail,
		Why: "The driver tried the card and gave up, often over its firmware or a lack of PCI resources.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, _ string) {
			if _, has := s.DeviceOf(a); !has && a.Driver == "" && s.Whole() {
				saw.Saw(a.Address, "Read the reason: dmesg | grep "+a.Address, "%s has not taken the adapter at %s.", a.Family.PCIModule, a.Address).When(s.Spare(a), check.Info)
			}
		}),
	}, {
		Code: "hw.no-device", Severity: check.Fail,
		Why: "The card runs as a plain network card. Many have RDMA switched off in their firmware.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, _ string) {
			if _, has := s.DeviceOf(a); !has && a.Driver != "" && s.Whole() {
				saw.Saw(a.Address, "Switch RDMA on in the card's firmware settings, and read: dmesg | grep "+a.Family.RDMAModule,
					"The adapter at %s has a driver, but no RDMA device.", a.Address).When(s.Spare(a), check.Info)
			}
		}),
	}}
}

var errorTotal = regexp.MustCompile(`TOTAL_ERR_\w+ ([1-9]\d*)`)

// SlotChecks look at how well each adapter is connected inside the machine.
func SlotChecks(s *Survey) []check.Check {
	return []check.Check{{
		Code: "hw.pcie-downgraded", Severity: check.Warn,
		Why: "The slot limits the card, however fast the network is.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, _ string) {
			if a.Link.Downgraded() {
				saw.Saw(a.Address, "Move the card to a faster or wider slot, or seat it again.", "The adapter at %s runs at %s.", a.Address, a.Link).When(s.Spare(a), check.Info)
			}
		}),
	}, {
		Code: "hw.pcie-hop-narrow", Severity: check.Warn,
		Why: "Every PCIe switch between the card and the processor must carry all of its traffic.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			for _, bridge := range bridgesAbove(dir) {
				// A hop that is as wide as it can be was built so; only one that has lost lanes is a fault.
				if hop := readLink(s.View, bridge); hop.Known() && a.Link.Known() && hop.Speed*float64(hop.Width) < a.Link.Speed*float64(a.Link.Width) {
					saw.Saw(a.Address, "Use a slot that leads straight to the processor, or seat the riser again.", "Above the adapter at %s, the bridge %s runs at only %s.",
						a.Address, path.Base(bridge), hop).When(s.Spare(a) || !hop.Downgraded(), check.Info)
					return
				}
			}
		}),
	}, {
		Code: "hw.pcie-errors", Severity: check.Warn,
		Why: "Errors on the bus mean a bad contact, riser or card. Corrected ones only slow it down.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			for _, kind := range []string{"fatal", "nonfatal", "correctable"} {
				if total := errorTotal.FindStringSubmatch(s.Text(dir + "/aer_dev_" + kind)); total != nil {
					saw.Saw(a.Address, "Seat the card again, and see whether the count still rises: cat "+dir+"/aer_dev_"+kind,
						"The adapter at %s has had %s %s PCIe errors since boot.", a.Address, total[1], kind).When(kind != "fatal", check.Info)
					return
				}
			}
		}),
	}, {
		Code: "hw.max-payload", Severity: check.Info,
		Why: "Small PCIe packets spend more of the bus on headers.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			if sizes := readPacketSizes(s.View, dir); sizes.payload == 128 && sizes.maxPayload > 128 && !a.Virtual {
				saw.Saw(a.Address, "Raise Max Payload Size in the firmware's settings, or boot with pci=pcie_bus_perf.", "The adapter at %s sends 128 bytes at a time, and can do %d.", a.Address, sizes.maxPayload)
			}
		}),
	}, {
		Code: "hw.max-read-request", Severity: check.Info,
		Why: "A card that may read only a little at a time sends more slowly.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			if size := readPacketSizes(s.View, dir).readRequest; size > 0 && size < 512 && !a.Virtual {
				saw.Saw(a.Address, "Raise Max Read Request in the firmware's settings.", "The adapter at %s may read only %d bytes at a time.", a.Address, size)
			}
		}),
	}, {
		Code: "hw.acs-redirect", Severity: check.Info,
		Why: "Access Control Services send traffic between a GPU and the adapter by way of the processor.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			for _, bridge := range bridgesAbove(dir) {
				if s.HasGPU() && redirectsPeers(s.View, bridge) {
					saw.Saw(a.Address, "Unless virtual machines use these devices, switch ACS off in the firmware's settings.", "ACS is on at %s, above the adapter at %s.", path.Base(bridge), a.Address)
					return
				}
			}
		}),
	}, {
		Code: "hw.iommu-translating", Severity: check.Info,
		Why: "Translating every address costs bandwidth on fast cards.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			if strings.HasPrefix(s.Text(dir+"/iommu_group/type"), "DMA") && !a.Virtual {
				saw.Saw(a.Address, "Boot with iommu=pt, if you trust the machine's devices.", "The IOMMU translates for the adapter at %s.", a.Address)
			}
		}),
	}, {
		Code: "hw.numa-unknown", Severity: check.Info,
		Why: "Programs run fastest on the processor next to the adapter, and cannot tell which that is.",
		Look: s.OnAdapters(func(saw *check.Signs, a Adapter, dir string) {
			if s.Int(dir+"/numa_node") < 0 && s.Exists("/sys/devices/system/node/node1") {
				saw.Saw(a.Address, "Update the machine's firmware.", "The firmware does not say which processor the adapter at %s belongs to.", a.Address)
			}
		}),
	}, {
		Code: "hw.firmware-mixed", Severity: check.Info,
		Why: "Like cards with unlike firmware fail in unlike ways.",
		Look: func(_ context.Context, saw *check.Signs) {
			versions := map[string]string{}
			for _, d := range s.Devices {
				board, version := s.Text(d.File("board_id")), s.Text(d.File("fw_ver"))
				if other, seen := versions[board]; seen && board != "" && version != "" && other != version {
					saw.Saw(d.Name, "Bring them to one version with the maker's tool.", "%s has firmware %s, and a card of the same model has %s.", d.Name, version, other)
				} else if version != "" {
					versions[board] = version
				}
			}
		},
	}}
}

// HasGPU reports whether NVIDIA's driver is loaded.
func (s *Survey) HasGPU() bool { return s.Exists("/sys/module/nvidia") }
