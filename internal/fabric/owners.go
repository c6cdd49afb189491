package fabric

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

// owner plans an interface's settings in the way of one network service.
type owner func(ctx context.Context, view *host.View, s Settings) ([]change.Action, error)

// ownerOf finds what configures an interface. Several services can be installed, and each can leave an interface to another.
func ownerOf(ctx context.Context, view *host.View, link string) owner {
	switch {
	case len(view.Glob("/etc/netplan/*.yaml")) > 0 && view.HasProgram("netplan") && !view.Exists("/run/NetworkManager/devices"):
		return netplan
	case appliedNetworkFile(view, link) != "":
		return networkd
	case view.Exists("/run/NetworkManager/devices") && !strings.Contains(nmField(ctx, view, link, "STATE"), "unmanaged"):
		return networkManager
	case view.HasProgram("wicked") && view.Exists("/etc/sysconfig/network"):
		return wicked
	case view.HasProgram("ifup") && view.Exists("/etc/network/interfaces"):
		return ifupdown
	case view.Exists("/run/systemd/netif/state"):
		return networkd
	case view.Exists("/etc/init.d/net.lo"):
		return netifrc
	}
	return nobody
}

const keepSummary = "Keep the settings after a reboot, through "

func nobody(_ context.Context, view *host.View, s Settings) ([]change.Action, error) {
	actions := s.now(view)
	if len(actions) > 0 {
		actions[0].Details = []string{"No network service that rdma-setup knows is running, so this lasts only until the next boot."}
	}
	return actions, nil
}

// afterUndo makes a command run when the actions after it have been taken back, since undo runs backwards.
func afterUndo(command change.Action) []change.Action {
	return []change.Action{command.UndoneBy(command)}
}

func netplanFile(link string) string { return "/etc/netplan/90-rdma-setup-" + link + ".yaml" }

// ifupdownFile has no dot in its name, since ifupdown can be set to pass over such files.
func ifupdownFile(link string) string {
	return "/etc/network/interfaces.d/rdma-setup-" + strings.ReplaceAll(link, ".", "_")
}

func netplan(_ context.Context, view *host.View, s Settings) ([]change.Action, error) {
	write := change.EnsureFile(view, keepSummary+"netplan", netplanFile(s.Link.Name), assets.Render("netplan.yaml", s))
	for i := range write {
		write[i].Mode = 0o600 // netplan warns of any other
	}
	// "netplan apply" would restart every interface.
	generate := change.Run("Have netplan read its files", "netplan", "generate").AndThen("networkctl", "reload")
	return slices.Concat(afterUndo(generate), write, s.now(view), []change.Action{generate}), nil
}

func ifupdown(_ context.Context, view *host.View, s Settings) ([]change.Action, error) {
	const main = "/etc/network/interfaces"
	var actions []change.Action
	if current := view.Text(main); !strings.Contains(current, "interfaces.d") {
		actions = change.EnsureFile(view, "Have ifupdown read its folder too", main, current+"\nsource /etc/network/interfaces.d/*\n")
	}
	return slices.Concat(actions,
		change.EnsureFile(view, keepSummary+"ifupdown", ifupdownFile(s.Link.Name), assets.Render("interfaces", s)), s.now(view)), nil
}

// variables spells the settings under the names that a shell-style file has for them. An empty name is left out.
func (s Settings) variables(address, mtu, mode string) [][2]string {
	var pairs [][2]string
	if s.Address.IsValid() {
		pairs = append(pairs, [2]string{address, s.Address.String()})
	}
	if s.MTU != 0 {
		pairs = append(pairs, [2]string{mtu, strconv.Itoa(s.MTU)})
	}
	if s.Mode != "" && mode != "" {
		pairs = append(pairs, [2]string{mode, s.Mode})
	}
	return pairs
}

func wicked(_ context.Context, view *host.View, s Settings) ([]change.Action, error) {
	file := "/etc/sysconfig/network/ifcfg-" + s.Link.Name
	pairs := append(s.variables("IPADDR_rdma", "MTU", "IPOIB_MODE"), [2]string{"STARTMODE", "auto"})
	if s.DHCP {
		pairs = append(pairs, [2]string{"BOOTPROTO", "dhcp4"}, [2]string{"DHCLIENT_SET_DEFAULT_ROUTE", "no"})
	} else if !view.Exists(file) {
		pairs = append(pairs, [2]string{"BOOTPROTO", "static"})
	}
	return append(setVariables(view, keepSummary+"wicked", file, pairs...), s.now(view)...), nil
}

func netifrc(_ context.Context, view *host.View, s Settings) ([]change.Action, error) {
	name := s.Link.Name
	suffix := strings.NewReplacer(".", "_", "-", "_").Replace(name)
	pairs := s.variables("config_"+suffix, "mtu_"+suffix, "")
	if s.DHCP {
		pairs = append(pairs, [2]string{"config_" + suffix, "dhcp"}, [2]string{"dhcp_" + suffix, "nogateway nodns"})
	}
	actions := setVariables(view, keepSummary+"netifrc", "/etc/conf.d/net", pairs...)
	if script := "/etc/init.d/net." + name; !view.Exists(script) {
		actions = append(actions, change.Run("Start "+name+" at every boot", "ln", "-s", "net.lo", script).
			AndThen("rc-update", "add", "net."+name, "default").
			UndoneBy(change.Run("Stop starting "+name+" at boot", "rc-update", "del", "net."+name, "default").AndThen("rm", script)))
	}
	// netifrc has no setting for IPoIB's mode, and the large MTU is refused until the mode is set.
	if s.Mode != "" {
		script := fmt.Sprintf("#!/bin/sh\n# Written by rdma-setup.\necho %s >/sys/class/net/%s/mode\n", s.Mode, name)
		if s.MTU != 0 {
			script += s.setMTU(s.MTU).Command.String() + "\n"
		}
		for _, write := range change.EnsureFile(view, "Set the mode at every boot", "/etc/local.d/rdma-setup-"+name+".start", script) {
			write.Mode = 0o755
			actions = append(actions, write)
		}
	}
	if s.DHCP {
		actions = append(actions, change.Run("Ask the cloud for the address of "+name, "rc-service", "net."+name, "restart"))
	}
	return append(actions, s.now(view)...), nil
}
