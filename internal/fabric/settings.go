package fabric

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

// RiskChangeNetwork is the name of the risk of changing a network interface that is in use.
const RiskChangeNetwork = "change-network"

// Settings is what an interface should have. A zero field is left as it is.
type Settings struct {
	Link    hw.Link
	Address netip.Prefix
	// DHCP takes the address that a cloud has assigned, and none of its routes.
	DHCP bool
	MTU  int
	Mode string // IPoIB's

	keepsDHCP bool
}

func (s Settings) lacksAddress() bool {
	return s.Address.IsValid() && !slices.Contains(s.Link.Networks, s.Address)
}
func (s Settings) changesMTU() bool  { return s.MTU != 0 && s.MTU != s.Link.MTU }
func (s Settings) changesMode() bool { return s.Mode != "" && s.Mode != s.Link.Mode }

// Plan plans the settings, now and after every reboot, through whatever owns the interface.
// It plans nothing for an interface that has them.
func (s Settings) Plan(ctx context.Context, view *host.View) ([]change.Action, error) {
	if err := CheckInterfaceName(s.Link.Name); err != nil {
		return nil, err
	}
	var actions []change.Action
	if name := s.Link.Name; !s.Link.Up {
		actions = append(actions, change.Run("Switch "+name+" on", "ip", "link", "set", "dev", name, "up").
			UndoneBy(change.Run("Switch "+name+" off", "ip", "link", "set", "dev", name, "down")))
		// Its owner may give it an address by itself once it is on.
		actions[0].Replan = true
		actions[0] = actions[0].AndThen("sleep", "3")
	}
	if !s.lacksAddress() && !s.changesMTU() && !s.changesMode() && !s.DHCP {
		return actions, nil
	}
	planWithOwner := ownerOf(ctx, view, s.Link.Name)
	settings, err := planWithOwner(ctx, view, s.withEarlier(view))
	if err != nil {
		return nil, err
	}
	if len(settings) == 0 {
		return nil, fmt.Errorf("nothing here can ask the cloud for the address of %s; set it up for DHCP in the machine's network "+
			"settings", s.Link.Name)
	}
	if s.DHCP {
		settings = append(settings, change.Run("Wait for the cloud's answer on "+s.Link.Name, "sleep", "5"))
	}
	if carriesAdmin(view, s.Link) {
		settings[0].Risks = append(settings[0].Risks, change.Risk{Name: RiskChangeNetwork,
			Warning: s.Link.Name + " may carry your connection to this machine. " +
				"Unless you confirm within a minute that it still works, the change is taken back."})
		settings[0].NeedsConfirming = true
	}
	return append(actions, settings...), nil
}

// withEarlier adds the interface's present settings that an earlier run wrote and this one does not name.
// Our files are written whole, so those would otherwise be lost at the next boot.
func (s Settings) withEarlier(view *host.View) Settings {
	name := s.Link.Name
	written := view.Text(netplanFile(name)) + "\n" + view.Text(ifupdownFile(name)) + "\n" + ownNetworkdSettings(view, name)
	words := strings.FieldsFunc(written, func(r rune) bool { return strings.ContainsRune(" \n=[]", r) })
	for _, address := range s.Link.Networks {
		if !s.Address.IsValid() && slices.Contains(words, address.String()) {
			s.Address = address
		}
	}
	if s.MTU == 0 && slices.Contains(words, strconv.Itoa(s.Link.MTU)) {
		s.MTU = s.Link.MTU
	}
	if s.Mode == "" && slices.Contains(words, s.Link.Mode) {
		s.Mode = s.Link.Mode
	}
	s.keepsDHCP = slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(strings.ToLower(word), "dhcp") })
	return s
}

// UsesDHCP reports whether the interface is to take its address from the cloud, now or since an earlier run.
func (s Settings) UsesDHCP() bool { return s.DHCP || s.keepsDHCP }

// now sets the interface directly, which restarts nothing and touches no other interface.
func (s Settings) now(view *host.View) []change.Action {
	name := s.Link.Name
	var actions []change.Action
	if file := "/sys/class/net/" + name + "/mode"; s.changesMode() {
		actions = append(actions, writeSysfs("Put "+name+" in "+s.Mode+" mode", file, s.Mode).
			UndoneBy(writeSysfs("Put "+name+" back in "+s.Link.Mode+" mode", file, s.Link.Mode)))
	}
	if s.changesMTU() {
		actions = append(actions, s.setMTU(s.MTU).UndoneBy(s.setMTU(s.Link.MTU)))
	}
	if address := s.Address.String(); s.lacksAddress() {
		give := change.Run("Give "+name+" the address "+address, "ip", "address", "replace", address, "dev", name)
		give.SharedSummary = "Give " + name + " its own address"
		take := change.Run("Take "+address+" off "+name, "ip", "address", "flush", "to", s.Address.Addr().String(), "dev", name)
		actions = append(actions, give.UndoneBy(take))
	}
	if s.DHCP && view.HasProgram("ifup") {
		actions = append(actions, change.Run("Ask the cloud for the address of "+name, "ifup", name).
			UndoneBy(change.Run("Give up the address of "+name, "ifdown", name)))
	}
	return actions
}

func (s Settings) setMTU(mtu int) change.Action {
	return change.Run(fmt.Sprintf("Set the MTU of %s to %d", s.Link.Name, mtu), "ip", "link", "set", "dev", s.Link.Name, "mtu",
		strconv.Itoa(mtu))
}
