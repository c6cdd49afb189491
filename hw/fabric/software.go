// Package fabric brings RDMA ports up: software devices, and InfiniBand's subnet manager.
package fabric

import (
	"fmt"
	"io/fs"
	"slices"

	systemd "github.com/coreos/go-systemd/v22/unit"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/lazy"
)

const unitDir = "/etc/systemd/system/"

var interfaceName = lazy.Regexp(`^\w[\w.-]{0,14}$`)

// CheckInterfaceName refuses a name that the kernel would, or that would not stay plain text in a unit file.
func CheckInterfaceName(name string) error {
	if !interfaceName().MatchString(name) {
		return fmt.Errorf("%q is not the name of a network interface", name)
	}
	return nil
}

// PlanSoftwareDevice plans the wanted software RDMA device on an Ethernet interface, now and after every reboot.
// It leaves the first free names to so many other devices, which the same plan makes before it.
func PlanSoftwareDevice(s *hw.Survey, link string, before int) ([]change.Action, error) {
	if err := CheckInterfaceName(link); err != nil {
		return nil, err
	}
	view, devices, family := s.View, s.Devices, s.WantedSoftware
	i := slices.IndexFunc(devices, func(d hw.Device) bool { return d.Parent == link && d.SoftwareFamily() != family })
	if i >= 0 {
		return nil, fmt.Errorf("%s already carries %s, a device of another kind; choose another interface, or remove that first", link,
			devices[i].Name)
	}
	name, exists := deviceName(devices, family, link, before)
	service := "rdma-setup-" + family.Name + "-" + link
	fields := map[string]string{"Name": name, "Type": family.Name, "Interface": link}
	var actions []change.Action
	var restart change.Action
	atBoot := change.AtBoot{Name: service, Now: true}
	create, remove := "Create "+name+" on "+link+", now and at every boot", "Delete "+name+", and stop creating it at boot"
	again := "Create the device on " + link + " again"
	// A service that is there already keeps the device name that it was written with, and the admin's edits.
	describe := func(to, file, template string, mode fs.FileMode) {
		if !view.Exists(file) {
			actions = change.EnsureFile(view, "Describe "+name+" to "+to+", so that it returns after a reboot", file,
				assets.Render(template, fields))
			actions[0].Mode = mode
		}
	}
	switch {
	case view.HasSystemd():
		unit := service + ".service"
		fields["InterfaceUnit"] = systemd.UnitNamePathEscape("/sys/subsystem/net/devices/"+link) + ".device"
		describe("systemd", unitDir+unit, "software-device.service", 0)
		atBoot.Name, atBoot.WantedBy = unit, fields["InterfaceUnit"]
		restart = change.Run(again, "systemctl", "restart", unit)
	case view.HasOpenRC():
		describe("OpenRC", "/etc/init.d/"+service, "software-device.openrc", 0o755)
		restart = change.Run(again, "rc-service", service, "restart")
	default:
		if exists {
			return nil, nil
		}
		add := change.Run("Create "+name+" on "+link, "rdma", "link", "add", name, "type", family.Name, "netdev", link)
		add.Details = []string{"Without systemd or OpenRC it lasts until the next reboot: add this command to a boot script."}
		return []change.Action{add.UndoneBy(change.Run("Delete "+name, "rdma", "link", "delete", name))}, nil
	}
	switch {
	case !atBoot.IsEnabled(view):
		actions = append(actions, atBoot.Enable(view, create, remove))
	case !exists:
		actions = append(actions, restart)
	}
	return actions, nil
}

// deviceName finds the device on an interface, or else a free name for one.
func deviceName(devices []hw.Device, family *hw.Family, link string, before int) (name string, exists bool) {
	if i := slices.IndexFunc(devices, func(d hw.Device) bool { return d.Parent == link }); i >= 0 {
		return devices[i].Name, true
	}
	for n := 0; ; n++ {
		name = fmt.Sprintf("%s%d", family.Name, n)
		switch {
		case slices.ContainsFunc(devices, func(d hw.Device) bool { return d.Name == name }):
		case before == 0:
			return name, false
		default:
			before--
		}
	}
}
