// Package fabric brings RDMA ports up: software devices, and InfiniBand's subnet manager.
package fabric

import (
	"fmt"
	"regexp"
	"slices"

	systemd "github.com/coreos/go-systemd/v22/unit"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/system/change"
)

const unitDir = "/etc/systemd/system/"

var interfaceName = regexp.MustCompile(`^\w[\w.-]{0,14}$`)

// CheckInterfaceName refuses a name that the kernel would, or that would not stay plain text in a unit file.
func CheckInterfaceName(name string) error {
	if !interfaceName.MatchString(name) {
		return fmt.Errorf("%q is not the name of a network interface", name)
	}
	return nil
}

// PlanSoftwareDevice plans the wanted software RDMA device on an Ethernet interface, now and after every reboot.
func PlanSoftwareDevice(s *hw.Survey, link string) ([]change.Action, error) {
	if err := CheckInterfaceName(link); err != nil {
		return nil, err
	}
	view, devices, family := s.View, s.Devices, s.WantedSoftware
	i := slices.IndexFunc(devices, func(d hw.Device) bool { return d.Parent == link && d.SoftwareFamily() != family })
	if i >= 0 {
		return nil, fmt.Errorf("%s already carries %s, a device of another kind; choose another interface, or remove that first", link,
			devices[i].Name)
	}
	name, exists := deviceName(devices, family, link)
	if !view.HasSystemd() {
		if exists {
			return nil, nil
		}
		create := change.Run("Create "+name+" on "+link, "rdma", "link", "add", name, "type", family.Name, "netdev", link)
		create.Details = []string{"Without systemd it lasts until the next reboot: add this command to a boot script."}
		return []change.Action{create.UndoneBy(change.Run("Delete "+name, "rdma", "link", "delete", name))}, nil
	}

	unit := "rdma-setup-" + family.Name + "-" + link + ".service"
	interfaceUnit := systemd.UnitNamePathEscape("/sys/subsystem/net/devices/"+link) + ".device"
	var actions []change.Action
	// A unit that is there already keeps the device name that it was written with, and the admin's edits.
	if !view.Exists(unitDir + unit) {
		actions = change.EnsureFile(view, "Describe "+name+" to systemd, so that it returns after a reboot", unitDir+unit,
			assets.Render("software-device.service",
				map[string]string{"Name": name, "Type": family.Name, "Interface": link, "InterfaceUnit": interfaceUnit}))
	}
	switch {
	case view.LinkName(unitDir+interfaceUnit+".wants/"+unit) == "":
		actions = append(actions, change.Run("Create "+name+" on "+link+", now and at every boot", "systemctl", "enable", "--now", unit).
			UndoneBy(change.Run("Delete "+name+", and stop creating it at boot", "systemctl", "disable", "--now", unit)))
	case !exists:
		actions = append(actions, change.Run("Create the device on "+link+" again", "systemctl", "restart", unit))
	}
	return actions, nil
}

// deviceName finds the device on an interface, or else the first free name for one.
func deviceName(devices []hw.Device, family *hw.Family, link string) (name string, exists bool) {
	if i := slices.IndexFunc(devices, func(d hw.Device) bool { return d.Parent == link }); i >= 0 {
		return devices[i].Name, true
	}
	for n := 0; ; n++ {
		name = fmt.Sprintf("%s%d", family.Name, n)
		if !slices.ContainsFunc(devices, func(d hw.Device) bool { return d.Name == name }) {
			return name, false
		}
	}
}
