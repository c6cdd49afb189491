package network

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"rdma-setup/hw/fabric"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

// This file says which rail each change serves, and when a rail is no longer wanted.

// The kinds of part that a rail has.
const (
	deviceKind   = "device"
	settingsKind = "settings"
)

var parts = step.Parts{Wanted: isWanted, Forget: forgetPart, Keep: keepPart, Recognise: recognise}

func nameRail(entry string) string {
	link, _ := fabric.ParseLink(entry) // its key has vetted it
	return "the rail " + link.Interface
}

func devicePart(name string) step.Part {
	return step.Part{Key: linksKey.Name, Value: name, Kind: deviceKind, Title: "the software device on " + name}
}

func settingsPart(link fabric.Link) step.Part {
	title := "the settings of " + link.Interface
	if link.Address.IsValid() {
		title = "the address of " + link.Interface
	}
	return step.Part{Key: linksKey.Name, Value: link.String(), Kind: settingsKind, Title: title}
}

// isWanted goes by the list of rails. A single interface or address names only what to work on, and leaves the other rails as they are.
func isWanted(look *step.Look, part step.Part) bool {
	name, _, _ := strings.Cut(strings.ReplaceAll(part.Value, "=", " "), " ")
	switch {
	case part.Kind == fabric.HoleKind:
		return !fabric.HoleIsOutdated(look.View, part) && (isListed(look, name) || look.Survey().Interface(name).Address().IsValid())
	case part.Kind == deviceKind:
		return isListed(look, name)
	case isListed(look, name) && !wantsNoAddress(look, name):
		return true
	}
	// An address that the admin has come in by is never taken away.
	return look.Survey().CarriesAdmin(name)
}

// isListed counts in the interfaces below a listed one, such as that of a VLAN's software device.
func isListed(look *step.Look, name string) bool {
	links := foundLinks(look)
	if len(links) == 0 || linksKey.Info().Index(linksKey.Values(look), name) >= 0 {
		return true
	}
	return slices.ContainsFunc(links, func(link fabric.Link) bool {
		return slices.Contains(look.Survey().Interface(link.Interface).Below, name) ||
			slices.Contains(look.Survey().Interface(name).Below, link.Interface)
	})
}

func wantsNoAddress(look *step.Look, name string) bool {
	return !look.IsAnswered(linksKey) && look.IsAnswered(addressKey) && addressKey.Value(look) == "" &&
		cmp.Or(interfaceKey.Value(look), name) == name && fabric.HasOwnAddress(look.View, look.Survey().Interface(name))
}

// keepPart drops an empty address that was not acted on. Without that answer, each rail keeps what it has.
func keepPart(look *step.Look, part step.Part) {
	if link, _ := fabric.ParseLink(part.Value); part.Kind == settingsKind && wantsNoAddress(look, link.Interface) {
		look.Forget(addressKey)
	}
}

func forgetPart(look *step.Look, part step.Part) {
	link, _ := fabric.ParseLink(part.Value) // a part without one has no answer
	if part.Kind == deviceKind && interfaceKey.Value(look) == link.Interface {
		look.Forget(interfaceKey)
	}
	if link.Address.IsValid() && addressKey.Value(look) == link.Address.String() {
		look.Forget(addressKey)
	}
}

// What earlier releases have called a rail's changes. In each, the one group that matches is the interface.
var (
	deviceWords   = lazy.Regexp(`rdma-setup-(?:rxe|siw)-([\w.-]+?)(?:\.service)?(?: |$)|^rdma link add .* netdev (\S+)`)
	settingsWords = lazy.Regexp(`^Keep the settings of (\S+) after|^Give (\S+) (?:the address|its addresses)|^Set the MTU of (\S+)|` +
		`^Put (\S+) in \w+ mode|^Send what comes from \S+ through (\S+)|^Have (\S+) answer ARP|^Set arp_\w+ of (\S+)|` +
		`^Make a service for (\S+)|/90-rdma-setup-([\w.-]+)\.rules|rdma-setup-([\w.-]+)\.start|rc-update add net\.(\S+)|/if(?:route|rule)-(\S+)`)
	givenAddress = lazy.Regexp(`^Give (\S+) the address (\S+)$`)
)

func recognise(actions []step.Action) {
	for i, action := range actions {
		words := []string{action.Summary, action.Path}
		if action.Command != nil {
			words = append(words, strings.Join(action.Command.Args, " "))
		}
		for _, word := range words {
			if match := deviceWords().FindStringSubmatch(word); match != nil {
				actions[i].Serves = devicePart(strings.Join(match[1:], ""))
			} else if match := settingsWords().FindStringSubmatch(word); match != nil {
				actions[i].Serves = settingsPart(linkGivenAfter(actions[i:], strings.Join(match[1:], "")))
			}
		}
	}
	fabric.RecogniseHoles(actions)
}

// linkGivenAfter finds the address that an interface gets next.
func linkGivenAfter(actions []step.Action, name string) fabric.Link {
	for _, action := range actions {
		if match := givenAddress().FindStringSubmatch(action.Summary); match != nil && match[1] == name {
			address, _ := netip.ParsePrefix(match[2]) // without one, it is only called otherwise
			return fabric.Link{Interface: name, Address: address}
		}
	}
	return fabric.Link{Interface: name}
}

func vetUndo(_ context.Context, _ *step.View, inverse step.Action, all []step.Action) ([]step.Action, error) {
	return append([]step.Action{inverse}, fabric.ReloadAfter(inverse, all)...), nil
}
