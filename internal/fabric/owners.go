package fabric

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

// owner plans an interface's settings in the way of one network service.
type owner func(ctx context.Context, view *host.View, s Settings) []change.Action

// ownerOf finds what configures an interface. Several services can be installed, and each can leave an interface to another.
func ownerOf(ctx context.Context, view *host.View, link string) owner {
	switch {
	case len(view.Glob("/etc/netplan/*.yaml")) > 0 && view.HasProgram("netplan") && !view.Exists("/run/NetworkManager/devices"):
		return netplan
	case networkdFile(view, link) != "":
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

func nobody(_ context.Context, view *host.View, s Settings) []change.Action {
	actions := s.now(view)
	if len(actions) > 0 {
		actions[0].Details = []string{"No network service that rdma-setup knows is running, so this lasts only until the next boot."}
	}
	return actions
}

// afterUndo makes a command run when the actions after it have been taken back, since undo runs backwards.
func afterUndo(command change.Action) []change.Action {
	return []change.Action{command.UndoneBy(command)}
}

// networkdFile is the file that systemd-networkd has applied to an interface, or "".
func networkdFile(view *host.View, link string) string {
	state, _ := view.Read("/run/systemd/netif/links/" + view.Text("/sys/class/net/"+link+"/ifindex"))
	return host.Assignments(state)["NETWORK_FILE"]
}

func networkd(_ context.Context, view *host.View, s Settings) []change.Action {
	// Only the first file that matches an interface counts, so one that exists is added to.
	file, content := "/etc/systemd/network/50-rdma-setup-"+s.Link.Name+".network", "[Match]\nName="+s.Link.Name+"\n"
	if applied := networkdFile(view, s.Link.Name); applied != "" && applied != file {
		// That file may match other interfaces too, so this one gets a copy of its own that comes first.
		file, content = "/etc/systemd/network/00-rdma-setup-"+s.Link.Name+".network", content+withoutMatch(view, applied)
		if applied == file {
			content = "[Match]\nName=" + s.Link.Name + "\n" + strings.Split(withoutMatch(view, applied), ownPart)[0]
		}
	}
	reload := change.Run("Have systemd-networkd read its files", "networkctl", "reload")
	return slices.Concat(afterUndo(reload), change.EnsureFile(view, keepSummary+"systemd-networkd", file, content+ownPart+assets.Render("link.network", s)), s.now(view),
		[]change.Action{reload})
}

const ownPart = "\n# From here on, written by rdma-setup.\n"

// withoutMatch is a .network file and its drop-ins, less the section that says which interfaces they are for.
func withoutMatch(view *host.View, file string) string {
	var kept strings.Builder
	for _, part := range append([]string{file}, view.Glob("/etc/systemd/network/"+path.Base(file)+".d/*.conf")...) {
		inMatch := false
		for line := range strings.Lines(view.Text(part) + "\n") {
			if strings.HasPrefix(line, "[") {
				inMatch = strings.TrimSpace(line) == "[Match]"
			}
			if !inMatch {
				kept.WriteString(line)
			}
		}
	}
	return kept.String()
}

func netplan(_ context.Context, view *host.View, s Settings) []change.Action {
	write := change.EnsureFile(view, keepSummary+"netplan", "/etc/netplan/90-rdma-setup-"+s.Link.Name+".yaml", assets.Render("netplan.yaml", s))
	for i := range write {
		write[i].Mode = 0o600 // netplan warns of any other
	}
	// "netplan apply" would restart every interface.
	generate := change.Run("Have netplan read its files", "netplan", "generate").AndThen("networkctl", "reload")
	return slices.Concat(afterUndo(generate), write, s.now(view), []change.Action{generate})
}

func ifupdown(_ context.Context, view *host.View, s Settings) []change.Action {
	const main = "/etc/network/interfaces"
	var actions []change.Action
	if current := view.Text(main); !strings.Contains(current, "interfaces.d") {
		actions = change.EnsureFile(view, "Have ifupdown read its folder too", main, current+"\nsource /etc/network/interfaces.d/*\n")
	}
	return slices.Concat(actions, change.EnsureFile(view, keepSummary+"ifupdown", main+".d/rdma-setup-"+strings.ReplaceAll(s.Link.Name, ".", "_"), assets.Render("interfaces", s)), s.now(view))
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

func wicked(_ context.Context, view *host.View, s Settings) []change.Action {
	file := "/etc/sysconfig/network/ifcfg-" + s.Link.Name
	pairs := append(s.variables("IPADDR_rdma", "MTU", "IPOIB_MODE"), [2]string{"STARTMODE", "auto"})
	if s.DHCP {
		pairs = append(pairs, [2]string{"BOOTPROTO", "dhcp4"}, [2]string{"DHCLIENT_SET_DEFAULT_ROUTE", "no"})
	} else if !view.Exists(file) {
		pairs = append(pairs, [2]string{"BOOTPROTO", "static"})
	}
	return append(setVariables(view, keepSummary+"wicked", file, pairs...), s.now(view)...)
}

func netifrc(_ context.Context, view *host.View, s Settings) []change.Action {
	name := s.Link.Name
	suffix := strings.NewReplacer(".", "_", "-", "_").Replace(name)
	pairs := s.variables("config_"+suffix, "mtu_"+suffix, "")
	if s.DHCP {
		pairs = append(pairs, [2]string{"config_" + suffix, "dhcp"}, [2]string{"dhcp_" + suffix, "nogateway nodns"})
	}
	actions := setVariables(view, keepSummary+"netifrc", "/etc/conf.d/net", pairs...)
	if script := "/etc/init.d/net." + name; !view.Exists(script) {
		actions = append(actions, change.Run("Start "+name+" at every boot", "ln", "-s", "net.lo", script).AndThen("rc-update", "add", "net."+name, "default").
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
	return append(actions, s.now(view)...)
}
