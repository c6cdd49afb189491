package hw

import (
	"cmp"
	"context"
	"path"
	"slices"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

var errorTotal = lazy.Regexp(`TOTAL_ERR_\w+ ([1-9]\d*)`)

// SlotChecks look at how well each adapter is connected inside the machine.
func SlotChecks(s *Survey) []check.Check {
	return []check.Check{{
		Code: "hw.pcie-downgraded", Severity: check.Warn,
		Why: "The slot limits the card, however fast the network is.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, _ string) {
			if !a.Link.Downgraded() {
				return
			}
			if s.feeds(a.Link, a) {
				found.Add(a.Address, "Nothing: the slot still carries all that the card's links can send.",
					"The adapter at %s runs at %s.", a.Address, a.Link).When(true, check.Info)
			} else {
				found.Add(a.Address, "Move the card to a faster or wider slot, or seat it again.", "The adapter at %s runs at %s.",
					a.Address, a.Link).When(s.spare(a), check.Info)
			}
		}),
	}, {
		Code: "hw.pcie-hop-narrow", Severity: check.Warn,
		Why: "Every PCIe switch between the card and the processor must carry all of its traffic.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
			for _, bridge := range bridgesAbove(dir) {
				// A hop that is as wide as it can be was built so; only one that has lost lanes is a fault.
				hop := readLink(s.View, bridge)
				if hop.Known() && a.Link.Known() && hop.Speed*float64(hop.Width) < a.Link.Speed*float64(a.Link.Width) {
					found.Add(a.Address, "Use a slot that leads straight to the processor, or seat the riser again.",
						"Above the adapter at %s, the bridge %s runs at only %s.",
						a.Address, path.Base(bridge), hop).When(s.spare(a) || !hop.Downgraded() || s.feeds(hop, a), check.Info)
					return
				}
			}
		}),
	}, {
		Code: "hw.pcie-errors", Severity: check.Warn,
		Why: "Errors on the bus mean a bad contact, riser or card. Corrected ones only slow it down.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
			for _, kind := range []string{"fatal", "nonfatal", "correctable"} {
				if total := errorTotal().FindStringSubmatch(s.Text(dir + "/aer_dev_" + kind)); total != nil {
					found.Add(a.Address, "Seat the card again, and see whether the count still rises: cat "+dir+"/aer_dev_"+kind,
						"The adapter at %s has had %s %s PCIe errors since boot.", a.Address, total[1], kind).When(kind != "fatal", check.Info)
					return
				}
			}
		}),
	}, {
		Code: "hw.max-payload", Severity: check.Info,
		Why: "Small PCIe packets spend more of the bus on headers.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
			if sizes := readPacketSizes(s.View, dir); sizes.payload == 128 && sizes.maxPayload > 128 && !a.Virtual {
				found.Add(a.Address, "Raise Max Payload Size in the firmware's settings, or boot with pci=pcie_bus_perf.",
					"The adapter at %s sends 128 bytes at a time, and can do %d.", a.Address, sizes.maxPayload)
			}
		}),
	}, {
		Code: "hw.max-read-request", Severity: check.Info, Step: "tuning",
		Why: "A card that may read only a little at a time sends more slowly.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
			if size := readPacketSizes(s.View, dir).readRequest; size > 0 && size < 512 && !a.Virtual {
				found.Add(a.Address, "The Tuning step raises it: rdma-setup --only tuning.",
					"The adapter at %s may read only %d bytes at a time.", a.Address, size)
			}
		}),
	}, {
		Code: "hw.acs-redirect", Severity: check.Info, Step: "gpu",
		Why:  "Access Control Services send traffic between a GPU and the adapter by way of the processor.",
		Look: s.findRedirects,
	}, {
		Code: "hw.iommu-translating", Severity: check.Info,
		Why: "Translating every address costs bandwidth on fast cards.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
			if Translated(s.View, dir) && !a.Virtual && !IsArm(s.View) {
				found.Add(a.Address, "Boot with iommu=pt, if you trust the machine's devices.",
					"The IOMMU translates for the adapter at %s.", a.Address)
			}
		}),
	}, {
		Code: "hw.numa-unknown", Severity: check.Info,
		Why: "Programs run fastest on the processor next to the adapter, and cannot tell which that is.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
			if s.Int(dir+"/numa_node") < 0 && s.Exists("/sys/devices/system/node/node1") {
				found.Add(a.Address, "Update the machine's firmware.",
					"The firmware does not say which processor the adapter at %s belongs to.", a.Address)
			}
		}),
	}, {
		Code: "hw.firmware-mixed", Severity: check.Info,
		Why: "Like cards with unlike firmware fail in unlike ways.",
		Look: func(_ context.Context, found *check.Collector) {
			versions := map[string]string{}
			for _, d := range s.Devices {
				board, version := s.Text(d.File("board_id")), s.Text(d.File("fw_ver"))
				if other, seen := versions[board]; seen && board != "" && version != "" && other != version {
					found.Add(d.Name, "Bring them to one version with the maker's tool.",
						"%s has firmware %s, and a card of the same model has %s.", d.Name, version, other)
				} else if version != "" {
					versions[board] = version
				}
			}
		},
	}}
}

// findRedirects looks at the bridges between an adapter and its GPUs. Where no GPU is in sight, it looks at all above the adapter.
func (s *Survey) findRedirects(ctx context.Context, found *check.Collector) {
	pairs := s.GPUPairs()
	if len(pairs) > 0 && HasDataDirect(s.View) {
		return
	}
	s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
		var bridges []string
		if len(s.gpus) == 0 && s.HasGPU() {
			bridges = bridgesAbove(dir)
		}
		for _, pair := range pairs {
			if s.DeviceNamed(pair.Port.Device).PCIAddress == a.Address {
				for _, bridge := range pair.Bridges {
					bridges = append(bridges, host.PCIDevices+"/"+bridge)
				}
			}
		}
		if i := slices.IndexFunc(bridges, func(bridge string) bool { return redirectsPeers(s.View, bridge) }); i >= 0 {
			found.Add(a.Address, HowToStopRedirects(s.View),
				"ACS is on at %s, between the adapter at %s and a GPU.", path.Base(bridges[i]), a.Address)
		}
	})(ctx, found)
}

// feeds reports whether a PCIe link carries all that the ports of an adapter's card can send.
func (s *Survey) feeds(link PCIeLink, adapter Adapter) bool {
	needed := 0.0
	for _, port := range s.Ports() {
		if device := s.DeviceNamed(port.Device); device.physical == "" && slotOf(device.PCIAddress) == slotOf(adapter.Address) {
			needed += s.Gbps(port)
		}
	}
	needed = cmp.Or(needed, adapter.topGbps())
	return needed > 0 && link.Gbps()*SlotEfficiency >= needed
}

// HasGPU reports whether NVIDIA's driver is loaded.
func (s *Survey) HasGPU() bool { return s.Exists("/sys/module/nvidia") }
