package main

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/steps/step"
)

// rdma-core's daemon writes each device's description at every boot, so the step tells it what to write.
const (
	daemon     = "rdma-ndd"
	formatFile = "/etc/systemd/system/rdma-ndd.service.d/site.conf"
)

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
		Explanation: "Tools such as ibnetdiscover show each node by its description. This step puts its host name and rack there.",
		Needs:       []string{"userspace", "network"},
		Optional:    true,
		Keys:        []step.Key{rackKey},
		Risks:       []step.Risk{renameRisk},
		Checks:      checks,
		Plan:        plan,
		Prove:       prove,
	}
}

func plan(_ context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "The fabric's tools can show this node by its host name and rack."
	if !look.HasSystemd() || !look.HasProgram(daemon) || len(look.Survey().Devices) == 0 {
		p.Pending = "This needs an RDMA device, systemd, and rdma-core's " + daemon + "."
		return p, nil
	}
	rack := look.Enter(rackKey, "Which rack is it in? Leave it empty for none:", "")
	// The daemon reads %h as the host name, and systemd needs the % doubled.
	setting := "[Service]\nEnvironment=\"RDMA_NDD_ND_FORMAT=" + strings.TrimSpace("%%h "+rack) + "\"\n"
	write := step.EnsureFile(look.View, "Set the form of the description", formatFile, setting)
	if len(write) == 0 && len(staleDevices(look.Survey())) == 0 {
		return p, nil
	}
	stop := step.Run("Stop "+daemon, "systemctl", "stop", daemon)
	start := step.Run("Start "+daemon+", which describes each device", "systemctl", "daemon-reload").
		AndThen("systemctl", "start", daemon)
	// Undo runs backwards: it too stops the daemon, then restores the file, and then starts it.
	p.Actions = slices.Concat([]step.Action{stop.UndoneBy(start)}, write, []step.Action{start.UndoneBy(stop)})
	p.Actions[0].Risks = []step.Risk{renameRisk}
	return p, nil
}

// staleDevices lists the devices whose description does not start with the host name.
func staleDevices(survey *hw.Survey) []hw.Device {
	hostname, _, _ := strings.Cut(survey.Hostname(), ".")
	return slices.DeleteFunc(slices.Clone(survey.Devices), func(device hw.Device) bool {
		name, _, _ := strings.Cut(survey.Text(device.File("node_desc")), " ")
		return name == hostname
	})
}

func checks(exam *step.Exam) []step.Check {
	return []step.Check{{
		Code: "describe.stale", Severity: step.Warn, Step: "describe",
		Why: "A node with a wrong description is hard to find in the fabric.",
		Look: func(_ context.Context, found *step.Collector) {
			if !exam.Exists(formatFile) {
				return // the step has not been run here
			}
			for _, device := range staleDevices(exam.Survey) {
				description := exam.Text(device.File("node_desc"))
				found.Add(device.Name, "Run rdma-setup --only describe.", "%s is described as %q.", device.Name, description)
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
