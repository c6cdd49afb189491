// Package image is the last step in making an image. It leaves to each node's first boot what cannot be known before.
// It is not in the list of steps: only "--image" adds it.
package image

import (
	"context"
	"errors"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

const (
	unit = "rdma-setup-first-boot.service"
	// NodeAnswers is the file that a provisioning system replaces for each node.
	NodeAnswers = "/etc/rdma-setup/node.toml"

	nodeTemplate = `# This node's own answers, which its first boot reads. Have your provisioning system replace this file.
# Many nodes boot this image, and only one may manage the subnet.
subnet.manager = "elsewhere"
# network.address = "192.168.100.5/24"
`
)

// Steps names those that an image takes.
var Steps = []string{"kernel", "userspace", "image"}

// Step declares the Image step.
func Step() step.Step {
	return step.Step{
		Name:        "image",
		Title:       "First boot",
		Purpose:     "leave each node's own settings to its first boot",
		Explanation: assets.Explanation("image"),
		Needs:       []string{"kernel", "userspace"},
		Amend:       expectDrivers,
		Plan:        plan,
	}
}

func expectDrivers(survey *hw.Survey, look *step.Look) {
	for _, name := range look.Answers["kernel.drivers"] {
		if family := hw.FamilyNamed(name); family != nil && family != survey.WantedSoftware && !slices.Contains(survey.Expected, family) {
			survey.Expected = append(survey.Expected, family)
		}
	}
}

// CheckAnswers makes sure that an image is made for something.
func CheckAnswers(answers step.Answers) error {
	if len(answers["kernel.drivers"])+len(answers["hardware.software"]) == 0 {
		return errors.New(`an image has no adapter to look at, so the answers must name its drivers, such as kernel.drivers = ["mlx5_ib"]`)
	}
	return nil
}

func plan(_ context.Context, look *step.Look) (p step.Plan, err error) {
	p.Lead = "Addresses and ports differ from node to node, so the first boot sets those up."
	p.Summarise(step.Good, "reads "+NodeAnswers)
	program, install, err := change.PlanOwnCopy(look.View, "the first boot")
	p.Actions = install
	if !look.Exists(NodeAnswers) {
		p.Actions = append(p.Actions, step.EnsureFile(look.View, "Make a place for each node's own answers", NodeAnswers, nodeTemplate)...)
	}
	if !look.HasSystemd() {
		p.Warnings = []string{"This image has no systemd. Have its first boot run: " +
			program + " apply --yes --skip benchmark --answers " + NodeAnswers}
		return p, err
	}
	content := assets.Render("first-boot.service",
		map[string]string{"Program": program, "Answers": NodeAnswers, "Done": change.StateDir + "/first-boot.done"})
	p.Actions = append(p.Actions,
		step.EnsureFile(look.View, "Describe the first boot's work to systemd", "/etc/systemd/system/"+unit, content)...)
	p.Actions = append(p.Actions,
		change.AtBoot{Name: unit}.Ensure(look.View, "Have the first boot do it", "Stop setting RDMA up at the first boot")...)
	return p, err
}
