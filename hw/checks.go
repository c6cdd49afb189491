package hw

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

// onAdapters makes a check's search out of one that looks at a single adapter.
func (s *Survey) onAdapters(look func(found *check.Collector, adapter Adapter, dir string)) func(context.Context, *check.Collector) {
	return func(_ context.Context, found *check.Collector) {
		for _, adapter := range s.Adapters {
			// What is true of a card need not be said again of each of its virtual functions.
			if !s.isShareOfOwnCard(adapter) {
				look(found, adapter, s.Resolve(host.PCIDevices+"/"+adapter.Address))
			}
		}
	}
}

func (s *Survey) isShareOfOwnCard(adapter Adapter) bool {
	if !adapter.Virtual {
		return false
	}
	card := s.LinkName(host.PCIDevices + "/" + adapter.Address + "/physfn")
	return slices.ContainsFunc(s.Adapters, func(other Adapter) bool { return other.Address == card })
}

func (s *Survey) hasNothing() bool {
	return s.Whole() && len(s.Adapters)+len(s.PassedThrough)+len(s.Devices)+len(s.Software) == 0
}

// PresenceChecks look for the adapters themselves.
func PresenceChecks(s *Survey) []check.Check {
	return []check.Check{{
		Code: "hw.cloud-no-rdma", Severity: check.Fail, Step: "hardware", Hides: []string{"hw.no-adapter"},
		Why: "A cloud adds RDMA only to some instance types and interfaces. No driver can make up for it.",
		Look: func(_ context.Context, found *check.Collector) {
			if cloud := Cloud(s.View); cloud != "" && s.hasNothing() {
				found.Add(cloud, "Attach an RDMA interface, or change the instance type. "+
					"On Alibaba Cloud, rdma-setup prints the commands.", "This instance in %s has no RDMA function.", cloud)
			}
		},
	}, {
		Code: "hw.no-adapter", Severity: check.Fail, Step: "hardware",
		Why: "RDMA needs an adapter, or a software device that stands in for one.",
		Look: func(_ context.Context, found *check.Collector) {
			if s.hasNothing() {
				found.Add(s.Hostname(), "If a card is fitted, seat it again and check the firmware's slot settings. "+
					"Otherwise run rdma-setup, for Soft-RoCE.", "This machine has no RDMA adapter.")
			}
		},
	}, {
		Code: "hw.adapter-missing", Severity: check.Info,
		Why:  "Jobs get less bandwidth, and large ones can run out of queues.",
		Look: s.findUnattached,
	}, {
		Code: "hw.fell-off-bus", Severity: check.Fail,
		Hides: []string{"hw.pcie-downgraded", "hw.driver-unbound", "hw.no-device", "network.no-link"},
		Why:   "A card that has lost power or crashed stays listed, but answers every question with ones.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, dir string) {
			config, _ := s.Read(dir + "/config")
			if s.Text(dir+"/revision") == "0xff" || !a.Virtual && strings.HasPrefix(string(config), "\xff\xff\xff\xff") {
				found.Add(a.Address, "Switch the machine off and on. If it happens again, check the card's seating and cooling.",
					"The adapter at %s no longer answers.", a.Address)
			}
		}),
	}, {
		Code: "hw.passed-through", Severity: check.Info,
		Why: "An adapter that is reserved for a virtual machine cannot be used by this one.",
		Look: func(_ context.Context, found *check.Collector) {
			virtual := slices.DeleteFunc(slices.Clone(s.PassedThrough), func(a Adapter) bool { return !a.Virtual })
			for _, a := range s.PassedThrough {
				fix := "Nothing, if that is meant. Otherwise: driverctl unset-override " + a.Address
				if !a.Virtual || len(virtual) == 1 {
					found.Add(a.Address, fix, "The adapter at %s is bound to %s.", a.Address, a.Driver)
				} else if a.Address == virtual[0].Address {
					found.Add(a.Address, fix, "%d virtual functions, from %s on, are bound to %s.", len(virtual), a.Address, a.Driver)
				}
			}
		},
	}}
}

// DriverChecks look at what a loaded driver has made of each adapter.
func DriverChecks(s *Survey) []check.Check {
	return []check.Check{{
		Code: "hw.driver-unbound", Severity: check.Fail,
		Why: "The driver tried the card and gave up, often over its firmware or a lack of PCI resources.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, _ string) {
			if _, has := s.DeviceOf(a); !has && a.Driver == "" && (s.Whole() || a.Unbound) && s.AdapterAssignment(a).Role != Internal {
				found.Add(a.Address, "Read the reason: dmesg | grep "+a.Address, "%s has not taken the adapter at %s.",
					a.Family.PCIModule, a.Address).When(s.spare(a), check.Info)
			}
		}),
	}, {
		Code: "hw.no-device", Severity: check.Fail,
		Why: "The card runs as a plain network card. Its firmware may be too old for the driver, or have RDMA switched off.",
		Look: s.onAdapters(func(found *check.Collector, a Adapter, _ string) {
			if _, has := s.DeviceOf(a); !has && a.Driver != "" && s.Whole() && s.AdapterAssignment(a).Role != Internal {
				found.Add(a.Address, "Switch RDMA on in the card's firmware settings, or update the firmware. "+
					"The driver may say which it needs: dmesg | grep -e "+a.Address+" -e "+a.Family.RDMAModule,
					"The adapter at %s has a driver, but no RDMA device.", a.Address).When(s.spare(a), check.Info)
			}
		}),
	}}
}
