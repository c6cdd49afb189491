// Package sriov is the optional step that splits each rail's card into virtual functions, for virtual machines or containers.
package sriov

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// RiskDestroyFunctions is the name of the risk of removing virtual functions that something may be using.
const RiskDestroyFunctions = "destroy-functions"

// mostFunctions is as many as NVIDIA's firmware gives a port.
const mostFunctions = 127

var functionsKey = step.NumberKey{
	Name:    "sriov.functions",
	About:   fmt.Sprintf("how many virtual functions each rail gets, from 0 to %d", mostFunctions),
	Default: "As many as there are, or else 4",
	Check: func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < 0 || n > mostFunctions {
			return fmt.Errorf("%q is not a number from 0 to %d", value, mostFunctions)
		}
		return nil
	},
}

var (
	unavailable = step.Failure{
		Code: "sriov.unavailable",
		Why:  "A card gives only as many virtual functions as its firmware, and the machine's, allow.",
	}
	notWorking = step.Failure{
		Code: "sriov.function-down",
		Why:  "A virtual function needs an identity of its own, a driver and a link before anything can use it.",
	}
)

var (
	service = persistent.Service{Name: "sriov", Purpose: "make the virtual functions",
		Functions: assets.Text("templates/sriov-give.sh")}
	destroyRisk = step.Risk{Name: RiskDestroyFunctions, Warning: "Virtual functions would be removed, with whatever uses them."}
)

// Step declares the SR-IOV step.
func Step() step.Step {
	return step.Step{
		Name:        "sriov",
		Title:       "SR-IOV",
		Purpose:     "share the cards with virtual machines or containers",
		Explanation: assets.Explanation("sriov"),
		Needs:       []string{"kernel", "network", "subnet"},
		Optional:    true,
		Fit:         fit,
		Keys:        []step.Key{functionsKey},
		Risks:       []step.Risk{destroyRisk, persistent.BounceLink, fabric.ChangeFirmware},
		UndoRisks:   []step.UndoRisk{{Risk: destroyRisk, Applies: undoWarning}},
		Queries:     []step.Query{step.NewQuery(10*time.Second, "ip", "link", "show"), step.NewQuery(time.Minute, "mstconfig", "query")},
		Failures:    []step.Failure{unavailable, notWorking},
		Plan:        plan,
		Prove:       prove,
	}
}

func fit(look *step.Look) step.Fit {
	if slices.ContainsFunc(readCards(look.Survey()), func(c card) bool { return !c.isSoftware }) {
		return step.Usable
	}
	return step.Unusable
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	cards := readCards(look.Survey())
	if len(cards) == 0 {
		p.Lead = "No rail's card offers virtual functions."
		if look.Awaits("kernel", "network") {
			p.Pending = "The cards are known once their driver is loaded."
		} else if count, _ := functionsKey.Value(look); count > 0 {
			err = unavailable.Finding(look.Hostname(), p.Lead, "Switch SR-IOV on in the settings of the card and of the machine's firmware.")
		}
		return p, err
	}
	p.Lead = "A card can show itself as several, so that each virtual machine or container gets one of its own."
	for _, c := range cards {
		p.Add(step.Neutral, c.port.Name(), c.standing())
	}
	p.Notes = []string{persistent.NotOnHardware("This step has")}
	count, _ := strconv.Atoi(look.Enter(functionsKey, "How many virtual functions should each rail have?",
		strconv.Itoa(cmp.Or(cards[0].count, 4))))
	if count > 0 && slices.ContainsFunc(cards, func(c card) bool { return c.port.InfiniBand }) {
		p.Notes, p.Warnings = append(p.Notes, needsManager), managerWarning(look.View)
	}
	if slices.ContainsFunc(cards, func(c card) bool { return c.link == "" }) {
		p.Requests = step.Answers{kernel.FeaturesAnswer: {"ipoib"}}
		p.Pending = "An InfiniBand card's functions get their identities through its IPoIB interface, which is not there yet."
		return p, nil
	}
	if short := slices.DeleteFunc(slices.Clone(cards), func(c card) bool { return c.allows(count) }); len(short) > 0 {
		p.Actions, err = planFirmware(ctx, look, short, count)
		if !slices.ContainsFunc(p.Actions, func(a step.Action) bool { return a.Replan }) {
			p.Reboot = "A card takes its new number of functions at the next boot. Some need the power switched off and on."
		}
		return p, err
	}
	var parts []persistent.Part
	for _, c := range cards {
		parts = append(parts, persistent.Part{Interface: c.link, Settings: []persistent.Setting{c.setting(ctx, look.Survey(), count)}})
	}
	if count > 0 || look.Exists(service.Script()) || slices.ContainsFunc(cards, func(c card) bool { return c.count > 0 }) {
		var warnings []string
		p.Actions, warnings, err = service.Plan(look.View, parts...)
		p.Warnings = append(p.Warnings, warnings...)
	}
	return p, err
}

const needsManager = "The subnet manager must serve virtual functions, which the distributions' opensm does not. " +
	"Use NVIDIA's opensm with \"virt_enabled 2\", UFM, or a switch's own manager with virtualisation on."

// managerWarning can tell only of a manager on this node.
func managerWarning(view *step.View) []string {
	if !fabric.LocalManagerRuns(view) || kernel.FindVendorStack(view) != nil {
		return nil
	}
	return []string{"This node runs opensm, under which the functions may never become ACTIVE. " + needsManager}
}

// undoWarning names the functions in use that undo is about to remove.
func undoWarning(view *step.View, inverses []step.Action) string {
	var used []string
	for _, inverse := range inverses {
		for _, command := range inverse.Commands() {
			if dir, ok := strings.CutSuffix(command.Args[len(command.Args)-1], "/sriov_numvfs"); ok {
				used = append(used, inUse(view, dir)...)
			}
		}
	}
	slices.Sort(used)
	if len(used) == 0 {
		return ""
	}
	return "Undo would remove virtual functions that seem to be in use: " + text.Few(slices.Compact(used)) + "."
}
