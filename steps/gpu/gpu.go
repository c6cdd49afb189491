// Package gpu is the optional step that pairs GPUs with rails, and clears the way for data to pass straight between them.
package gpu

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// The names of the step's risks.
const (
	RiskWeakenIsolation = "weaken-isolation"
	RiskBootOptions     = "edit-boot-options"
)

const (
	mendIOMMU      = "iommu"
	mendACS        = "acs"
	mendPeerMemory = "peer-memory"
)

var (
	mendKey = step.ListKey{
		Name:    "gpu.mend",
		About:   "what to mend, where it stands in GPUDirect's way",
		Default: "peer-memory; the others are named risks",
		Allowed: []string{mendPeerMemory, mendIOMMU, mendACS},
	}
	ncclKey = step.YesNoKey{
		Name:    "gpu.nccl",
		About:   "whether to name the rails in /etc/nccl.conf, or for AMD's GPUs in /etc/rccl.conf",
		Default: "yes, where the step runs",
	}
)

var failed = step.Failure{
	Code: "gpu.transfer-failed",
	Why:  "Main memory works on this rail, so the fault lies between the adapter and the GPU.",
}

// Step declares the GPU step.
func Step() step.Step {
	return step.Step{
		Name:        "gpu",
		Title:       "GPU",
		Purpose:     "let the adapters reach the GPUs' memory",
		Explanation: assets.Explanation("gpu"),
		Needs:       []string{"kernel", "userspace", "network", "subnet"},
		Optional:    true,
		Fit:         fit,
		Keys:        []step.Key{mendKey, ncclKey},
		Risks: []step.Risk{
			{Name: RiskWeakenIsolation, Warning: "Devices would be able to reach memory, or each other, without the IOMMU's check."},
			{Name: RiskBootOptions, Warning: "The kernel's command line would be changed."},
		},
		Queries:  peers.Queries,
		Failures: []step.Failure{failed},
		Checks:   checks,
		Plan:     plan,
		Prove:    prove,
	}
}

func fit(look *step.Look) step.Fit {
	if len(look.Survey().GPUs()) == 0 {
		return step.Unusable
	}
	return step.Suited
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey := look.Survey()
	pairs := survey.GPUPairs()
	switch {
	case len(survey.GPUs()) == 0:
		p.Lead = "This machine has no GPU."
		return p, nil
	case len(pairs) == 0:
		p.Lead, p.Pending = "The fabric has no port yet.", "The GPUs are paired with the rails once there are any."
		return p, nil
	}
	way := examine(ctx, survey, pairs)
	p.Report = way.report()
	p.Pending = fabric.WhyNamesMustWait(survey)
	if p.Pending != "" {
		return p, nil
	}
	if p.Actions, p.Reboot, p.Warnings, err = way.planMends(ctx, look); err != nil {
		return p, err
	}
	if look.Confirm(ncclKey, "Tell NCCL, through which GPUs talk, to use only the rails?",
		step.Option{Value: step.Yes, Label: "Yes", Hint: "your own lines in " + settingsFile(survey) + " stay", Recommended: true},
		step.Option{Value: step.No, Label: "No"}) {
		settings, err := planNCCL(look)
		if err != nil {
			return p, err
		}
		p.Actions = append(p.Actions, settings...)
	}
	return p, nil
}

// paths draws the way from each GPU to its rail.
func paths(s *hw.Survey, pairs []hw.GPUPair) (facts []step.Fact) {
	for _, pair := range pairs {
		mark, from, to := step.Neutral, s.Text(hostDir(pair.GPU)+"/numa_node"), s.Text(s.FunctionOf(pair.Port)+"/numa_node")
		through := map[hw.Distance]string{
			hw.OneSwitch: "PCIe switch", hw.SeveralSwitches: "switch ── switch", hw.OneProcessor: "processor " + from,
			hw.TwoProcessors: "processor " + from + " ── " + to, hw.UnknownDistance: "cannot tell",
		}[pair.Distance]
		if pair.Distance == hw.TwoProcessors {
			mark = step.Caution
		}
		const width = 24
		line := strings.Repeat("─", max(2, (width-len([]rune(through)))/2)) + " " + through + " "
		line += strings.Repeat("─", max(2, width+2-len([]rune(line))))
		facts = append(facts, step.NewFact(mark, fmt.Sprint("GPU ", pair.Index),
			strings.TrimPrefix(pair.GPU, "0000:")+" "+line+" "+pair.Port.Name()))
	}
	return facts
}

func (w way) report() (r step.Report) {
	r.Mark, r.Lead = step.Neutral, "Nothing that can be seen stands between the GPUs and their nearest rails."
	if slices.ContainsFunc(w.obstacles, func(o obstacle) bool { return o.mark == step.Caution }) {
		r.Mark, r.Lead = step.Caution, "Data between the GPUs and their rails would take a slow way round."
	}
	if w.blocked() != nil {
		r.Mark, r.Lead = step.Caution, "The rails cannot reach the GPUs' memory yet."
	}
	r.Facts = paths(w.Survey, w.pairs)
	for _, o := range w.obstacles {
		r.Add(o.mark, o.title, o.observed)
		if o.fix != "" {
			r.Explain += o.title + ": " + o.fix + "\n\n"
		}
	}
	r.Explain += persistent.NotOnHardware("What this step does with a GPU has")
	return r
}
