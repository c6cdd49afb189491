package kernel_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/kernel"
	"rdma-setup/steps/engine/walk"
	kernelstep "rdma-setup/steps/kernel"
	"rdma-setup/steps/steptest"
)

const oldKernel = "6.1.0-50-amd64"

// upgradable is a node on which siw has been built, and on which a newer kernel has then arrived without it.
func upgradable(t *testing.T, newer string) *hosttest.Machine {
	m, setup := lackingSiw(t)
	stock := m.Text(steptest.ModulesDep)
	m.Add("/sys/class/infiniband/mlx5_0/ports/1/state: 4: ACTIVE\n/boot/vmlinuz-" + oldKernel + ":")
	outcome := steptest.WalkOn(t, m, setup)
	if outcome.Failure != nil || !m.Exists("/etc/kernel/postinst.d/zzz-rdma-setup") {
		t.Fatal(outcome.Failure, m.Files("/etc"))
	}
	m.Add("/boot/vmlinuz-" + newer + ":\n/usr/src/rdma-setup-siw-6.1/drivers/infiniband/sw/siw/Makefile:")
	newDep := "/lib/modules/" + newer + "/modules.dep"
	for name, content := range map[string]string{newDep: stock, "/boot/config-" + newer: m.Text("/boot/config-" + oldKernel)} {
		if err := m.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	m.On("apt-get --simulate install", hosttest.Prints(""))
	m.On("apt-get install -y", hosttest.Prints(""))
	m.On("dkms install", func(args []string) (string, error) {
		if args[len(args)-1] != newer {
			t.Errorf("built for the wrong kernel: %v", args)
		}
		return "", m.WriteFile(newDep, []byte(stock+"\nupdates/dkms/siw.ko:"), 0o644)
	})
	m.Ran = nil
	return m
}

func boot(m *hosttest.Machine, release string) {
	m.Add("/proc/sys/kernel/osrelease: " + release + "\n/proc/modules: mlx5_core 0\n/proc/modules: mlx5_ib 0")
}

func TestTheWizardNoticesAnUpgradeAndBuildsFromTheRightSource(t *testing.T) {
	for newer, unpacks := range map[string]string{"6.1.0-59-amd64": "", "6.12.9-amd64": "linux-source-6.12"} {
		m, front := upgradable(t, newer), &steptest.User{}
		boot(m, newer)
		outcome := steptest.WalkOn(t, m, walk.Options{Attended: true, Front: front, Only: []string{"kernel"}})
		must := expect.In(t, fmt.Sprintf("%s: %v, %d screens, %v", newer, outcome.Failure, len(front.Seen), m.Ran))
		must.NoError(outcome.Failure)
		must.Hold(front.Saw("missing: siw"))
		must.NotHold(len(front.Seen) > 4)
		must.Hold(steptest.Ran(m, "linux-headers-"+newer))
		expect.Equal(must, steptest.Ran(m, "tar "), (unpacks != ""))
		must.Hold(steptest.Ran(m, unpacks))
		again := &steptest.User{}
		steptest.WalkOn(t, m, walk.Options{Attended: true, Front: again, Only: []string{"kernel"}})
		if again.Saw("kernel has changed") {
			t.Error("the repair was not noted")
		}
	}
}

func TestTheNextKernelIsPreparedBeforeTheReboot(t *testing.T) {
	m := upgradable(t, "6.1.0-59-amd64")
	losses := kernelstep.Losses(t.Context(), hw.NewSurvey(m.View))
	if len(losses) != 1 || !strings.Contains(losses[0].Observed, "lacks siw") {
		t.Fatal(losses)
	}
	outcome := steptest.WalkOn(t, m, walk.Options{Repair: true, Only: []string{"kernel"}})
	if outcome.Failure != nil || len(kernelstep.Losses(t.Context(), hw.NewSurvey(m.View))) > 0 {
		t.Error(outcome.Failure, m.Ran)
	}
}

func TestAMachineThatOthersSetUpGetsOnlyItsDriverBack(t *testing.T) {
	const newer = "6.1.0-59-amd64"
	m := upgradable(t, newer)
	m.Delete("/var/lib/rdma-setup", "/etc/modules-load.d")
	boot(m, newer)
	outcome := steptest.WalkOn(t, m, walk.Options{Repair: true})
	if outcome.Failure != nil || !steptest.Ran(m, "dkms install") ||
		slices.ContainsFunc(outcome.Actions, func(a change.Action) bool { return a.Step != "kernel" }) {
		t.Errorf("%+v", outcome)
	}
}

func TestAFailedRepairKeepsTheOldBuildAndOffersTheOldKernel(t *testing.T) {
	const newer = "6.1.0-59-amd64"
	m := upgradable(t, newer)
	boot(m, newer)
	m.Add("/boot/grub/grub.cfg: menuentry 'a' --id 'gnulinux-" + newer + "-advanced-x' {\n" +
		"/boot/grub/grub.cfg: menuentry 'b' --id 'gnulinux-" + oldKernel + "-advanced-x' {")
	m.On("dkms install", hosttest.Fails("error: it does not compile"))
	m.On("dkms unbuild", hosttest.Prints(""))
	m.On("grub-mkconfig", hosttest.Prints(""))
	m.On("grub-set-default", func(args []string) (string, error) {
		m.Add("/boot/grub/grubenv: saved_entry=" + args[len(args)-1])
		return "", nil
	})
	outcome := steptest.WalkOn(t, m, walk.Options{Attended: true, Front: &steptest.User{Replies: map[string]any{"did not work": "old-kernel"}}})
	must := expect.In(t, fmt.Sprintf("%+v, %v", outcome, m.Ran))
	must.Hold(outcome.Reboot)
	must.NotHold(steptest.Ran(m, "dkms remove"))
	must.NotHold(steptest.Ran(m, "rm -rf"))
	must.Hold(steptest.Ran(m, "grub-set-default gnulinux-"+oldKernel))
}

func TestOurPinIsLiftedOnlyOnceTheNewerKernelIsReady(t *testing.T) {
	const newer = "6.1.0-59-amd64"
	m := upgradable(t, newer)
	m.Add("/boot/grub/grub.cfg: menuentry 'a' --id 'gnulinux-" + newer + "-advanced-x' {\n" +
		"/boot/grub/grub.cfg: menuentry 'b' --id 'gnulinux-" + oldKernel + "-advanced-x' {\n/boot/grub/grub.cfg: set default=\"${saved_entry}\"")
	m.On("grub-set-default", func(args []string) (string, error) {
		m.Add("/boot/grub/grubenv: saved_entry=" + args[len(args)-1])
		return "", nil
	})
	m.On("grub-editenv /boot/grub/grubenv unset saved_entry", func([]string) (string, error) {
		if !steptest.Ran(m, "dkms install") {
			t.Error("the pin is lifted before the driver is built")
		}
		return "", m.Remove("/boot/grub/grubenv")
	})
	steptest.WalkOn(t, m, walk.Options{Attended: true, Repair: true, Front: &steptest.User{Replies: map[string]any{"What now": "old-kernel"}}})
	if pin := kernel.FindPin(m.View); pin == nil || !pin.Ours || pin.HeldBack != newer {
		t.Fatalf("%+v", pin)
	}
	outcome := steptest.WalkOn(t, m, walk.Options{Repair: true, Only: []string{"kernel"}})
	if outcome.Failure != nil || kernel.FindPin(m.View) != nil {
		t.Error(outcome.Failure, m.Ran)
	}
}
