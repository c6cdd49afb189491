package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/fabric"
	"rdma-setup/internal/system/change"
)

const (
	keyPortMode  = "network.port_mode"
	keyAddress   = "network.address"
	keyMTU       = "network.mtu"
	keyIPoIBMode = "network.ipoib_mode"
	keyFirewall  = "network.firewall"
	answerKeep   = "keep"
)

func settingsKeys() []key {
	return []key{
		{name: keyPortMode, about: "what dual-mode ports speak", allowed: []string{answerKeep, string(fabric.InfiniBand), string(fabric.Ethernet)}},
		{name: keyAddress, about: "the interface's address, such as 192.168.100.5/24; empty for none", perNode: true, check: optional(checking(fabric.ParseAddress))},
		{name: keyMTU, about: "the interface's largest packet; empty to keep it", check: optional(checking(fabric.ParseMTU))},
		{name: keyIPoIBMode, about: "the mode of IP over InfiniBand", allowed: []string{"datagram", "connected"}},
		{name: keyFirewall, about: "whether to open RDMA's ports to the interface's own network", allowed: []string{answerYes, answerNo}},
	}
}

// checking turns a parser into a check.
func checking[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}

// planPortMode asks only while no port has a link, which is how the wrong mode shows.
func planPortMode(ctx context.Context, l *look, s *hw.Survey, p *plan) error {
	mode := first(l.answers[keyPortMode])
	if !slices.ContainsFunc(s.Adapters, fabric.MayBeDualMode) {
		return nil
	}
	if !slices.ContainsFunc(s.Ports(), hw.Port.Linked) {
		mode = l.choose(keyPortMode, "No port has a link. Many of these cards can speak either; what is at the other end?",
			Option{Value: answerKeep, Label: "Leave the ports as they are", Hint: "check the cable first", Recommended: true},
			Option{Value: string(fabric.InfiniBand), Label: "InfiniBand"}, Option{Value: string(fabric.Ethernet), Label: "Ethernet"})
	}
	if mode == "" || mode == answerKeep {
		return nil
	}
	actions, firmware := fabric.PlanPortMode(s, fabric.Mode(mode))
	if firmware {
		p.reboot = "The adapter takes its new mode at the next boot."
		if !l.HasProgram("mstconfig") {
			install, err := l.supply.Ensure(ctx, l.View, []string{"mstflint"})
			if actions = append(install, actions...); err != nil {
				return err
			}
		}
	} else if len(actions) > 0 {
		actions[len(actions)-1].Replan = true
	}
	p.actions = actions
	return nil
}

// chooseLink picks the interface to set up: one that works, or else one that is cabled.
func chooseLink(l *look, links []hw.Link) (hw.Link, error) {
	rank := func(link hw.Link) int {
		return slices.Index([]bool{link.Port.Active() && len(link.Networks) > 0, link.Port.Active(), link.Port.Linked(), true}, true)
	}
	links = slices.Clone(links)
	slices.SortStableFunc(links, func(a, b hw.Link) int { return rank(a) - rank(b) })
	name := cmp.Or(first(l.answers[keyInterface]), links[0].Name)
	if len(links) > 1 && len(links[0].Networks) == 0 {
		var options []Option
		for i, link := range links {
			options = append(options, Option{Value: link.Name, Label: link.Name, Hint: link.Port.String() + ", " + link.Port.State, Recommended: i == 0})
		}
		name = l.choose(keyInterface, "Which interface do you want to set up?", options...)
	}
	if i := slices.IndexFunc(links, func(link hw.Link) bool { return link.Name == name }); i >= 0 {
		return links[i], nil
	}
	return hw.Link{}, fmt.Errorf("%s names %s, which is not the interface of an RDMA port here", keyInterface, name)
}

