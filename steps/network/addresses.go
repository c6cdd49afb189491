package network

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

// addAddresses fills in the address of each target that is to get one.
func addAddresses(ctx context.Context, look *step.Look, targets []target, all []fabric.Settings) error {
	if hw.AssignsAddresses(look.View) {
		for i, t := range targets {
			all[i].DHCP = len(t.holder.Networks) == 0 && !t.link.Port.InfiniBand
		}
		return refuseOwnAddress(look)
	}
	if len(targets) == 0 || len(foundLinks(look)) > 0 {
		return addFoundAddresses(ctx, look, targets, all)
	}
	first := firstToAddress(look, targets)
	layout := askLayout(look, targets[first:])
	addresses, err := askAddresses(look, targets[first:], layout)
	// A suggestion that is still to be shown is not probed for.
	decided := look.IsAnswered(addressKey) || !look.Attended
	for i, address := range addresses {
		holder := targets[first+i].holder
		// A rail that somebody else has addressed keeps what it has.
		if i > 0 && len(holder.Networks) > 0 && !slices.Contains(holder.Networks, address) && !fabric.HasOwnAddress(look.View, holder) {
			continue
		}
		all[first+i].Address = address
		if err == nil && decided && !slices.Contains(holder.Networks, address) {
			err = fabric.CheckUnused(ctx, look.View, holder.Name, address)
		}
	}
	return err
}

func refuseOwnAddress(look *step.Look) error {
	if addressKey.Value(look) == "" {
		return nil
	}
	return errors.New(hw.Cloud(look.View) + " drops traffic from an address that it did not assign, so leave " + addressKey.Name + " empty")
}

// firstToAddress finds the target that the answered address is for: the one that has it, or else the first without one.
func firstToAddress(look *step.Look, targets []target) int {
	given, _ := netip.ParsePrefix(addressKey.Value(look))
	for _, is := range []func(t target) bool{
		func(t target) bool { return slices.Contains(t.holder.Networks, given) },
		func(t target) bool { return len(t.holder.Networks) == 0 },
		func(t target) bool { return fabric.HasOwnAddress(look.View, t.holder) },
	} {
		if i := slices.IndexFunc(targets, is); i >= 0 {
			return i
		}
	}
	return 0
}

// askLayout asks only somebody who is there. An answers file with just an address has always meant one interface.
func askLayout(look *step.Look, targets []target) fabric.Layout {
	layout := railsKey.Value(look)
	isBare := func(t target) bool { return len(t.holder.Networks) == 0 }
	if look.Attended && !look.Repairing && slices.ContainsFunc(targets[1:], isBare) {
		layout = look.Choose(railsKey, "How should "+describeTargets(targets)+" be addressed? Every node should do the same.",
			step.Option{Value: string(fabric.Separate), Label: "A network for each rail", Hint: "simplest", Recommended: true},
			step.Option{Value: string(fabric.Shared), Label: "One network for all", Hint: "adds ARP settings and routing rules"},
			step.Option{Value: string(fabric.FirstOnly), Label: "Only " + targets[0].holder.Name, Hint: "the others get no address"})
	}
	if layout == "" || len(targets) == 1 {
		return fabric.FirstOnly
	}
	return fabric.Layout(layout)
}

// askAddresses returns those of the first targets, which may be none.
func askAddresses(look *step.Look, targets []target, layout fabric.Layout) ([]netip.Prefix, error) {
	others := fabric.NetworksBeside(look.Survey(), targets[0].holder.Name)
	spread := func(value string) ([]netip.Prefix, error) {
		address, err := fabric.ParseAddress(value)
		if err != nil {
			return nil, err
		}
		addresses, err := layout.Spread(address, len(targets))
		for i := 0; err == nil && i < len(addresses); i++ {
			err = fabric.NetworksBeside(look.Survey(), targets[i].holder.Name).Clash(addresses[i])
		}
		return addresses, err
	}
	value := addressKey.Value(look)
	if holder := targets[0].holder; len(holder.Networks) == 0 {
		key := addressKey
		key.Check = parses(spread)
		suggestion := lastAddress(look, targets[0].link.Name)
		if key.Check(suggestion) != nil {
			suggestion = ""
		}
		// Nobody would see a new suggestion in an unattended run, and two nodes might get the same.
		if suggestion == "" && look.Attended {
			suggestion = others.Suggest(layout, len(targets))
		}
		value = look.Enter(key, addressPrompt(targets, layout), suggestion)
	}
	if value == "" {
		return nil, nil
	}
	addresses, err := spread(value)
	if err != nil {
		return nil, err
	}
	return addresses, nil
}

func addressPrompt(targets []target, layout fabric.Layout) string {
	name, isInfiniBand := targets[0].holder.Name, targets[0].link.Port.InfiniBand
	prompt := "The address of " + name + ", the first rail. "
	switch {
	case layout == fabric.Separate:
		prompt += "Each further rail gets the same one in the next network"
	case layout == fabric.Shared:
		prompt += "The network is divided among the rails, and each gets the same place in its part"
	case isInfiniBand:
		prompt = name + " has no IP address. Many programs need one to connect"
	default:
		prompt = name + " has no IP address. Give each node its own, in one network"
	}
	if isInfiniBand {
		prompt += "; leave it empty for none"
	}
	return prompt + ":"
}
