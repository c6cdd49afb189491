package storage

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/step"
)

// admitBySRP names the port that serves and the ports that may attach, which is how SRP knows both.
func (s server) admitBySRP(ctx context.Context, one share, earlier record, into *record) error {
	clients := s.srpClients
	if len(clients) == 0 {
		clients = s.clients
	}
	if len(clients) == 0 && s.look.Peer != "" {
		clients = []string{peers.Host(s.look.Peer)}
	}
	into.Named, into.Initiators = clients, earlier.Initiators
	// A client that is switched off today must not lose its place.
	if !slices.Equal(earlier.Named, clients) || len(earlier.Initiators) == 0 {
		initiators, err := s.initiators(ctx, clients)
		if err != nil {
			return err
		}
		into.Initiators = initiators
	}
	into.Target = firstGID(s.look.View, s.own[0].link.Port)
	into.LUN = cmp.Or(earlier.LUN, s.freeLUN(one, into.Target))
	return nil
}

// freeLUN numbers a new disk so that it meets neither one that is served, nor another new one of this plan.
func (s server) freeLUN(one share, target string) string {
	view, taken := s.look.View, map[string]bool{}
	for _, name := range view.List(targetDir + "srpt/0x" + target + "/tpgt_1/lun") {
		taken[strings.TrimPrefix(name, "lun_")] = true
	}
	for _, served := range ownShares(view) {
		taken[recordOf(view, served.name()).LUN] = true
	}
	isNew := func(other share) bool { return other.protocol == srp && !hasBegun(view, other.name()) }
	before := slices.Index(slices.DeleteFunc(slices.Clone(s.shares), func(other share) bool { return !isNew(other) }), one)
	for lun := 0; ; lun++ {
		switch {
		case taken[strconv.Itoa(lun)]:
		case before <= 0:
			return strconv.Itoa(lun)
		default:
			before--
		}
	}
}

func (s server) initiators(ctx context.Context, clients []string) ([]string, error) {
	const fix = "Name each node that may attach it in storage.srp_clients: by its address while it is up, or by its port's GUID."
	var initiators []string
	for _, client := range clients {
		guid := client
		if strings.Contains(client, "/") {
			continue
		}
		if !plainGUID().MatchString(client) {
			found, err := findServer(ctx, s.look, client)
			if err != nil {
				return nil, err
			}
			var known bool
			guid, known = portGUID(ctx, s.look.View, found.address)
			if !known {
				return nil, offFabric.Finding(client, "SRP knows a node by its port's GUID, and "+client+" does not answer to tell it.", fix)
			}
		}
		initiators = append(initiators, "fe80000000000000"+guid)
	}
	if len(initiators) == 0 {
		return nil, offFabric.Finding(string(srp), "SRP serves only to nodes that are named, and none is.", fix)
	}
	return initiators, nil
}

func firstGID(view *step.View, port hw.Port) string {
	return strings.ReplaceAll(view.Text(port.File("gids/0")), ":", "")
}
