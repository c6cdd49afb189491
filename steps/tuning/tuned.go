package tuning

import (
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

const ownProfile = "rdma-setup"

// profileLines holds the settings that tuned would put back if they were made behind its back.
var profileLines = map[string]string{
	governor:      "[cpu]\ngovernor=" + fullSpeed + "\n",
	numaBalancing: "[sysctl]\nkernel.numa_balancing=0\n",
}

// tuned is the daemon of that name, where it is in charge of the machine's settings.
type tuned struct {
	file string
	// active are the profiles in use, and base those that ours builds on.
	active, base []string
	isAutomatic  bool
}

func findTuned(view *step.View) *tuned {
	t := &tuned{file: "/etc/tuned/" + ownProfile + "/tuned.conf", active: strings.Fields(view.Text("/etc/tuned/active_profile")),
		isAutomatic: view.Text("/etc/tuned/profile_mode") == "auto"}
	if len(t.active) == 0 || len(view.Processes("tuned")) == 0 {
		return nil
	}
	// Version 2.23 moved the profiles.
	if view.Exists("/usr/lib/tuned/profiles") {
		t.file = "/etc/tuned/profiles/" + ownProfile + "/tuned.conf"
	}
	t.base = t.active
	if slices.Contains(t.active, ownProfile) {
		t.base = strings.Split(host.Setting(view.Text(t.file), "main", "include"), ",")
	}
	return t
}

// plan makes a profile that is the machine's present one, with the chosen settings on top.
func (t *tuned) plan(view *step.View, chosen []knob) []step.Action {
	if t == nil {
		return nil
	}
	sections, isOurs := "", slices.Contains(t.active, ownProfile)
	for _, k := range chosen {
		sections += profileLines[k.name]
	}
	if sections == "" && !isOurs {
		return nil
	}
	content := "# Written by rdma-setup.\n[main]\nsummary=" + strings.Join(t.base, " and ") + ", tuned for RDMA\ninclude=" +
		strings.Join(t.base, ",") + "\n" + sections
	write := step.EnsureFile(view, "Write a profile for tuned, on top of "+strings.Join(t.base, " and "), t.file, content)
	use := step.Run("Have tuned use it", "tuned-adm", "profile", ownProfile)
	back := step.Run("Have tuned use its earlier profile", append([]string{"tuned-adm", "profile"}, t.active...)...)
	switch {
	case isOurs && len(write) == 0:
		return nil
	case isOurs:
		reload := step.Run("Have tuned read its profile again", append([]string{"tuned-adm", "profile"}, t.active...)...)
		return change.ThenReload(write, reload)
	case t.isAutomatic:
		back = step.Run("Have tuned choose its profile by itself", "tuned-adm", "auto_profile")
	}
	return append(write, use.UndoneBy(back))
}
