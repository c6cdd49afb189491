package steps

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/system/check"
)

// baseline is what is worth noticing a change in, of the ports that work.
func baseline(s *hw.Survey) map[string]string {
	facts := map[string]string{}
	for _, device := range s.Devices {
		for _, port := range device.Ports {
			if port.Active() {
				facts["the rate of "+port.String()], facts["the firmware of "+device.Name] = port.Rate, s.Text(device.File("fw_ver"))
			}
		}
	}
	for _, link := range s.Links {
		if len(link.Networks) > 0 {
			facts[addressOf(link.Name)] = link.Networks[0].String()
		}
	}
	return facts
}

func addressOf(link string) string { return "the address of " + link }

func driftCheck(s *hw.Survey) check.Check {
	return check.Check{
		Code: "setup.drift", Severity: check.Info,
		Why: "What has changed since RDMA was last seen working is the first place to look.",
		Look: func(_ context.Context, saw *check.Signs) {
			then, _ := recall(s.View) // without it there is nothing to compare with
			now := baseline(s)
			for _, name := range slices.Sorted(maps.Keys(then.Baseline)) {
				if was := then.Baseline[name]; was != now[name] && s.Works() {
					saw.Saw(name, "If that is meant, run rdma-setup again to take note of it.", "Since set-up, %s has gone from %s to %s.", name, was, cmp.Or(now[name], "nothing"))
				}
			}
		},
	}
}
