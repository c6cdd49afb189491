package storage

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

// endpoint is an address that is reached through one of this node's RDMA ports.
type endpoint struct {
	address netip.Addr
	link    hw.Link
	// holder is the interface that has this node's own address there.
	holder hw.Interface
}

// servingEndpoints lists this node's own addresses to serve on. Disks use the first.
func servingEndpoints(survey *hw.Survey, named string) ([]endpoint, error) {
	links := survey.RailLinks()
	if named != "" {
		links = slices.DeleteFunc(slices.Clone(survey.Links), func(link hw.Link) bool { return !link.Carries(named) })
	}
	var own []endpoint
	for _, link := range links {
		holder := link.Holder()
		if named != "" {
			holder = link.HolderNamed(named)
		}
		if holder.Address().IsValid() {
			own = append(own, endpoint{holder.Address().Addr(), link, holder})
		}
	}
	if len(own) == 0 {
		return nil, offFabric.Finding(named, "This node has no IP address on "+cmp.Or(named, "the fabric")+" to serve from.",
			"Give it one in the Network step: rdma-setup --only network.")
	}
	return own, nil
}

func resolve(ctx context.Context, view *step.View, name string) (netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return address, nil
	}
	output, _ := view.Query(ctx, "getent", "ahostsv4", name)
	address, err := netip.ParseAddr(step.First(strings.Fields(output)))
	if err != nil {
		return address, offFabric.Finding(name, "No address is known for "+name+".", "Give its address on the fabric in place of its name.")
	}
	return address, nil
}

// findServer refuses a node that would not be reached over RDMA. A node's name usually stands for its management address.
func findServer(ctx context.Context, look *step.Look, name string) (endpoint, error) {
	address, err := resolve(ctx, look.View, name)
	if err != nil {
		return endpoint{}, err
	}
	survey := look.Survey()
	if found, ok := reachedOverRDMA(survey, address); ok {
		return found, nil
	}
	fix := "Give this node an address in the Network step first: rdma-setup --only network."
	if own, err := servingEndpoints(survey, ""); err == nil {
		fix = "Give the address that " + name + " has in " + own[0].holder.Address().Masked().String() + "."
	}
	return endpoint{}, offFabric.Finding(name, address.String()+" is not reached through one of the fabric's ports.", fix)
}

func reachedOverRDMA(survey *hw.Survey, address netip.Addr) (endpoint, bool) {
	var routed *endpoint
	for _, link := range survey.Links {
		for _, stacked := range link.Stack() {
			found := endpoint{address, link, stacked}
			switch {
			case survey.Role(link.Port) == hw.Management:
			case slices.ContainsFunc(stacked.Networks, func(network netip.Prefix) bool { return network.Contains(address) }):
				return found, true
			case routed == nil && survey.RouteTo(address) == stacked.Name && stacked.Address().IsValid():
				routed = &found
			}
		}
	}
	if routed == nil {
		return endpoint{}, false
	}
	return *routed, true
}

// neighbourScript sends one empty packet, so that the kernel learns a neighbour's hardware address.
const neighbourScript = `for try in 1 2 3; do ip neighbour show "$1" | grep lladdr && exit; echo >"/dev/udp/$1/9"; sleep 1; done`

var hardwareAddress = lazy.Regexp(`lladdr (\S+)`)

// portGUID works a neighbour's GUID out from its hardware address. IPoIB's ends in it, and RoCE makes it of the MAC.
func portGUID(ctx context.Context, view *step.View, address netip.Addr) (string, bool) {
	output, _ := view.Query(ctx, "bash", "-c", neighbourScript, "bash", address.String())
	match := hardwareAddress().FindStringSubmatch(output)
	if match == nil {
		return "", false
	}
	bytes, err := net.ParseMAC(match[1])
	switch {
	case err != nil:
		return "", false
	case len(bytes) == 6:
		bytes = []byte{bytes[0] ^ 2, bytes[1], bytes[2], 0xff, 0xfe, bytes[3], bytes[4], bytes[5]}
	}
	return fmt.Sprintf("%x", []byte(bytes[len(bytes)-8:])), true
}
