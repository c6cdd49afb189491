// Package tuning is the optional step that makes doctor's advice on speed last, and measures what it has brought.
package tuning

import (
	"context"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

const (
	governor      = "governor"
	interrupts    = "interrupts"
	numaBalancing = "numa-balancing"
	readRequest   = "read-request"
	mtu           = "mtu"
)

var settingsKey = step.ListKey{
	Name:    "tuning.settings",
	About:   "what to tune, where the machine has it",
	Default: "All that would change something, except the MTU",
	Allowed: []string{governor, interrupts, numaBalancing, readRequest, mtu},
}

var service = persistent.Service{Name: "tuning", Purpose: "tune this machine for RDMA"}

var brokeRDMA = step.Failure{
	Code: "tuning.broke-rdma",
	Why:  "A setting can stop traffic, as when a switch or another node does not allow a larger MTU.",
}

// Step declares the Tuning step.
func Step() step.Step {
	return step.Step{
		Name:        "tuning",
		Title:       "Tuning",
		Purpose:     "tune the machine, and measure what that brings",
		Explanation: assets.Explanation("tuning"),
		Needs:       []string{"userspace", "network", "subnet"},
		Optional:    true,
		Fit:         fit,
		Keys:        []step.Key{settingsKey},
		Risks:       []step.Risk{persistent.BounceLink, fabric.ChangeNetwork},
		Queries:     slices.Concat(peers.Queries, fabric.SettingsQueries()),
		Failures:    []step.Failure{brokeRDMA},
		Plan:        plan,
		Baseline:    measure,
		Prove:       prove,
	}
}

// knob is one thing that can be tuned on this machine.
type knob struct {
	name, title string
	// now says how it stands, and holds whether that is as wanted.
	now   string
	holds bool
	// setting is its part of the script, where it has one.
	setting *persistent.Setting
}

func readKnobs(s *hw.Survey) (knobs []knob) {
	for _, read := range []func(*hw.Survey) *knob{readGovernor, readInterrupts, readBalancing, readRequestSize, readMTU} {
		if k := read(s); k != nil {
			knobs = append(knobs, *k)
		}
	}
	return knobs
}

func fit(look *step.Look) step.Fit {
	if slices.ContainsFunc(readKnobs(look.Survey()), func(k knob) bool { return !k.holds }) {
		return step.Usable
	}
	return step.Unusable
}

// choose offers what would change something, and what was chosen before.
func choose(look *step.Look, knobs []knob) []knob {
	var options []step.Option
	for _, k := range knobs {
		if !k.holds || slices.Contains(settingsKey.Values(look), k.name) {
			options = append(options, step.Option{Value: k.name, Label: k.title, Hint: k.now, Recommended: k.name != mtu,
				Detail: assets.Explanation("tuning-" + k.name)})
		}
	}
	if len(options) == 0 {
		return nil
	}
	chosen := look.Tick(settingsKey, "What should be tuned?", options)
	return slices.DeleteFunc(knobs, func(k knob) bool { return !slices.Contains(chosen, k.name) })
}

// ruledOut says why something that the answers ask for cannot be had here.
func ruledOut(look *step.Look) (warnings []string) {
	if slices.Contains(settingsKey.Values(look), readRequest) && hw.RefusesPCIWrites(look.View) {
		warnings = append(warnings, "The size of PCIe reads stays as it is, because a locked-down kernel refuses setpci.")
	}
	if slices.Contains(settingsKey.Values(look), interrupts) && findIrqbalance(look.View).isConfined {
		warnings = append(warnings, "The interrupts are left to irqbalance, because SELinux would not let it run the script that exempts them.")
	}
	return warnings
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	p.Lead = "Some settings can make RDMA faster or steadier. This measures before and after, so that you keep only what helps."
	if look.Awaits("network", "subnet") && !survey.FabricWorks() {
		p.Pending = "What tuning brings is measured once a port is ACTIVE."
	}
	chosen := choose(look, readKnobs(survey))
	has := func(name string) bool {
		return slices.ContainsFunc(chosen, func(k knob) bool { return k.name == name })
	}
	if len(look.Asked) == 0 {
		p.Lead = "Nothing is left to tune on this machine."
	}
	if has(readRequest) {
		if p.Actions, err = packages.EnsurePrograms(ctx, look, "setpci"); err != nil {
			return p, err
		}
	}
	var part persistent.Part
	byTuned := findTuned(look.View)
	for _, k := range chosen {
		if k.setting != nil && (byTuned == nil || profileLines[k.name] == "") {
			k.setting.Holds = k.holds
			part.Settings = append(part.Settings, *k.setting)
		}
	}
	// irqbalance must let go of the interrupts before they are placed.
	if has(interrupts) {
		p.Actions = append(p.Actions, planIrqbalance(survey)...)
	}
	scripted, warnings, err := service.Plan(look.View, part)
	p.Actions = slices.Concat(p.Actions, scripted, byTuned.plan(look.View, chosen))
	p.Warnings = slices.Concat(warnings, ruledOut(look))
	if has(mtu) && err == nil {
		var packets []step.Action
		packets, err = planMTU(ctx, survey)
		p.Actions = append(p.Actions, packets...)
	}
	return p, err
}
