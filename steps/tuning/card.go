package tuning

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

const (
	// largestRequest is the most that PCIe allows, in bytes.
	largestRequest = 4096
	// jumboMTU is what switches are commonly set to. RoCE uses up to 4096 bytes of it.
	jumboMTU, enoughForRoCE = 9000, 4200
)

// requestRegister is setpci's word for a read-request size. The mask keeps the register's other bits as they are.
func requestRegister(size int) string {
	return fmt.Sprintf("CAP_EXP+8.w=%04x:7000", bits.TrailingZeros(uint(size/128))<<12)
}

func readRequestSize(s *hw.Survey) *knob {
	k := &knob{name: readRequest, title: "Large PCIe reads",
		setting: &persistent.Setting{Script: "# Let each rail read 4096 bytes at a time."}}
	smallest := 0
	for _, address := range railFunctions(s) {
		dir := host.PCIDevices + "/" + address
		size := hw.ReadRequest(s.View, dir)
		// With pcie_bus_perf the kernel relies on small reads, and a virtual function has no size of its own.
		if size == 0 || s.LinkName(dir+"/physfn") != "" || startedWithBusPerf(s) || hw.RefusesPCIWrites(s.View) {
			continue
		}
		k.setting.Script += "\n" + host.Quote([]string{"setpci", "-s", address, requestRegister(largestRequest)})
		if size < largestRequest {
			k.setting.Restore = append(k.setting.Restore,
				step.Run(fmt.Sprintf("Let %s read %d bytes at a time again", address, size), "setpci", "-s", address, requestRegister(size)))
		}
		if smallest == 0 || size < smallest {
			smallest = size
		}
	}
	if smallest == 0 {
		return nil
	}
	k.now, k.holds = fmt.Sprintf("%d bytes, of %d", smallest, largestRequest), smallest >= largestRequest
	return k
}

func startedWithBusPerf(s *hw.Survey) bool {
	return strings.Contains(s.Text("/proc/cmdline"), "pcie_bus_perf")
}

// roceHolders lists the interfaces that hold the RoCE rails' addresses. InfiniBand's packet size is its subnet manager's to set.
func roceHolders(s *hw.Survey) (holders []hw.Interface) {
	for _, link := range s.RailLinks() {
		holder := link.Holder()
		isListed := slices.ContainsFunc(holders, func(other hw.Interface) bool { return other.Name == holder.Name })
		// A lone port that carries ssh also leads to networks that cannot take larger packets.
		if link.IsRoCE() && holder.MTU > 0 && !isListed && !s.CarriesAdmin(holder.Name) {
			holders = append(holders, holder)
		}
	}
	return holders
}

func readMTU(s *hw.Survey) *knob {
	holders := roceHolders(s)
	if len(holders) == 0 {
		return nil
	}
	smallest := slices.MinFunc(holders, func(a, b hw.Interface) int { return a.MTU - b.MTU }).MTU
	return &knob{name: mtu, title: "Large packets", now: fmt.Sprintf("the MTU is %d", smallest), holds: smallest >= enoughForRoCE}
}

func planMTU(ctx context.Context, s *hw.Survey) ([]step.Action, error) {
	var settings []fabric.Settings
	for _, holder := range roceHolders(s) {
		if holder.MTU < enoughForRoCE {
			settings = append(settings, fabric.Settings{Link: holder, MTU: jumboMTU})
		}
	}
	actions, err := fabric.PlanSettings(ctx, s, settings)
	if len(actions) > 0 {
		actions[0].Risks = append(actions[0].Risks, step.Risk{Name: persistent.RiskBounceLink, Warning: fmt.Sprintf(
			"Changing the MTU takes a link down for a moment. Afterwards, large packets vanish unless every switch and node allows %d bytes.",
			jumboMTU)})
	}
	return actions, err
}
