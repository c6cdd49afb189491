package gpu

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/kernel"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

var service = persistent.Service{Name: "gpu", Purpose: "switch ACS off between the GPUs and their rails"}

// passThrough is the kernel's option that stops the IOMMU from translating for the host's own devices.
const passThrough = "iommu=pt"

// offers lists what can be mended here. A machine that hands devices to guests needs its ACS, and a guest cannot change its host's.
func (w way) offers(chosen []string) (options []step.Option) {
	offer := func(applies bool, option step.Option) {
		if applies || slices.Contains(chosen, option.Value) {
			options = append(options, option)
		}
	}
	offer(w.needsPeerModule, step.Option{Value: mendPeerMemory, Label: "Load " + peerModule, Hint: "now and at every boot",
		Recommended: true})
	offer(w.translated != "" && !hw.IsArm(w.View),
		step.Option{Value: mendIOMMU, Label: "Boot with " + passThrough, Hint: "a named risk; needs a reboot"})
	offer(len(w.redirecting) > 0 && !w.servesGuests() && !hw.RefusesPCIWrites(w.View),
		step.Option{Value: mendACS, Label: "Switch ACS off there", Hint: "a named risk"})
	return options
}

func (w way) servesGuests() bool {
	return len(w.PassedThrough) > 0 || len(w.Glob("/sys/bus/pci/drivers/*vfio*/0*")) > 0
}

func (w way) planMends(ctx context.Context, look *step.Look) (actions []step.Action, reboot string, warnings []string, err error) {
	options := w.offers(mendKey.Values(look))
	if len(options) == 0 {
		return nil, "", nil, nil
	}
	chosen := look.Tick(mendKey, "What should be mended?", options)
	if slices.Contains(chosen, mendPeerMemory) && w.needsPeerModule {
		load := step.Run("Load "+peerModule+" now", "modprobe", peerModule).
			UndoneBy(step.Run("Unload "+peerModule+", where idle", "modprobe", "--remove", peerModule).IfPossible())
		actions = append([]step.Action{load}, step.EnsureFile(w.View, "Load it at every boot", "/etc/modules-load.d/rdma-setup-gpu.conf",
			"# Written by rdma-setup.\n"+peerModule+"\n")...)
	}
	wantsACS := slices.Contains(chosen, mendACS)
	switch {
	case w.translated != "" && slices.Contains(chosen, mendIOMMU) && hw.IsArm(w.View):
		warnings = []string{"The IOMMU goes on translating: on Arm, bypassing it can stop every GPU job."}
	case wantsACS && hw.HasDataDirect(w.View):
		warnings = []string{"ACS stays as it is. " + dataDirectAdvice}
	case wantsACS && len(w.redirecting) > 0 && hw.RefusesPCIWrites(w.View):
		warnings = []string{"ACS stays on. " + hw.HowToStopRedirects(w.View)}
	case w.translated != "" && slices.Contains(chosen, mendIOMMU):
		more, reboot, warning := w.planPassThrough()
		return append(actions, more...), reboot, warning, nil
	case wantsACS && len(w.redirecting) > 0 && w.translated != "":
		// A switch would take a translated address for a neighbour's own, and deliver the data to the wrong device.
		warnings = []string{"ACS stays on: switching it off is not safe while the IOMMU translates."}
	case wantsACS && len(w.redirecting) > 0 && w.servesGuests():
		warnings = []string{"ACS stays on, because this machine hands devices to virtual machines."}
	case wantsACS && len(w.redirecting) > 0:
		more, warnings, err := w.planACS(ctx, look)
		return append(actions, more...), "", warnings, err
	}
	return actions, "", warnings, nil
}

func (w way) planPassThrough() (actions []step.Action, reboot string, warnings []string) {
	option := passThrough
	actions, known := kernel.FindBootLoader(w.View).PlanOption(w.View, option)
	switch {
	case kernel.StartedWith(w.View, option):
		return nil, "", []string{"The kernel has " + option + ", and the IOMMU still translates for " + w.translated +
			". Another option or the firmware overrides it; rdma-setup cannot tell which."}
	case !known:
		return nil, "", []string{"rdma-setup cannot change this boot loader's options. Add " + option +
			" to the kernel's command line by hand."}
	case len(actions) > 0:
		actions[0].Risks = []step.Risk{
			{Name: RiskBootOptions, Warning: "This adds " + option + " to the command line of every kernel. " +
				"If the machine does not start with it, you will need its console to take it out."},
			{Name: RiskWeakenIsolation, Warning: "With " + option + ", each of this machine's own devices can reach all of its memory."},
		}
		actions[len(actions)-1].Irreversible = "After an undo, the kernel keeps the option until the next boot."
	}
	return actions, "The IOMMU stops translating at the next boot.", nil
}

// planACS clears only the bits that redirect. The kernel's own option for that would need a reboot, and semicolons in GRUB's menu.
func (w way) planACS(ctx context.Context, look *step.Look) ([]step.Action, []string, error) {
	install, err := packages.EnsurePrograms(ctx, look, "setpci")
	if err != nil {
		return nil, nil, err
	}
	register := func(bits uint16) string {
		return fmt.Sprintf("ECAP_ACS+6.w=%04x:%04x", bits&hw.Redirects, hw.Redirects)
	}
	setting := persistent.Setting{
		Script: "# That is not safe while the IOMMU translates.\nif grep -qs DMA " + host.Quote([]string{hostDir(w.pairs[0].GPU)}) +
			"/iommu_group/type; then\n  echo 'error: the IOMMU translates, so ACS stays on' >&2\n  exit 1\nfi",
		Risks: []step.Risk{{Name: RiskWeakenIsolation,
			Warning: "Without ACS, the devices behind these bridges can reach each other unchecked. " +
				"Do not hand any of them to a virtual machine afterwards."}},
	}
	for _, pair := range w.pairs {
		for _, bridge := range pair.Bridges {
			line := host.Quote([]string{"setpci", "-s", bridge, register(0)})
			// A bridge that an earlier run has cleared must stay in the script.
			if isOurs := strings.Contains(w.Text(service.Script()), line); !strings.Contains(setting.Script, line) &&
				(isOurs || slices.Contains(w.redirecting, bridge)) {
				setting.Script += "\n" + line
			}
		}
	}
	for _, bridge := range w.redirecting {
		setting.Restore = append(setting.Restore,
			step.Run("Switch ACS on again at "+bridge, "setpci", "-s", bridge, register(hw.AccessControl(w.View, hostDir(bridge)))))
	}
	actions, warnings, err := service.Plan(w.View, persistent.Part{Settings: []persistent.Setting{setting}})
	return append(install, actions...), warnings, err
}
