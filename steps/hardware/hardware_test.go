package hardware_test

import (
	"context"
	"strings"
	"testing"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

// attacher attaches the interface while the guidance is on screen.
type attacher struct {
	steptest.User
	attach func()
}

func (a *attacher) Ask(ctx context.Context, screen step.Screen) ([]string, error) {
	if strings.Contains(strings.Join(screen.Commands, "\n"), "AttachNetworkInterface") {
		a.attach()
	}
	return a.User.Ask(ctx, screen)
}

func TestAnInstanceWithoutAnInterfaceIsGuidedAndLookedAtAgain(t *testing.T) {
	m := steptest.AlibabaInstance(t)
	outcome := steptest.MustWalk(t, walk.Options{View: m.View})
	if steptest.CodeOf(outcome.Failure) != "hw.cloud-no-rdma" || len(outcome.Answers) != 0 {
		t.Errorf("%+v", outcome)
	}
	front := &attacher{attach: func() { m.Add(steptest.ElasticAdapter) }}
	outcome = steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"hardware"}, Attended: true, Front: front})
	if outcome.Failure != nil || !front.Saw("Elastic RDMA Adapter") {
		t.Errorf("%+v", outcome)
	}
}

func TestDeadEndsSayWhyAndOfferTheTour(t *testing.T) {
	const kernel = hosttest.Debian + "/proc/sys/kernel/osrelease: 6.1.0\n"
	for listing, code := range map[string]string{
		kernel + "/.dockerenv:":   "kernel.container",
		kernel:                    "kernel.no-modules",
		kernel + "/proc/modules:": "kernel.no-modules",
		kernel + "/proc/modules:\n/lib/modules/6.1.0/modules.dep:": "hw.no-adapter",
	} {
		view := host.FromListing(listing)
		got := steptest.MustWalk(t, walk.Options{View: view})
		if steptest.CodeOf(got.Failure) != code || len(got.Actions) != 0 {
			t.Errorf("want %s, got %+v", code, got)
		}
		if got := steptest.MustWalk(t, walk.Options{View: view, Attended: true}); got.Next != walk.NextTour {
			t.Errorf("%s: Enter leads to %q", code, got.Next)
		}
	}
}

func TestACardThatIsHeldForAVirtualMachineGetsNoDriver(t *testing.T) {
	const card = "/sys/bus/pci/devices/0000:09:00.0/"
	for _, driver := range []string{"vfio-pci", "mlx5_vfio_pci", "pci-stub"} {
		m, front := steptest.SampleNode(t), &steptest.User{}
		without := steptest.MustWalk(t, walk.Options{View: m.View})
		m.Add(card + "vendor: 0x14e4\n" + card + "device: 0x16d7\n" + card + "driver -> ../" + driver)
		with := steptest.MustWalk(t, walk.Options{View: m.View, Front: front})
		if steptest.Spell(with.Actions) != steptest.Spell(without.Actions) || front.Saw("bnxt") || !front.Saw("left alone, since "+driver) {
			t.Errorf("%s:\n%s", driver, steptest.Spell(with.Actions))
		}
		m.Delete("/sys/bus/pci/devices/0000:3b:00.0", "/sys/class/infiniband")
		alone := steptest.MustWalk(t, walk.Options{View: m.View, Front: front})
		if steptest.CodeOf(alone.Failure) != "hw.no-adapter" || len(alone.Actions) > 0 || !front.Saw("driverctl unset-override") {
			t.Errorf("%s alone: %+v", driver, alone)
		}
	}
}

func TestALoneCardShowsItsPortAndFirmware(t *testing.T) {
	steptest.WantWords(t, "one port", steptest.Planned(t, steptest.SampleNode(t).View, "hardware", nil),
		"mlx5_0 port 1|INIT: cabled|Firmware 16.35.4030", "")
	twoPorts := steptest.Fault{Add: "DEV/ports/2/state: 1: DOWN"}.Machine(t)
	steptest.WantWords(t, "two ports", steptest.Planned(t, twoPorts.View, "hardware", nil), "on one card, with firmware 1", "")
}
