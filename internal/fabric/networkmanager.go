package fabric

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

func nmField(ctx context.Context, view *host.View, link, field string) string {
	output, _ := view.Query(ctx, "nmcli", "--get-values", "GENERAL."+field, "device", "show", link)
	return strings.TrimSpace(output)
}

// nmKind is the group of properties that has the interface's MTU. Bonds, bridges and VLANs use Ethernet's.
func (s Settings) nmKind() string {
	if s.Link.IPoIB {
		return "infiniband"
	}
	return "ethernet"
}

// nmRouting gives the route and the rule as properties, to be added with "+" or removed with "-".
func (s Settings) nmRouting(sign string) []string {
	if !s.LacksRouting {
		return nil
	}
	from := s.Source()
	return []string{sign + "ipv4.routes", fmt.Sprintf("%s src=%s table=%d", from.Masked(), from.Addr(), s.Table),
		sign + "ipv4.routing-rules", fmt.Sprintf("priority %d from %s table %[1]d", s.Table, from.Addr())}
}

// nmRest gives the properties other than the address.
func (s Settings) nmRest() []string {
	properties := s.nmRouting("+")
	if s.DHCP {
		properties = append(properties, "ipv4.method", "auto")
	}
	if s.Mode != "" {
		properties = append(properties, "infiniband.transport-mode", s.Mode)
	}
	if s.MTU != 0 {
		properties = append(properties, s.nmKind()+".mtu", strconv.Itoa(s.MTU))
	}
	return properties
}

// networkManager adds a profile that outranks the others, and leaves those as they are. It starts as a copy
// of the one in use, if that gave the interface an address.
func networkManager(ctx context.Context, view *host.View, s Settings) (owned, error) {
	if s.Link.Stacked() {
		return changeProfileInUse(ctx, view, s)
	}
	name, profile, kind := s.Link.Name, "rdma-setup-"+s.Link.Name, s.nmKind()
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
	modify = append(modify, s.nmRest()...)
	action := change.Run(keepSummary+"NetworkManager", create...).AndThen(modify...).UndoneBy(undo)
	if absent == nil {
		// The entry that made the profile deletes it. Until then, the interface can at least be put back.
		back := append([]string{"nmcli", "connection", "modify", profile, kind + ".mtu", strconv.Itoa(s.Link.MTU)}, s.nmRouting("-")...)
		action = change.Run(keepSummary+"NetworkManager", modify...).
			UndoneBy(change.Run("Put back the settings of "+profile, back...).AndThen("nmcli", "connection", "up", profile))
	}
	return owned{actions: []change.Action{action.AndThen("nmcli", "connection", "up", profile)}}, nil
}

// changeProfileInUse is for a bond, a bridge, a VLAN, and what they are built on. Their profiles name each other,
// so a copy would lose its members. NetworkManager checks each change before it saves it.
func changeProfileInUse(ctx context.Context, view *host.View, s Settings) (owned, error) {
	name := s.Link.Name
	if !view.RunsPrograms() {
		return owned{}, fmt.Errorf("only nmcli on the live machine can tell which profile %s has", name)
	}
	uuid, file := nmProfile(ctx, view, name)
	if uuid == "" || strings.Contains(nmField(ctx, view, name, "STATE"), "externally") {
		return nobody(ctx, view, s)
	}
	property := func(key string) string {
		output, _ := view.Query(ctx, "nmcli", "--get-values", key, "connection", "show", uuid)
		return strings.TrimSpace(output)
	}
	forth, back := s.nmRest(), s.nmRouting("-")
	if s.lacksAddress() {
		forth, back = append(forth, "+ipv4.addresses", s.Address.String()), append(back, "-ipv4.addresses", s.Address.String())
	}
	if s.lacksAddress() && len(s.Link.Networks) == 0 {
		forth = append(forth, "ipv4.method", "manual")
	}
	for _, key := range []string{"ipv4.method", "infiniband.transport-mode", s.nmKind() + ".mtu"} {
		if slices.Contains(forth, key) {
			back = append(back, key, cmp.Or(property(key), "auto"))
		}
	}
	modify, reapply := []string{"nmcli", "connection", "modify", uuid}, []string{"nmcli", "device", "reapply", name}
	summary := "Change the profile of " + name + ", through NetworkManager"
	action := change.Run(summary, slices.Concat(modify, forth)...)
	undo := change.Run("Put back the profile of "+name, slices.Concat(modify, back)...)
	// NetworkManager writes the whole file anew, so only a copy brings back the admin's own.
	if strings.HasPrefix(file, "/etc/") {
		kept := fmt.Sprintf("%s/profile-%s-%.4x", change.StateDir, name, sha256.Sum256([]byte(view.Text(file)+host.Quote(forth))))
		action = change.Run(summary, "cp", "-p", file, kept).AndThen(slices.Concat(modify, forth)...)
		undo = undo.AndThen("cp", kept, file).AndThen("nmcli", "connection", "load", file)
		return owned{actions: []change.Action{action.AndThen(reapply...).UndoneBy(undo.AndThen(reapply...).AndThen("rm", kept))}}, nil
	}
	return owned{actions: []change.Action{action.AndThen(reapply...).UndoneBy(undo.AndThen(reapply...))}}, nil
}

// nmProfile finds the profile that is active on an interface, and the file that it is kept in.
func nmProfile(ctx context.Context, view *host.View, link string) (uuid, file string) {
	output, _ := view.Query(ctx, "nmcli", "--escape", "no", "--get-values", "DEVICE,UUID,FILENAME", "connection", "show", "--active")
	for line := range strings.Lines(output) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && fields[0] == link {
			return fields[1], fields[2]
		}
	}
	return "", ""
}
