package network

import (
	"context"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/steps/step"
	"rdma-setup/userspace"
)

const erdmaHint = "If the cause lies outside the instance, Alibaba's diagnose tool finds it: " +
	"see \"Monitor and check eRDMA\" in the ECS user guide."

func isERDMA(survey *hw.Survey, device hw.Device) bool {
	family := survey.AdapterOf(device.Name).Family
	return family != nil && family.Name == "erdma"
}

func erdmaDevices(survey *hw.Survey) []hw.Device {
	return slices.DeleteFunc(slices.Clone(survey.Devices), func(d hw.Device) bool { return !isERDMA(survey, d) })
}

// planERDMAPorts sets up one interface at a time. An eRDMA port follows the ordinary interface that it is paired with.
func planERDMAPorts(ctx context.Context, look *step.Look, p step.Plan) (_ step.Plan, err error) {
	survey := look.Survey()
	for _, link := range survey.Links {
		if len(p.Actions) > 0 || !isERDMA(survey, link.Device) || survey.Role(link.Port) == hw.Management {
			continue
		}
		if err = planSettings(ctx, look, []target{{link: link, holder: link.Holder()}}, &p); err != nil {
			return p, err
		}
		if !link.Port.Active() {
			p.Lead = "An eRDMA port is not ACTIVE. It follows the network interface that it is paired with."
			p.Notes = []string{erdmaHint}
		}
	}
	return p, nil
}

func describeERDMA(ctx context.Context, survey *hw.Survey, report *step.Report) {
	devices := erdmaDevices(survey)
	if len(devices) == 0 {
		return
	}
	origin, mode := userspace.ERDMADriver(ctx, survey.View)
	report.Add(step.Neutral, "Driver", origin)
	report.Add(step.Neutral, "Mode", mode)
	for _, device := range devices {
		if detail := userspace.DeviceDetail(ctx, survey.View, device.Name); detail != "" {
			report.Add(step.Neutral, device.Name, detail)
		}
		if !slices.ContainsFunc(device.Ports, hw.Port.Active) {
			report.Notes = []string{erdmaHint}
			report.Summarise(step.Caution, device.Name+" is not ACTIVE")
		}
	}
}
