package fabric

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// nmHighestPriority outranks the profiles of cloud-init (120) and of installers, which come back at every boot.
const nmHighestPriority = "999"

// ownProfile is the text of the profile that an earlier run has made for an interface, or "".
func ownProfile(view *host.View, link string) string {
	return view.Text("/etc/NetworkManager/system-connections/rdma-setup-" + link + ".nmconnection")
}

func nmField(ctx context.Context, view *host.View, link, field string) string {
	output, _ := view.Query(ctx, "nmcli", "--get-values", "GENERAL."+field, "device", "show", link)
	return strings.TrimSpace(output)
}

// nmKind is the group of properties that has the interface's MTU. Bonds, bridges and VLANs use Ethernet's.
func (s Settings) nmKind() string {
	if s.Link.IPoIB {
		return "infiniband"
	}
	return "802-3-ethernet"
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

// nmLink gives the properties of the link itself.
func (s Settings) nmLink() (properties []string) {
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
		uuid, file := nmProfile(ctx, view, s.Link.Name)
		if uuid != "" && !strings.Contains(nmField(ctx, view, s.Link.Name, "STATE"), "externally") {
			return changeProfileInUse(ctx, view, s, uuid, file), nil
		}
		if s.Link.Kind != hw.Plain {
			return nobody(ctx, view, s)
		}
	}
	name, profile, kind := s.Link.Name, "rdma-setup-"+s.Link.Name, s.nmKind()
	inUse := nmField(ctx, view, name, "CONNECTION")
	_, absent := view.Query(ctx, "nmcli", "--get-values", "connection.id", "connection", "show", profile)
	modify := []string{"nmcli", "connection", "modify", profile, "connection.interface-name", name, "connection.autoconnect", "yes",
		"connection.autoconnect-priority", nmHighestPriority}
	create := []string{"nmcli", "connection", "add", "type", kind, "con-name", profile, "ifname", name, "autoconnect", "no",
		"ipv4.method", "disabled", "ipv4.never-default", "yes", "ipv6.method", "ignore"}
	undo := change.Run("Delete the profile "+profile, "nmcli", "connection", "delete", profile)
	if keeps := inUse != "" && inUse != profile && len(s.Link.Networks) > 0; keeps {
		create, undo = []string{"nmcli", "connection", "clone", inUse, profile}, undo.AndThen("nmcli", "connection", "up", inUse)
		if s.Address.IsValid() {
			modify = append(modify, "+ipv4.addresses", s.Address.String())
		}
	} else if s.replaced.IsValid() {
		modify = append(modify, "+ipv4.addresses", s.Address.String(), "-ipv4.addresses", s.replaced.String())
	} else if s.Address.IsValid() {
		modify = append(modify, "ipv4.method", "manual", "ipv4.addresses", s.Address.String())
	}
	if s.DHCP {
		modify = append(modify, "ipv4.method", "auto")
	}
	modify = slices.Concat(modify, s.nmRouting("+"), s.nmLink())
	action := change.Run(s.keepSummary("NetworkManager"), create...).AndThen(modify...).UndoneBy(undo)
	if absent == nil {
		// The entry that made the profile deletes it. Until then, the interface can at least be put back.
		back := append([]string{"nmcli", "connection", "modify", profile, kind + ".mtu", strconv.Itoa(s.Link.MTU)}, s.nmRouting("-")...)
		if s.replaced.IsValid() {
			back = append(back, "+ipv4.addresses", s.replaced.String(), "-ipv4.addresses", s.Address.String())
		}
		action = change.Run(s.keepSummary("NetworkManager"), modify...).
			UndoneBy(change.Run("Put back the settings of "+profile, back...).AndThen("nmcli", "connection", "up", profile))
	}
	return owned{actions: []change.Action{action.AndThen("nmcli", "connection", "up", profile)}}, nil
}

// changeProfileInUse is for a bond, a bridge, a VLAN, and what they are built on. Their profiles name each other,
// so a copy would lose its members. NetworkManager checks each change before it saves it.
// Starting the profile again would drop a bond's members, so the running interface is changed beside it.
func changeProfileInUse(ctx context.Context, view *host.View, s Settings, uuid, file string) owned {
	name := s.Link.Name
	// A profile that lacks a whole group of properties prints nothing for them.
	property := func(key, unset string) string {
		output, err := view.Query(ctx, "nmcli", "--get-values", key, "connection", "show", uuid)
		if value := strings.TrimSpace(output); err == nil && value != "" && value != "auto" {
			return value
		}
		return unset
	}
	ip, ipBack := s.nmRouting("+"), s.nmRouting("-")
	if s.lacksAddress() {
		ip, ipBack = append(ip, "+ipv4.addresses", s.Address.String()), append(ipBack, "-ipv4.addresses", s.Address.String())
	}
	if s.DHCP {
		ip, ipBack = append(ip, "ipv4.method", "auto"), append(ipBack, "ipv4.method", property("ipv4.method", "auto"))
	} else if s.lacksAddress() && len(s.Link.Networks) == 0 {
		ip, ipBack = append(ip, "ipv4.method", "manual"), append(ipBack, "ipv4.method", property("ipv4.method", "auto"))
	}
	var linkBack []string
	if s.Mode != "" {
		linkBack = append(linkBack, "infiniband.transport-mode", property("infiniband.transport-mode", "datagram"))
	}
	if key := s.nmKind() + ".mtu"; s.MTU != 0 {
		linkBack = append(linkBack, key, property(key, "0"))
	}
	modify := []string{"nmcli", "connection", "modify", uuid}
	forth := slices.Concat(modify, ip, s.nmLink())
	summary, back := s.keepSummary("NetworkManager"), "Put back the profile of "+name
	save := change.Run(summary, forth...).UndoneBy(change.Run(back, slices.Concat(modify, ipBack, linkBack)...))
	// NetworkManager writes the whole file anew, so only a copy brings back the admin's own.
	if strings.HasPrefix(file, "/etc/") {
		kept := fmt.Sprintf("%s/profile-%s-%.4x", change.StateDir, name, sha256.Sum256([]byte(view.Text(file)+host.Quote(forth))))
		save = change.Run(summary, "cp", "-p", file, kept).AndThen(forth...).
			UndoneBy(save.Undo[0].AndThen("cp", kept, file).AndThen("nmcli", "connection", "load", file).AndThen("rm", kept))
	}
	actions := append([]change.Action{save}, Settings{Link: s.Link, MTU: s.MTU, Mode: s.Mode}.now(view)...)
	if running := []string{"nmcli", "device", "modify", name}; len(ip) > 0 {
		actions = append(actions, change.Run("Give "+name+" its addresses now", slices.Concat(running, ip)...).
			UndoneBy(change.Run("Put back the addresses of "+name, slices.Concat(running, ipBack)...)))
	}
	return owned{actions: actions}
}

// nmProfile finds the profile that is active on an interface, and the file that it is kept in.
func nmProfile(ctx context.Context, view *host.View, link string) (uuid, file string) {
	// A preview of a copy cannot ask. Such a profile is usually called after its interface.
	if !view.RunsPrograms() {
		return link, ""
	}
	output, _ := view.Query(ctx, "nmcli", "--escape", "no", "--get-values", "DEVICE,UUID,FILENAME", "connection", "show", "--active")
	for line := range strings.Lines(output) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && fields[0] == link {
			return fields[1], fields[2]
		}
	}
	return "", ""
}
