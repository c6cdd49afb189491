package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

// request is all that the answers ask of this node.
type request struct {
	shares     []share
	remotes    []remote
	srpClients []string
	rdsPeer    string
}

func readRequest(look *step.Look) request {
	serve, attach, srpClients := wanted(look)
	r := request{parseAll(serve, parseShare), parseAll(attach, parseRemote), srpClients, rdsKey.Value(look)}
	// A repair proves again what is set up. It does not bring back what has been undone since.
	if look.Repairing {
		r.shares, r.remotes = ownShares(look.View), ownRemotes(look.View)
	}
	// One answers file may go to the server too.
	r.remotes = slices.DeleteFunc(r.remotes, func(one remote) bool {
		return one.host == look.Hostname() ||
			slices.ContainsFunc(look.Addresses(), func(own step.Address) bool { return own.Prefix.Addr().String() == one.host })
	})
	return r
}

func (r request) sides(onInfiniBand bool) []side {
	var sides []side
	for _, s := range r.shares {
		sides = append(sides, s.protocol.facts().Serve)
	}
	for _, one := range r.remotes {
		attach := one.protocol.facts().Attach
		if one.protocol == srp && onInfiniBand {
			attach.Packages = userspace.RoleNamed("srp").Packages
		}
		sides = append(sides, attach)
	}
	if r.rdsPeer != "" {
		sides = append(sides, rdsSide)
	}
	return sides
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "The fabric can carry storage: a folder for every node, or a disk for one."
	for _, s := range parseAll(serveKey.Values(look), parseShare) {
		p.Add(step.Neutral, "Serves", s.path, s.protocol.facts().Title)
	}
	for _, r := range parseAll(attachKey.Values(look), parseRemote) {
		p.Add(step.Neutral, "Attaches", strings.TrimPrefix(r.String(), string(r.protocol)+"://"), r.protocol.facts().Title)
	}
	if err := checkRecords(look.View); err != nil {
		return p, err
	}
	toAskMore, err := ask(ctx, look, &p.Report)
	if err != nil {
		return waitForNetwork(look, p, err)
	}
	r := readRequest(look)
	sides := r.sides(look.Survey().HasInfiniBand())
	if toAskMore != nil {
		sides = append(sides, *toAskMore)
	}
	switch {
	case len(sides) == 0:
		p.Summarise(step.Skipped, "nothing was asked for")
		return p, nil
	case !look.HasSystemd():
		return p, errors.New("storage is kept across a reboot by systemd, which this machine does not run")
	}
	// What would be refused is refused before anything is installed.
	actions, err := r.plan(ctx, look)
	if finding, ok := errors.AsType[*step.Finding](err); ok && finding.Code == inUse.Code && look.Awaits("storage") {
		p.Pending = "The rest is planned once that has been taken back. " + finding.Observed
		return p, nil
	}
	if err != nil {
		return waitForNetwork(look, p, err)
	}
	if err := planNeeds(ctx, look, &p, sides); err != nil {
		return p, err
	}
	step.ReplanAfter(p.Actions)
	p.Actions = slices.Concat(planInitiators(look.View, r.remotes), p.Actions, actions)
	return p, nil
}

// waitForNetwork turns the lack of an address into a wait, while the Network step has not given one yet.
func waitForNetwork(look *step.Look, p step.Plan, err error) (step.Plan, error) {
	if finding, ok := errors.AsType[*step.Finding](err); ok && finding.Code == offFabric.Code && look.Awaits("kernel", "network") {
		if _, none := servingEndpoints(look.Survey(), ""); none != nil || !look.RunsPrograms() {
			p.Pending = "Storage is planned once the earlier steps have made their changes. " + text.Sentence(finding.Observed)
			return p, nil
		}
	}
	return p, err
}

func (r request) plan(ctx context.Context, look *step.Look) (actions []step.Action, err error) {
	if len(r.shares) > 0 {
		own, err := servingEndpoints(look.Survey(), interfaceKey.Value(look))
		if err != nil {
			return nil, err
		}
		if actions, err = (server{look, own, clientsKey.Values(look), r.srpClients, r.shares}).plan(ctx); err != nil {
			return nil, err
		}
	}
	for i, one := range r.remotes {
		if j := slices.IndexFunc(r.remotes[:i], func(other remote) bool { return other.name() == one.name() }); j >= 0 {
			return nil, fmt.Errorf("%q and %q would take the same place; keep one of them", r.remotes[j], one)
		}
		more, err := planAttach(ctx, look, one)
		if err != nil {
			return nil, err
		}
		actions = append(actions, attachKey.Serving(one.String(), more)...)
	}
	return actions, nil
}
