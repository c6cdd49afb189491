package fabric

import (
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// This file has the firewall's rules follow the rails' addresses.

// HoleKind is the kind of part that a rule is.
const HoleKind = "firewall"

var (
	openingWords = lazy.Regexp(`^Open \w+ port \d+ on (\S+) to (\S+)$`)
	ruleWords    = lazy.Regexp(`iifname "(\S+)" ip saddr (\S+) `)
)

func holePart(link, network string) change.Part {
	return change.Part{Kind: HoleKind, Value: link + " " + network, Follows: true, Title: "the firewall's opening to " + network}
}

// RecogniseHoles finds the rules among the changes of an earlier release, which noted only their words.
func RecogniseHoles(actions []change.Action) {
	for i, action := range actions {
		if match := openingWords().FindStringSubmatch(action.Summary); match != nil {
			actions[i].Serves = holePart(match[1], match[2])
		}
	}
}

// HoleIsOutdated reports whether a rule's interface has moved to another network. One that has only lost its address has not.
func HoleIsOutdated(view *host.View, hole change.Part) bool {
	link, network, _ := strings.Cut(hole.Value, " ")
	networks := networksOn(view, link)
	return len(networks) > 0 && !slices.Contains(networks, network)
}

func networksOn(view *host.View, link string) (networks []string) {
	for _, address := range view.Addresses() {
		if address.Interface == link && address.Prefix.Addr().Is4() {
			networks = append(networks, address.Prefix.Masked().String())
		}
	}
	return networks
}

func isStaleRule(view *host.View, line string) bool {
	match := ruleWords().FindStringSubmatch(line)
	return match != nil && view.RunsPrograms() && !slices.Contains(networksOn(view, match[1]), match[2])
}

// PlanStaleRules keeps a reload of the firewall from bringing back the rules for networks that the rails have left.
func PlanStaleRules(view *host.View) []change.Action {
	lines := slices.Collect(strings.Lines(view.Text(nftRules) + "\n"))
	kept := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return isStaleRule(view, line) })
	if len(kept) == len(lines) {
		return nil
	}
	return change.EnsureFile(view, "Forget the firewall's rules for the networks that have gone", nftRules, strings.Join(kept, ""))
}
