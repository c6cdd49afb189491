package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/steps/step"
)

// connectedMTU is the largest packet of IPoIB's connected mode.
const connectedMTU = 65520

// planSettings asks for an address where the interface has none, and plans whatever the answers want changed.
func planSettings(ctx context.Context, look *step.Look, link hw.Link) (actions []step.Action, err error) {
	settings := fabric.Settings{Link: link}
	// An Ethernet interface is switched on first. An idle IPoIB one is normal, and is switched on only to get an address.
	if !link.Up && !link.Port.InfiniBand {
		return settings.Plan(ctx, look.View)
	}
	if hw.AssignsAddresses(look.View) {
		settings.DHCP = len(link.Networks) == 0 && !link.Port.InfiniBand
		err = refuseOwnAddress(look)
	} else {
		settings.Address, err = askAddress(ctx, look, link)
	}
	if err != nil {
		return nil, err
	}
	settings.Mode, settings.MTU = askPacketSize(look, link, len(link.Networks) == 0 && settings.Address.IsValid())
	if link.Up || settings.Address.IsValid() {
		if actions, err = settings.Plan(ctx, look.View); err != nil {
			return nil, err
		}
	}
	if len(actions) == 0 {
		return planFirewall(ctx, look), nil
	}
	// The firewall can be judged only once the address is there.
	step.ReplanAfter(actions)
	return actions, nil
}

func refuseOwnAddress(look *step.Look) error {
	if addressKey.Value(look) == "" {
		return nil
	}
	return errors.New(hw.Cloud(look.View) + " drops traffic from an address that it did not assign, so leave " + addressKey.Name + " empty")
}

// askPacketSize asks only for an interface that is getting its first address. An empty mode and an MTU of 0 change nothing.
func askPacketSize(look *step.Look, link hw.Link, isNew bool) (mode string, mtu int) {
	mtu, given := mtuKey.Value(look)
	if !link.Port.InfiniBand {
		if isNew {
			const prompt = "Largest packet (MTU)? Leave it empty to keep %d. 9000 is faster, if every node and switch has it:"
			look.Enter(mtuKey, fmt.Sprintf(prompt, link.MTU), "")
		}
		return "", mtu
	}
	mode = ipoibModeKey.Value(look)
	if isNew {
		mode = look.Choose(ipoibModeKey, "Which mode should "+link.Name+" use? Every node should have the same.",
			step.Option{Value: datagramMode, Label: "Datagram", Hint: "works on every card", Recommended: true},
			step.Option{Value: connectedMode, Label: "Connected", Hint: "faster TCP on older cards; newer ones refuse it"})
	}
	if mode == connectedMode && !given {
		mtu = connectedMTU
	}
	return mode, mtu
}

// askAddress returns the zero address where the interface is to get none.
func askAddress(ctx context.Context, look *step.Look, link hw.Link) (netip.Prefix, error) {
	others := fabric.NetworksBeside(look.View, link.Name)
	parse := func(value string) (netip.Prefix, error) {
		address, err := fabric.ParseAddress(value)
		if err != nil {
			return address, err
		}
		return address, others.Clash(address)
	}
	value := addressKey.Value(look)
	if len(link.Networks) == 0 {
		prompt := link.Name + " has no IP address. Give each node its own, in one network:"
		if link.Port.InfiniBand {
			prompt = link.Name + " has no IP address. Many programs need one to connect; leave it empty for none:"
		}
		key := addressKey
		key.Check = parses(parse)
		suggestion := lastAddress(look, link.Name)
		if key.Check(suggestion) != nil {
			suggestion = ""
		}
		// Nobody would see a new suggestion in an unattended run, and two nodes might get the same.
		if suggestion == "" && look.Attended {
			suggestion = others.Suggest()
		}
		value = look.Enter(key, prompt, suggestion)
	}
	if value == "" {
		return netip.Prefix{}, nil
	}
	address, err := parse(value)
	// A suggestion that is still to be shown is not probed for.
	decided := look.IsAnswered(addressKey) || !look.Attended
	if err == nil && decided && !slices.Contains(link.Networks, address) {
		err = fabric.CheckUnused(ctx, look.View, link.Name, address)
	}
	return address, err
}

func planFirewall(ctx context.Context, look *step.Look) []step.Action {
	holes := fabric.Blocked(ctx, look.Survey())
	if len(holes) == 0 {
		return nil
	}
	scope := "only on " + holes[0].Link + ", only to " + holes[0].Network.String()
	open := look.Confirm(firewallKey, "The firewall blocks ports that RDMA or its test needs. Open them?",
		step.Option{Value: step.Yes, Label: "Open them", Hint: scope, Recommended: true},
		step.Option{Value: step.No, Label: "Leave the firewall alone"})
	if !open {
		return nil
	}
	return fabric.PlanHoles(ctx, look.View, holes)
}
