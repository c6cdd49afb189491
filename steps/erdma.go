package steps

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/kernel"
	"rdma-setup/userspace"
)

// An Alibaba Cloud instance can lack three things, and each belongs to another step.

const (
	keyInstaller = "kernel.erdma_installer"
	diagnoseHint = "If the cause lies outside the instance, Alibaba's diagnose tool finds it: see \"Monitor and check eRDMA\" in the ECS user guide."
)

// withoutElasticInterface is the Hardware step's guidance, which comes before any software RDMA.
func withoutElasticInterface(p *plan, q *question) error {
	p.lead = "This Alibaba Cloud instance has no elastic RDMA interface. No driver can help until one is attached."
	p.commands = userspace.AttachCommands()
	q.Options = slices.Insert(q.Options, 0, Option{Value: answerLookAgain, Label: "Look again", Hint: "once it is attached", Recommended: true})
	q.detours = false
	return &check.Finding{
		Code: "hw.cloud-no-rdma", Severity: check.Fail, Subject: "Alibaba Cloud", Observed: p.lead,
		Why: "eRDMA is a PCI function that the cloud adds for each such interface, and this instance has none.",
		Fix: strings.Join(p.commands, "\n"),
	}
}

func onlyERDMA(lacking []kernel.Feature) bool { return len(lacking) == 1 && lacking[0].Name == "erdma" }

func checkInstaller(answer string) error {
	_, err := userspace.InstallerSource(answer)
	return err
}

// planInstaller is the Kernel step's route through Alibaba's own driver.
func planInstaller(ctx context.Context, l *look, running *kernel.Kernel) ([]change.Action, error) {
	source, err := userspace.InstallerSource(first(l.ask(question{key: keyInstaller, kind: Text, Question: Question{
		Prompt:  "Which installer? A version, or a newer one's URL or file with #sha256=HEX:",
		Default: []string{userspace.NewestInstaller()}, Check: checkInstaller,
	}})))
	if err != nil {
		return nil, err
	}
	return userspace.PlanInstaller(ctx, l.View, l.supply, source, running.DriverTools(ctx, l.View))
}

func (s subject) erdmaDevices() []hw.Device {
	return slices.DeleteFunc(slices.Clone(s.devices), func(d hw.Device) bool {
		return !slices.ContainsFunc(s.adapters, func(a hw.Adapter) bool { return a.Address == d.PCIAddress && a.Family.Name == "erdma" })
	})
}

// planERDMAPorts is the Network step's part: every port follows the ordinary interface that it is paired with.
func planERDMAPorts(ctx context.Context, l *look, s *hw.Survey, p plan, devices []hw.Device) (_ plan, err error) {
	for _, link := range s.Links {
		if len(p.actions) > 0 || !slices.ContainsFunc(devices, func(d hw.Device) bool { return d.Name == link.Device.Name }) {
			continue
		}
		if p.actions, err = planSettings(ctx, l, s, link); err != nil {
			return p, err
		}
		if !link.Port.Active() {
			p.lead, p.notes = "An eRDMA port is not ACTIVE. It follows the network interface that it is paired with.", []string{diagnoseHint}
		}
	}
	return p, nil
}

func describeERDMA(ctx context.Context, l *look, r *report, devices []hw.Device) {
	if len(devices) == 0 {
		return
	}
	origin, mode := userspace.ERDMADriver(ctx, l.View)
	r.facts = append(r.facts, NewFact(Neutral, "Driver", origin), NewFact(Neutral, "Mode", mode))
	for _, device := range devices {
		if detail := userspace.DeviceDetail(ctx, l.View, device.Name); detail != "" {
			r.facts = append(r.facts, NewFact(Neutral, device.Name, detail))
		}
		if !slices.ContainsFunc(device.Ports, hw.Port.Active) {
			r.notes, r.works = []string{diagnoseHint}, new(NewFact(Caution, device.Name+" is not ACTIVE"))
		}
	}
}
