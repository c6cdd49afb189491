package sriov

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw/fabric"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/step"
)

// firmwareValue is a row of "mstconfig query", such as "SRIOV_EN  True(1)". It holds what the next boot will have.
var firmwareValue = lazy.Regexp(`(?m)^[\s*]*(SRIOV_EN|NUM_OF_VFS)\s+(?:\w+\()?(\d+)`)

// planFirmware raises the number of functions that the cards allow. All ports of a card share the setting.
func planFirmware(ctx context.Context, look *step.Look, short []card, count int) ([]step.Action, error) {
	if i := slices.IndexFunc(short, func(c card) bool { return !c.settable }); i >= 0 {
		return nil, unavailable.Finding(short[i].port.Name(),
			fmt.Sprintf("%s allows only %d virtual functions.", short[i].port.Name(), short[i].most),
			"Ask for fewer, or raise the limit in the card's page of the machine's firmware settings.")
	}
	// Undo needs the present values, which only mstconfig tells.
	actions, err := packages.EnsurePrograms(ctx, look, "mstconfig")
	step.ReplanAfter(actions)
	if err != nil || len(actions) > 0 && look.RunsPrograms() {
		return actions, err
	}
	var slots []string
	for _, c := range short {
		address := path.Base(c.dir)
		slot, _, _ := strings.Cut(address, ".")
		if slices.Contains(slots, slot) {
			continue
		}
		slots = append(slots, slot)
		action, err := planSetting(ctx, look, address, count)
		if err != nil {
			return nil, err
		}
		actions = append(actions, action...)
	}
	return actions, nil
}

func planSetting(ctx context.Context, look *step.Look, address string, count int) ([]step.Action, error) {
	output, err := look.Query(ctx, "mstconfig", "--dev", address, "query", "SRIOV_EN", "NUM_OF_VFS")
	stored := map[string]int{}
	for _, match := range firmwareValue().FindAllStringSubmatch(output, -1) {
		stored[match[1]], _ = strconv.Atoi(match[2])
	}
	// Without root the values are unknown, and such a plan is only shown.
	isPreview := errors.Is(err, host.ErrUnknown) || host.Builder() == nil
	if len(stored) < 2 && !isPreview {
		return nil, unavailable.Finding(address, "mstconfig cannot read the settings of the card at "+address+".",
			"Secure Boot's lockdown can block it. Set SR-IOV in the card's page of the machine's firmware settings instead.")
	}
	if stored["SRIOV_EN"] == 1 && stored["NUM_OF_VFS"] >= count {
		return nil, nil
	}
	set := func(summary string, enabled, functions int) step.Action {
		return step.Run(summary, "mstconfig", "--dev", address, "--yes", "set", fmt.Sprint("SRIOV_EN=", enabled),
			fmt.Sprint("NUM_OF_VFS=", functions))
	}
	action := set(fmt.Sprintf("Allow %d virtual functions on the card at %s", count, address), 1, max(count, stored["NUM_OF_VFS"])).
		UndoneBy(set("Put back the SR-IOV settings of the card at "+address+", from the next boot", stored["SRIOV_EN"],
			stored["NUM_OF_VFS"]))
	action.Risks = []step.Risk{{Name: fabric.RiskChangeFirmware,
		Warning: "This writes a setting into the adapter's firmware. It stays with the card, holds for all its ports, and needs a reboot."}}
	return []step.Action{action}, nil
}
