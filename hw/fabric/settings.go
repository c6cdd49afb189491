package fabric

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// RiskChangeNetwork is the name of the risk of changing a network interface that is in use.
const RiskChangeNetwork = "change-network"

// ChangeNetwork declares that risk, for the steps that plan settings.
var ChangeNetwork = change.Risk{Name: RiskChangeNetwork, Warning: "An interface would be changed in a way that can cut your connection."}

// SettingsQueries are those that PlanSettings runs.
func SettingsQueries() []host.Query {
	return []host.Query{{Words: []string{"nmcli", "--get-values", "show"}, Deadline: 20 * time.Second}, NetplanQuery}
}

// Settings is what an interface should have. A zero field is left as it is.
type Settings struct {
	Link    hw.Interface
	Address netip.Prefix
	// DHCP takes the address that a cloud has assigned, and none of its routes.
	DHCP bool
	MTU  int
	Mode string // IPoIB's
	// Table is the interface's own routing table, where it shares its network with another.
	Table int
	// LacksRouting means that the table, its rule or the ARP settings are not in place.
	LacksRouting bool

	// Serves is the part of the set-up that its changes are for.
	Serves change.Part

	keepsDHCP bool
	// replaced is the address that an earlier run has given, where Address is to take its place.
	replaced netip.Prefix
}

func (s Settings) lacksAddress() bool {
	return s.Address.IsValid() && !slices.Contains(s.Link.Networks, s.Address)
}
func (s Settings) changesMTU() bool  { return s.MTU != 0 && s.MTU != s.Link.MTU }
func (s Settings) changesMode() bool { return s.Mode != "" && s.Mode != s.Link.Mode }

func (s Settings) changesAnything() bool {
	return s.lacksAddress() || s.changesMTU() || s.changesMode() || s.DHCP || s.LacksRouting
}

// Source is the address that the interface will send from: the one that it is given, or else the one that it has.
func (s Settings) Source() netip.Prefix {
	if s.Address.IsValid() {
		return s.Address
	}
	return s.Link.Address()
}

// UsesDHCP reports whether the interface is to take its address from the cloud, now or since an earlier run.
func (s Settings) UsesDHCP() bool { return s.DHCP || s.keepsDHCP }

// PlanSwitchOn switches on those of the interfaces that are off.
// With pause, it then waits a little for their links, and for the addresses that their owners may give them.
func PlanSwitchOn(links []hw.Interface, pause bool) ([]change.Action, error) {
	var actions []change.Action
	for _, link := range links {
		if err := CheckInterfaceName(link.Name); err != nil {
			return nil, err
		}
		if !link.Up {
			actions = append(actions, change.Run("Switch "+link.Name+" on", "ip", "link", "set", "dev", link.Name, "up").
				UndoneBy(change.Run("Switch "+link.Name+" off", "ip", "link", "set", "dev", link.Name, "down")))
		}
	}
	if last := len(actions) - 1; last >= 0 {
		if pause {
			actions[last] = actions[last].AndThen("sleep", "3")
		}
		actions[last].Replan = true
	}
	return actions, nil
}

// PlanSettings plans the settings, now and after every reboot, through whatever owns each interface.
// It plans nothing for an interface that has them. A service that owns several reads its files once.
func PlanSettings(ctx context.Context, survey *hw.Survey, all []Settings) ([]change.Action, error) {
	var actions, reloads []change.Action
	var atStake []string
	waitsForCloud := false
	for _, s := range withLowerMTUs(survey, all) {
		if !s.changesAnything() && !modeIsIgnored(survey.View, s.Link.Name) {
			continue
		}
		owned, err := s.planWithOwner(ctx, survey.View)
		if err != nil {
			return nil, err
		}
		actions, waitsForCloud = append(actions, change.Serving(s.Serves, owned.actions)...), waitsForCloud || s.DHCP
		isSame := func(other change.Action) bool { return slices.Equal(other.Command.Args, owned.reload.Command.Args) }
		if owned.reload != nil && !slices.ContainsFunc(reloads, isSame) {
			reloads = append(reloads, *owned.reload)
		}
		if survey.CarriesAdmin(s.Link.Name) {
			atStake = append(atStake, s.Link.Name)
		}
	}
	if err := checkWithNetplan(ctx, survey.View, actions); err != nil {
		return nil, err
	}
	for _, reload := range reloads {
		actions = change.ThenReload(actions, reload)
	}
	if waitsForCloud {
		actions = append(actions, change.Run("Wait for the cloud's answer", "sleep", "5"))
	}
	if len(actions) > 0 {
		actions[len(actions)-1].BouncesLink = true
	}
	if len(atStake) > 0 && len(actions) > 0 {
		actions[0].Risks = append(actions[0].Risks, change.Risk{Name: RiskChangeNetwork,
			Warning: atStake[len(atStake)-1] + " may carry your connection to this machine. " +
				"Unless you confirm within a minute that it still works, the change is taken back."})
		actions[0].NeedsConfirming = true
	}
	return actions, nil
}

