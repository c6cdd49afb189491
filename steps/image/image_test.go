package image_test

import (
	"fmt"
	"testing"

	"rdma-setup/internal/host"
	"rdma-setup/steps/image"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func TestAnImageLeavesItsOwnSettingsToTheFirstBoot(t *testing.T) {
	const systemd, enabled = "/run/systemd/system/x:\n", "/etc/systemd/system/multi-user.target.wants/rdma-setup-first-boot.service -> x"
	for name, c := range map[string]struct{ listing, want, never string }{
		"a new image":     {systemd, `systemctl enable rdma-setup-first-boot|subnet.manager = "elsewhere"`, "--now"},
		"a second build":  {systemd + enabled + "\n" + image.NodeAnswers + ": the site's", "first-boot.service", "systemctl enable|elsewhere"},
		"without systemd": {"", "Have its first boot run", "systemctl"},
	} {
		plan, err := image.Step().Plan(t.Context(), &step.Look{View: host.FromListing(c.listing)})
		steptest.WantWords(t, name, steptest.Spell(plan.Actions)+fmt.Sprint(plan.Warnings, err), c.want, c.never)
	}
}

func TestAnImageMustNameItsDrivers(t *testing.T) {
	if image.CheckAnswers(step.Answers{}) == nil {
		t.Error("an image for no hardware was accepted")
	}
	if err := image.CheckAnswers(step.Answers{"kernel.drivers": {"mlx5_ib"}}); err != nil {
		t.Error(err)
	}
}
