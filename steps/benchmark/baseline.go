package benchmark

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"rdma-setup/bench"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
	"rdma-setup/steps/step"
)

const (
	baselinesFile    = "/baselines.json"
	baselinesVersion = 1
	// noticeable is the change, in per cent, beyond what two runs on one machine differ by.
	noticeable = 10
)

// baselines holds the latest result of each test on each device.
type baselines struct {
	Version int          `json:"version"`
	Results []pastResult `json:"results"`
}

type pastResult struct {
	Device string `json:"device"`
	Peer   string `json:"peer"`
	// Test is the program, with the options that its figure depends on.
	Test   string    `json:"test"`
	Time   time.Time `json:"time"`
	Kernel string    `json:"kernel"`
	Row    bench.Row `json:"row"`
}

// resultDirs is where results are kept: with the machine's own state, or else with the user's.
func resultDirs(machine *host.Machine) (state, logs string) {
	if machine.Privileged() {
		return change.StateDir, change.LogDir
	}
	return host.UserStateDir(), host.UserStateDir()
}

// keepOutput returns the file's name, or "" if it could not be written, which must not cost the result.
func keepOutput(machine *host.Machine, output string) string {
	_, logs := resultDirs(machine)
	name := logs + "/" + time.Now().Format(change.RunFormat) + "-perftest.txt"
	if strings.TrimSpace(output) == "" || machine.WriteFile(name, []byte(output), 0o644) != nil {
		return ""
	}
	return name
}

// compareWithBaselines says how the results differ from the last ones, and keeps them in their place.
func compareWithBaselines(machine *host.Machine, path bench.Path, results []bench.Result) []step.Fact {
	dir, _ := resultDirs(machine)
	kept := baselines{Version: baselinesVersion}
	if err := change.LoadStored(machine.View, dir+baselinesFile, baselinesVersion, &kept); err != nil {
		return []step.Fact{step.NewFact(step.Caution, "Last time", "unknown", err.Error())}
	}
	if len(kept.Results) == 0 {
		// An ordinary user's first run is compared with root's.
		_ = change.LoadStored(machine.View, change.StateDir+baselinesFile, baselinesVersion, &kept)
	}
	var facts []step.Fact
	for _, result := range results {
		now := pastResult{
			Device: path.Client.Port.String(), Peer: path.Server.Name, Test: result.String(),
			Time: time.Now(), Kernel: machine.KernelRelease(), Row: result.Headline(),
		}
		i := slices.IndexFunc(kept.Results, func(p pastResult) bool { return p.Device == now.Device && p.Peer == now.Peer && p.Test == now.Test })
		if i >= 0 {
			if fact := now.against(kept.Results[i], path.Software()); len(facts) == 0 || fact.Mark == step.Caution {
				facts = append(facts, fact)
			}
			kept.Results = slices.Delete(kept.Results, i, i+1)
		}
		kept.Results = append(kept.Results, now)
	}
	if err := change.Store(machine, dir+baselinesFile, 0o644, kept); err != nil {
		facts = append(facts, step.NewFact(step.Caution, "Baseline", "not kept", err.Error()))
	}
	return facts
}

// against raises no alarm for software RDMA, whose speed swings with the machine's load.
func (now pastResult) against(then pastResult, software bool) step.Fact {
	value, unit := now.Row.Figure()
	before, _ := then.Row.Figure()
	percent := math.Round(100 * (value - before) / max(before, 1e-9))
	mark, how := step.Neutral, "the same"
	if percent > 0 {
		how = fmt.Sprintf("%.0f%% higher", percent)
	} else if percent < 0 {
		how = fmt.Sprintf("%.0f%% lower", -percent)
	}
	isBandwidth := now.Row.Gbps != nil
	worse := isBandwidth && percent < 0 || !isBandwidth && percent > 0
	if worse && math.Abs(percent) > noticeable && !software {
		mark = step.Caution
	}
	when := text.TimeOfDay(then.Time)
	if then.Kernel != now.Kernel {
		when = "on " + text.Safe(then.Kernel)
	}
	return step.NewFact(mark, "Last time", text.Exact(before, unit), when+"; now "+how)
}
