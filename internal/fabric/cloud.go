package fabric

import (
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// RiskChangeNetwork is the name of the risk of changing a network interface.
const RiskChangeNetwork = "change-network"

// PlanInterfaceUp plans what a cloud's second interface usually lacks: to be switched on, and to ask for the
// address that the cloud has assigned it. It plans nothing for an interface that has both.
func PlanInterfaceUp(view *host.View, link string) []change.Action {
	const flagUp = 1
	var actions []change.Action
	if view.Int("/sys/class/net/"+link+"/flags")&flagUp == 0 {
		actions = append(actions, change.Run("Switch "+link+" on", "ip", "link", "set", "dev", link, "up").
			UndoneBy(change.Run("Switch "+link+" off", "ip", "link", "set", "dev", link, "down")))
	}
	var ask change.Action
	switch {
	case slices.ContainsFunc(hw.EthernetInterfaces(view), func(e hw.Ethernet) bool { return e.Name == link && e.Network.IsValid() }):
		return actions
	case view.Exists("/run/NetworkManager"):
		ask = change.Run("", "nmcli", "device", "connect", link).UndoneBy(change.Run("Disconnect "+link, "nmcli", "device", "disconnect", link))
	case view.HasProgram("dhclient"):
		pid := "/run/dhclient." + link + ".pid"
		ask = change.Run("", "dhclient", "-1", "-pf", pid, link).UndoneBy(change.Run("Give up the address of "+link, "dhclient", "-r", "-pf", pid, link))
		ask.Details = []string{"This lasts until the next boot. To keep it, add " + link + " to the machine's network settings."}
	default:
		return actions
	}
	ask.Summary = "Ask the cloud for the address of " + link
	ask.Risks = []change.Risk{{Name: RiskChangeNetwork, Warning: "The answer can bring a second default route, which may cut your connection to this machine."}}
	return append(actions, ask)
}