func (s Settings) planWithOwner(ctx context.Context, view *host.View) (owned, error) {
	if err := CheckInterfaceName(s.Link.Name); err != nil {
		return owned{}, err
	}
	if s.lacksAddress() {
		s.replaced = OwnAddress(view, s.Link)
	}
	plan, err := ownerOf(ctx, view, s.Link)(ctx, view, s.withEarlier(view))
	if s.replaced.IsValid() && len(plan.actions) > 0 {
		plan.actions[0].Displaces = true
	}
	if err == nil && s.DHCP && len(plan.actions) == 0 && plan.reload == nil {
		err = fmt.Errorf("nothing here can ask the cloud for the address of %s; set it up for DHCP in the machine's network settings",
			s.Link.Name)
	}
	if s.LacksRouting {
		plan.actions = append(planARP(view, s.Link.Name), plan.actions...)
	}
	return plan, err
}

// withLowerMTUs first raises the MTU of what a VLAN, a bridge or a partition is built on, which limits its own.
// A bond sets that of its members itself.
func withLowerMTUs(survey *hw.Survey, all []Settings) []Settings {
	var expanded []Settings
	var add func(s Settings)
	add = func(s Settings) {
		for _, name := range s.Link.Below {
			lower := survey.Interface(name)
			isPlanned := slices.ContainsFunc(expanded, func(other Settings) bool { return other.Link.Name == name })
			// A bridge's other ports, such as those of virtual machines, are not ours to change.
			if s.Link.Kind != hw.Bond && s.Link.Kind != hw.Partition && lower.MTU < s.MTU && !isPlanned && len(survey.PortsNamed(name)) > 0 {
				add(Settings{Link: lower, MTU: s.MTU, Serves: s.Serves})
			}
		}
		expanded = append(expanded, s)
	}
	for _, s := range all {
		add(s)
	}
	return expanded
}

// ownWords are the words of the files that earlier runs have written for an interface.
func ownWords(view *host.View, link string) []string {
	written := ownNetworkdSettings(view, link)
	for _, file := range []string{netplanFile(link), ifupdownFile(link), modeRuleFile(link)} {
		written += "\n" + view.Text(file)
	}
	return strings.FieldsFunc(written, func(r rune) bool { return strings.ContainsRune(" \n=[]{},", r) })
}

// withEarlier adds the interface's present settings that an earlier run wrote and this one does not name.
// Our files are written whole, so those would otherwise be lost at the next boot.
func (s Settings) withEarlier(view *host.View) Settings {
	words := ownWords(view, s.Link.Name)
	for _, address := range s.Link.Networks {
		if !s.Address.IsValid() && slices.Contains(words, address.String()) {
			s.Address = address
		}
	}
	leavesConnectedMode := s.Mode == DatagramMode && s.Link.Mode == ConnectedMode
	if s.MTU == 0 && !leavesConnectedMode && slices.Contains(words, strconv.Itoa(s.Link.MTU)) {
		s.MTU = s.Link.MTU
	}
	if s.Mode == "" && slices.Contains(words, s.Link.Mode) {
		s.Mode = s.Link.Mode
	}
	if s.Mode == "" && modeIsIgnored(view, s.Link.Name) {
		s.Mode, s.MTU = ConnectedMode, cmp.Or(s.MTU, ConnectedMTU)
	}
	// Routing that works, and is not in our files, is the admin's own.
	if !s.LacksRouting && !slices.Contains(words, strconv.Itoa(s.Table)) {
		s.Table = 0
	}
	s.keepsDHCP = slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(strings.ToLower(word), "dhcp") })
	return s
}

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
	// The old address goes first: in one network, the kernel would drop the second along with the first.
	if s.replaced.IsValid() {
		actions = append(actions, s.take(s.replaced).UndoneBy(s.give(s.replaced)))
	}
	if s.lacksAddress() {
		actions = append(actions, s.give(s.Address).UndoneBy(s.take(s.Address)))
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

func (s Settings) give(address netip.Prefix) change.Action {
	name := s.Link.Name
	give := change.Run("Give "+name+" the address "+address.String(), "ip", "address", "replace", address.String(), "dev", name)
	give.SharedSummary = "Give " + name + " its own address"
	return give
}

func (s Settings) take(address netip.Prefix) change.Action {
	name := s.Link.Name
	take := change.Run("Take "+address.String()+" off "+name, "ip", "address", "flush", "to", address.Addr().String(), "dev", name)
	take.SharedSummary = "Take its present address off " + name
	return take
}
