// Package hardware is the step that finds the adapters, or offers what can stand in for one.
package hardware

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

var inContainer = step.Failure{
	Code: "kernel.container",
	Why:  "A container borrows its host's kernel, so drivers cannot be set up from inside it.",
}

// Step declares the Hardware step.
func Step() step.Step {
	return step.Step{
		Name:        "hardware",
		Title:       "Hardware",
		Purpose:     "find the adapters",
		Explanation: assets.Explanation("hardware"),
		Keys:        []step.Key{softwareKey, rolesKey},
		Queries:     []step.Query{step.NewQuery(10*time.Second, "lspci")},
		Failures:    []step.Failure{inContainer},
		Checks:      func(exam *step.Exam) []step.Check { return hw.PresenceChecks(exam.Survey) },
		Amend: func(survey *hw.Survey, look *step.Look) {
			noteWantedSoftware(survey, look)
			correctRoles(survey, look)
		},
		Plan: plan,
	}
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	if err := kernel.CheckUsable(look.View); err != nil {
		return p, step.DeadEnd{Cause: err}
	}
	survey := look.Survey()
	switch {
	case len(survey.Ports()) > 1 || len(survey.Ports()) == 1 && len(survey.Adapters) > 1:
		p.Report = describePorts(look)
	case len(survey.Adapters) > 0:
		adapters := slices.Clone(survey.Adapters)
		hw.NameAsLspci(ctx, look.View, adapters)
		p.Report = describeAdapters(survey, adapters)
	case len(survey.Devices) > 0:
		p.Report = describeDevices(survey.Devices)
	default:
		p, err = offerSoftware(look)
	}
	for _, adapter := range foldVirtual(survey.PassedThrough) {
		p.Add(step.Skipped, shortAddress(adapter), adapter.Name+": left alone, since "+adapter.Driver+" holds it for a virtual machine")
	}
	return p, err
}

func shortAddress(adapter hw.Adapter) string { return strings.TrimPrefix(adapter.Address, "0000:") }

// foldVirtual keeps the first virtual function in place of them all, and says in its name how many follow.
func foldVirtual(adapters []hw.Adapter) []hw.Adapter {
	isVirtual := func(adapter hw.Adapter) bool { return adapter.Virtual }
	folded := slices.DeleteFunc(slices.Clone(adapters), isVirtual)
	if count := len(adapters) - len(folded); count > 0 {
		first := adapters[slices.IndexFunc(adapters, isVirtual)]
		if count > 1 {
			first.Name += fmt.Sprintf(", the first of %d", count)
		}
		folded = append(folded, first)
	}
	return folded
}

func describeAdapters(survey *hw.Survey, adapters []hw.Adapter) step.Report {
	count := text.Count(len(adapters), "adapter")
	report := step.Report{Lead: "This machine has " + count + " that can do RDMA."}
	for _, adapter := range foldVirtual(adapters) {
		report.Add(step.Good, shortAddress(adapter), adapter.Name)
	}
	for _, port := range fabric.Overview(survey) {
		report.Facts = append(report.Facts, describePort(port))
		if port.Firmware != "" {
			report.Add(step.Neutral, "Firmware", port.Firmware)
		}
	}
	if len(adapters) == 1 {
		report.Summarise(step.Good, adapters[0].Name)
	} else {
		report.Summarise(step.Good, count)
	}
	return report
}

// describePort says how a lone port stands, in words for somebody who does not know its states.
func describePort(port fabric.PortStatus) step.Fact {
	name := port.Device + " port " + strconv.Itoa(port.Port)
	link := strings.TrimSpace(fabric.Fold([]fabric.PortStatus{port})[0].Rate() + " " + string(port.Transport))
	switch {
	case port.State == "ACTIVE":
		return step.NewFact(step.Good, name, link+", ACTIVE: ready for traffic")
	case port.Linked:
		return step.NewFact(step.Waiting, name, link+", "+port.State+": cabled, and waiting for a subnet manager")
	}
	return step.NewFact(step.Waiting, name, string(port.Transport)+", "+port.State+": no link yet")
}

func describeDevices(devices []hw.Device) step.Report {
	report := step.Report{Lead: "This machine has no RDMA adapter that rdma-setup knows, but it already has an RDMA device."}
	for _, device := range devices {
		report.Add(step.Good, device.Name, deviceKind(device))
	}
	report.Summarise(step.Good, deviceKind(devices[0]))
	return report
}

func deviceKind(device hw.Device) string {
	if family := device.SoftwareFamily(); family != nil {
		return family.Software + " on " + device.Parent
	}
	return "run by a driver that is already loaded"
}
