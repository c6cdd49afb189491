package main

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/steps/step"
)

const bootRule = "/etc/udev/rules.d/90-node-description.rules"

var (
	rackKey = step.TextKey{
		Name:       "describe.rack",
		About:      "the rack that this node stands in; empty for none",
		MayBeEmpty: true,
		Check:      checkRack,
	}
	renameRisk = step.Risk{
		Name:    "rename-node",
		Warning: "Monitoring that knows this node by its old description will take it for a new one.",
	}
	plainName = regexp.MustCompile(`^[\w.-]{1,24}$`)
)

func checkRack(rack string) error {
	if !plainName.MatchString(rack) {
		return errors.New("a rack's name is up to 24 letters, digits, dots and hyphens")
	}
	return nil
}

func describeStep() step.Step {
	return step.Step{
		Name:        "describe",
		Title:       "Description",
		Purpose:     "name this node for the fabric's tools",
		Explanation: "Tools such as ibnetdiscover show each node by its description. At first that is only the model of its card.",
		Needs:       []string{"network"},
		Optional:    true,
		Keys:        []step.Key{rackKey},
		Risks:       []step.Risk{renameRisk},
		Checks:      checks,
		Plan:        plan,
		Prove:       prove,
	}
}

func shortHostname(view *step.View) string {
	name, _, _ := strings.Cut(view.Hostname(), ".")
	return name
}

func plan(_ context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "The fabric's tools can show this node by its host name."
	if !plainName.MatchString(shortHostname(look.View)) {
		return p, errors.New("this machine has no host name that fits into a description")
	}
	if len(look.Survey().Devices) == 0 {
		p.Pending = "There is no RDMA device to describe yet."
		return p, nil
	}
	rack := look.Enter(rackKey, "Which rack is it in? Leave it empty for none:", "")
	description := strings.TrimSpace(shortHostname(look.View) + " " + rack)
	rule := `ACTION=="add|move", SUBSYSTEM=="infiniband", ATTR{node_desc}="` + description + "\"\n"
	p.Actions = step.EnsureFile(look.View, "Set the description at every boot", bootRule, rule)
	for _, device := range look.Survey().Devices {
		if old := look.Text(device.File("node_desc")); old != description {
			rename := setDescription(device, description).UndoneBy(setDescription(device, old))
			rename.Risks = []step.Risk{renameRisk}
			p.Actions = append(p.Actions, rename)
		}
	}
	return p, nil
}

// setDescription passes the text as an argument, so that the shell never reads it.
func setDescription(device hw.Device, description string) step.Action {
	summary := "Set the description of " + device.Name + " to \"" + description + "\""
	return step.Run(summary, "sh", "-c", `printf %s "$1" >"$2"`, "sh", description, device.File("node_desc"))
}

func checks(exam *step.Exam) []step.Check {
	return []step.Check{{
		Code: "describe.stale", Severity: step.Warn, Step: "describe",
		Why: "A node with a wrong description is hard to find in the fabric.",
		Look: func(_ context.Context, found *step.Collector) {
			if !exam.Exists(bootRule) {
				return // the step has not been run here
			}
			for _, device := range exam.Devices {
				description := exam.Text(device.File("node_desc"))
				if name, _, _ := strings.Cut(description, " "); name != shortHostname(exam.View) {
					found.Add(device.Name, "Run rdma-setup --only describe.", "%s is described as %q.", device.Name, description)
				}
			}
		},
	}}
}

// prove runs the same check as doctor.
func prove(ctx context.Context, proof *step.Proof) (result step.Result, err error) {
	if err := proof.Examine(ctx, checks); err != nil {
		return result, err
	}
	result.Lead = "Every device now gives this node's name."
	for _, device := range proof.Survey().Devices {
		result.Add(step.Good, device.Name, proof.Text(device.File("node_desc")))
	}
	result.Summarise(step.Good, "the devices give this node's name")
	return result, nil
}
