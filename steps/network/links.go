package network

import (
	"context"
	"net/netip"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/step"
)

// This file is for a node of a cluster, whose rails and addresses follow from the cables that its leader has found.

// foundLinks is empty where the admin has since named an address or an interface of their own.
func foundLinks(look *step.Look) (links []fabric.Link) {
	if addressKey.Value(look)+interfaceKey.Value(look) != "" {
		return nil
	}
	for _, answer := range linksKey.Values(look) {
		link, _ := fabric.ParseLink(answer) // its key has vetted it
		links = append(links, link)
	}
	return links
}

func neighbours(answers step.Answers) (all []fabric.Neighbour) {
	for _, answer := range answers[neighboursKey.Name] {
		neighbour, _ := fabric.ParseNeighbour(answer) // its key has vetted it
		all = append(all, neighbour)
	}
	return all
}

func recallCables(survey *hw.Survey, look *step.Look) {
	for _, link := range foundLinks(look) {
		if survey.Cabled == nil {
			survey.Cabled = map[string]netip.Prefix{}
		}
		survey.Cabled[link.Interface] = link.Address
	}
}

// planLooking only makes the ports ready for their cables to be found.
func planLooking(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	if err = planPortMode(ctx, look, &p); err == nil && len(p.Actions) == 0 {
		p.Actions, err = planSwitchOn(look)
	}
	if len(p.Actions) > 0 || look.Awaits("kernel") {
		p.Pending = "Then the cables are found, and each network gets its addresses."
		announceRename(look, &p)
	}
	return p, err
}

func planSwitchOn(look *step.Look) ([]step.Action, error) {
	var links []hw.Interface
	for _, name := range lookFromKey.Values(look) {
		link := look.Survey().Interface(name)
		for _, lower := range link.Below {
			links = append(links, look.Survey().Interface(lower))
		}
		links = append(links, link)
	}
	// The leader waits for the links, but it cannot know of an address that is yet to come.
	isWatched := func(link hw.Interface) bool { return fabric.IsWatched(look.View, link) }
	actions, err := fabric.PlanSwitchOn(links, slices.ContainsFunc(links, isWatched))
	for i := range actions {
		actions[i].Summary += ", to see where its cable leads"
	}
	return actions, err
}

// planLinks makes the software devices, if there are to be any, and gives the addresses, all in one plan.
func planLinks(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	p.Lead, p.Facts = "These ports lead to the other nodes.", portFacts(survey)
	var names []string
	links := foundLinks(look)
	for _, link := range links {
		names = append(names, link.Interface)
	}
	targets, err := planTargets(look, names, &p)
	if err != nil {
		return p, err
	}
	for i, link := range links {
		targets[i].address = link.Address
	}
	err = planSettings(ctx, look, targets, &p)
	return p, err
}

// addFoundAddresses refuses an address that has come into other use since the cables were found.
func addFoundAddresses(ctx context.Context, look *step.Look, targets []target, all []fabric.Settings) error {
	for i, t := range targets {
		all[i].Address = t.address
		if !t.address.IsValid() || slices.Contains(t.holder.Networks, t.address) {
			continue
		}
		if err := fabric.NetworksBeside(look.Survey(), t.holder.Name).Clash(t.address); err != nil {
			return err
		}
		if err := fabric.CheckUnused(ctx, look.View, t.holder.Name, t.address); err != nil {
			return err
		}
	}
	return nil
}
