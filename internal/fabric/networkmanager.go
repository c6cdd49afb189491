package fabric

import (
	"context"
	"strconv"
	"strings"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

func nmField(ctx context.Context, view *host.View, link, field string) string {
	output, _ := view.Query(ctx, "nmcli", "--get-values", "GENERAL."+field, "device", "show", link)
	return strings.TrimSpace(output)
}

// networkManager adds a profile that outranks the others, and leaves those as they are. It starts as a copy
// of the one in use, if that gave the interface an address.
func networkManager(ctx context.Context, view *host.View, s Settings) ([]change.Action, error) {
	name, profile, kind := s.Link.Name, "rdma-setup-"+s.Link.Name, "ethernet"
	if s.Link.Port.InfiniBand {
		kind = "infiniband"
	}
	inUse := nmField(ctx, view, name, "CONNECTION")
	_, absent := view.Query(ctx, "nmcli", "--get-values", "connection.id", "connection", "show", profile)
	modify := []string{"nmcli", "connection", "modify", profile, "connection.interface-name", name, "connection.autoconnect", "yes",
		"connection.autoconnect-priority", "100"}
	create := []string{"nmcli", "connection", "add", "type", kind, "con-name", profile, "ifname", name, "autoconnect", "no",
		"ipv4.method", "disabled", "ipv4.never-default", "yes", "ipv6.method", "ignore"}
	undo := change.Run("Delete the profile "+profile, "nmcli", "connection", "delete", profile)
	if keeps := inUse != "" && inUse != profile && len(s.Link.Networks) > 0; keeps {
		create, undo = []string{"nmcli", "connection", "clone", inUse, profile}, undo.AndThen("nmcli", "connection", "up", inUse)
		if s.Address.IsValid() {
			modify = append(modify, "+ipv4.addresses", s.Address.String())
		}
	} else if s.Address.IsValid() {
		modify = append(modify, "ipv4.method", "manual", "ipv4.addresses", s.Address.String())
	}
	if s.DHCP {
		modify = append(modify, "ipv4.method", "auto")
	}
	if s.Mode != "" {
		modify = append(modify, "infiniband.transport-mode", s.Mode)
	}
	if s.MTU != 0 {
		modify = append(modify, kind+".mtu", strconv.Itoa(s.MTU))
	}
	action := change.Run(keepSummary+"NetworkManager", create...).AndThen(modify...).UndoneBy(undo)
	if absent == nil {
		// The entry that made the profile deletes it. Until then, the interface can at least be put back.
		action = change.Run(keepSummary+"NetworkManager", modify...).
			UndoneBy(change.Run("Put back the MTU of "+profile, "nmcli", "connection", "modify", profile,
				kind+".mtu", strconv.Itoa(s.Link.MTU)).AndThen("nmcli", "connection", "up", profile))
	}
	return []change.Action{action.AndThen("nmcli", "connection", "up", profile)}, nil
}