// planSettings asks for an address where the interface has none, and plans whatever the answers want changed.
func planSettings(ctx context.Context, l *look, s *hw.Survey, link hw.Link) (actions []change.Action, err error) {
	settings := fabric.Settings{Link: link}
	// An idle IPoIB interface is normal, and is switched on only to give it an address.
	if !link.Up && !link.Port.InfiniBand {
		return settings.Plan(ctx, l.View)
	}
	if settings.Address, settings.DHCP, err = askAddress(ctx, l, link); err != nil {
		return nil, err
	}
	isNew := len(link.Networks) == 0 && settings.Address.IsValid()
	mode, mtu := first(l.answers[keyIPoIBMode]), first(l.answers[keyMTU])
	if isNew && link.Port.InfiniBand {
		mode = l.choose(keyIPoIBMode, "Which mode should "+link.Name+" use? Every node should have the same.",
			Option{Value: "datagram", Label: "Datagram", Hint: "works on every card", Recommended: true},
			Option{Value: "connected", Label: "Connected", Hint: "faster TCP on older cards; newer ones refuse it"})
	} else if isNew {
		mtu = l.write(keyMTU, fmt.Sprintf("Largest packet (MTU)? Leave it empty to keep %d. 9000 is faster, if every node and switch has it:", link.MTU), optional(checking(fabric.ParseMTU)))
	}
	if link.Port.InfiniBand {
		if settings.Mode = mode; mode == "connected" {
			mtu = cmp.Or(mtu, "65520")
		}
	}
	if mtu != "" {
		if settings.MTU, err = fabric.ParseMTU(mtu); err != nil {
			return nil, err
		}
	}
	if link.Up || settings.Address.IsValid() {
		actions, err = settings.Plan(ctx, l.View)
	}
	if err != nil || len(actions) == 0 {
		return planFirewall(ctx, l, s), err
	}
	// The firewall can be judged only once the address is there.
	actions[len(actions)-1].Replan = true
	return actions, nil
}

func askAddress(ctx context.Context, l *look, link hw.Link) (address netip.Prefix, dhcp bool, err error) {
	value := first(l.answers[keyAddress])
	if hw.AssignsAddresses(l.View) {
		if value != "" {
			return address, false, errors.New(hw.Cloud(l.View) + " drops traffic from an address that it did not assign, so leave " + keyAddress + " empty")
		}
		return address, len(link.Networks) == 0 && !link.Port.InfiniBand, nil
	}
	others := fabric.NetworksBeside(l.View, link.Name)
	vet := func(value string) (err error) {
		if address, err = fabric.ParseAddress(value); err != nil {
			return err
		}
		return others.Clash(address)
	}
	if len(link.Networks) == 0 {
		q := question{key: keyAddress, kind: Text, Question: Question{Check: optional(vet),
			Prompt: link.Name + " has no IP address. Give each node its own, in one network:"}}
		if link.Port.InfiniBand {
			q.Prompt = link.Name + " has no IP address. Many programs need one to connect; leave it empty for none:"
		}
		// Nobody would see a suggestion in an unattended run, and two nodes might get the same.
		if had := l.baseline[addressOf(link.Name)]; had != "" && vet(had) == nil {
			q.Default = []string{had}
		} else if l.attended {
			q.Default = []string{others.Suggest()}
		}
		value = first(l.ask(q))
	}
	if value == "" {
		return netip.Prefix{}, false, nil
	}
	if err = vet(value); err == nil && !slices.Contains(link.Networks, address) && (l.isAnswered(keyAddress) || !l.attended) {
		err = fabric.CheckUnused(ctx, l.View, link.Name, address)
	}
	return address, false, err
}

func planFirewall(ctx context.Context, l *look, s *hw.Survey) []change.Action {
	holes := fabric.Blocked(ctx, s)
	if len(holes) == 0 || l.choose(keyFirewall, "The firewall blocks ports that RDMA or its test needs. Open them?",
		Option{Value: answerYes, Label: "Open them", Hint: "only on " + holes[0].Link + ", only to " + holes[0].Network.String(), Recommended: true},
		Option{Value: answerNo, Label: "Leave the firewall alone"}) != answerYes {
		return nil
	}
	return fabric.PlanHoles(ctx, l.View, holes)
}
