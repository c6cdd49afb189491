package network

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

// connectedMTU is the largest packet of IPoIB's connected mode.
const connectedMTU = 65520

// planSettings asks for addresses where the targets have none, and plans whatever the answers want changed.
func planSettings(ctx context.Context, look *step.Look, targets []target) ([]step.Action, error) {
	// Ethernet is switched on first. An idle IPoIB interface is normal, and is switched on only to get an address.
	ethernet := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return t.link.Port.InfiniBand })
	if actions, err := switchOn(ethernet); err != nil || len(actions) > 0 {
		return actions, err
	}
	all := make([]fabric.Settings, len(targets))
	for i, t := range targets {
		all[i].Link = t.holder
	}
	if err := addAddresses(ctx, look, targets, all); err != nil {
		return nil, err
	}
	if err := addPacketSizes(look, targets, all); err != nil {
		return nil, err
	}
	addRouting(ctx, look, all)
	var wanted []target
	var settings []fabric.Settings
	for i, t := range targets {
		if t.holder.Up || all[i].Address.IsValid() {
			wanted, settings = append(wanted, t), append(settings, all[i])
		}
	}
	actions, err := switchOn(wanted)
	if err != nil {
		return nil, err
	}
	changes, err := fabric.PlanSettings(ctx, look.Survey(), settings)
	if actions = append(actions, changes...); err != nil || len(actions) > 0 {
		// The firewall can be judged only once the addresses are there.
		step.ReplanAfter(actions)
		return actions, err
	}
	return planFirewall(ctx, look), nil
}

// switchOn covers each target's own interface, and then the one above it that holds the address.
func switchOn(targets []target) ([]step.Action, error) {
	var links []hw.Interface
	for _, t := range targets {
		for _, link := range []hw.Interface{t.link.Base(), t.holder} {
			if !slices.ContainsFunc(links, func(other hw.Interface) bool { return other.Name == link.Name }) {
				links = append(links, link)
			}
		}
	}
	return fabric.PlanSwitchOn(links)
}

// addPacketSizes asks only where an interface is getting its first address. An empty mode and an MTU of 0 change nothing.
func addPacketSizes(look *step.Look, targets []target, all []fabric.Settings) error {
	first := slices.IndexFunc(all, func(s fabric.Settings) bool { return len(s.Link.Networks) == 0 && s.Address.IsValid() })
	mode := ipoibModeKey.Value(look)
	switch {
	case first < 0:
	case !targets[first].link.Port.InfiniBand:
		const prompt = "Largest packet (MTU)? Leave it empty to keep %d. 9000 is faster, if every node and switch has it:"
		look.Enter(mtuKey, fmt.Sprintf(prompt, all[first].Link.MTU), "")
	case !refusesConnectedMode(look.Survey(), targets[first].link):
		mode = look.Choose(ipoibModeKey, "Which mode should "+describeTargets(targets)+" use? Every node should have the same.",
			step.Option{Value: datagramMode, Label: "Datagram", Hint: "works on every card", Recommended: true},
			step.Option{Value: connectedMode, Label: "Connected", Hint: "faster TCP on this older card"})
	}
	mtu, given := mtuKey.Value(look)
	for i, t := range targets {
		all[i].MTU = mtu
		if !t.link.Port.InfiniBand {
			continue
		}
		if mode == connectedMode && refusesConnectedMode(look.Survey(), t.link) {
			return errors.New(t.link.Name + " is on a card whose driver has only datagram mode; set " + ipoibModeKey.Name + " to datagram")
		}
		// A bond has no mode of its own.
		if t.holder.Kind != hw.Bond {
			all[i].Mode = mode
		}
		if mode == connectedMode && !given {
			all[i].MTU = connectedMTU
		}
	}
	return nil
}

// refusesConnectedMode knows that from ConnectX-4 on, the card does IPoIB's work itself, and only in datagram mode.
// NVIDIA's own driver can be told not to.
func refusesConnectedMode(survey *hw.Survey, link hw.Link) bool {
	family := survey.AdapterOf(link.Device.Name).Family
	return family != nil && family.Name == "mlx5" && link.Device.Card() != "Connect-IB" && link.Mode != connectedMode &&
		survey.Text("/sys/module/ib_ipoib/parameters/ipoib_enhanced") != "0"
}

// addRouting gives a table of its own to each interface that will share its network with another rail.
func addRouting(ctx context.Context, look *step.Look, all []fabric.Settings) {
	var everyRail []fabric.Settings
	for _, link := range look.Survey().RailLinks() {
		i := slices.IndexFunc(all, func(s fabric.Settings) bool { return link.Carries(s.Link.Name) })
		if i < 0 {
			everyRail = append(everyRail, fabric.Settings{Link: link.Holder()})
		} else {
			everyRail = append(everyRail, all[i])
		}
	}
	for i, s := range all {
		rail := slices.IndexFunc(everyRail, func(other fabric.Settings) bool { return other.Link.Name == s.Link.Name })
		shares := slices.ContainsFunc(everyRail, func(other fabric.Settings) bool {
			return other.Link.Name != s.Link.Name && other.Source().Overlaps(s.Source())
		})
		// From files alone, only the network may be known, and not the address in it.
		if rail < 0 || !shares || s.Source() == s.Source().Masked() {
			continue
		}
		all[i].Table = fabric.TableOf(rail)
		// A network service takes a moment over what was just written, and the proof waits for that.
		justWritten := look.Changed && fabric.HasRoutingOnFile(look.View, s.Link.Name, s.Source())
		all[i].LacksRouting = !justWritten && !fabric.RoutesBySource(ctx, look.View, s.Link.Name, s.Source())
	}
}

func planFirewall(ctx context.Context, look *step.Look) []step.Action {
	holes := fabric.Blocked(ctx, look.Survey())
	if len(holes) == 0 {
		return nil
	}
	scope := "only on " + holes[0].Link + ", only to " + holes[0].Network.String()
	if holes[0].Link != holes[len(holes)-1].Link {
		scope = "only on the rails, each only to its own network"
	}
	open := look.Confirm(firewallKey, "The firewall blocks ports that RDMA or its test needs. Open them?",
		step.Option{Value: step.Yes, Label: "Open them", Hint: scope, Recommended: true},
		step.Option{Value: step.No, Label: "Leave the firewall alone"})
	if !open {
		return nil
	}
	return fabric.PlanHoles(ctx, look.View, holes)
}
