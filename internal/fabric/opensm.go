package fabric

import (
	"context"
	"fmt"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// RiskStartManager is the name of the risk of starting a subnet manager.
const RiskStartManager = "start-subnet-manager"

// PlanManager plans opensm on the given ports, now and at every boot.
func PlanManager(ctx context.Context, view *host.View, mayRefresh bool, ports []hw.Port) ([]change.Action, error) {
	var guids []string
	for _, port := range ports {
		if port.GUID() == "" {
			return nil, fmt.Errorf("cannot read the GUID of %s, by which opensm knows it", port)
		}
		guids = append(guids, port.GUID())
	}
	install, err := change.EnsurePackages(ctx, view, mayRefresh, []string{"opensm"})
	if err != nil {
		return nil, err
	}
	var actions []change.Action
	if len(install) > 1 {
		actions, install = install[:1:1], install[1:]
	}
	// Debian's package starts a manager on every port as it installs, unless this file is there first.
	actions = append(actions, change.EnsureFile(view, "Name the ports that opensm may manage", "/etc/default/opensm",
		assets.Render("opensm-debian", strings.Join(guids, " ")))...)
	actions = append(actions, install...)
	if len(view.Glob("/etc/systemd/system/*.wants/opensm.service")) == 0 {
		actions = append(actions, change.Run("Start opensm at every boot", "systemctl", "enable", "opensm.service").
			UndoneBy(change.Run("Stop starting opensm at boot", "systemctl", "disable", "opensm.service")))
	}
	start := change.Run("Start opensm now", "systemctl", "restart", "opensm.service").
		UndoneBy(change.Run("Stop opensm", "systemctl", "stop", "opensm.service"))
	start.Risks = []change.Risk{{Name: RiskStartManager, Warning: "This node would take charge of the InfiniBand network, and give every " +
		"port on it an address. If another manager is meant to do that, and is only down for now, the two can disturb running jobs."}}
	return append(actions, start), nil
}
