package steps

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
)

const (
	baselinesFile    = "/baselines.json"
	baselinesVersion = 1
	timeOfDay        = "2 Jan 15:04"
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
func compareWithBaselines(machine *host.Machine, path bench.Path, results []bench.Result) []Fact {
	dir, _ := resultDirs(machine)
	kept := baselines{Version: baselinesVersion}
	if err := change.LoadStored(machine.View, dir+baselinesFile, baselinesVersion, &kept); err != nil {
		return []Fact{NewFact(Caution, "Last time", "unknown", err.Error())}
	}
	if len(kept.Results) == 0 {
		_ = change.LoadStored(machine.View, change.StateDir+baselinesFile, baselinesVersion, &kept) // a user starts from the wizard's
	}
	var facts []Fact
	for _, result := range results {
		now := pastResult{path.Client.Port.String(), path.Server.Name, result.String(), time.Now(), machine.KernelRelease(), result.Headline()}
		i := slices.IndexFunc(kept.Results, func(p pastResult) bool { return p.Device == now.Device && p.Peer == now.Peer && p.Test == now.Test })
		if i >= 0 {
			if fact := now.against(kept.Results[i], path.Software()); len(facts) == 0 || fact.Mark == Caution {
				facts = append(facts, fact)
			}
			kept.Results = slices.Delete(kept.Results, i, i+1)
		}
		kept.Results = append(kept.Results, now)
	}
	if err := change.Store(machine, dir+baselinesFile, 0o644, kept); err != nil {
		facts = append(facts, NewFact(Caution, "Baseline", "not kept", err.Error()))
	}
	return facts
}

// against raises no alarm for software RDMA, whose speed swings with the machine's load.
func (now pastResult) against(then pastResult, software bool) Fact {
	value, unit := now.Row.Figure()
	before, _ := then.Row.Figure()
	percent := math.Round(100 * (value - before) / max(before, 1e-9))
	mark, how := Neutral, "the same"
	if percent != 0 {
		how = fmt.Sprintf("%.0f%% %s", math.Abs(percent), map[bool]string{true: "higher", false: "lower"}[percent > 0])
	}
	if worse := (percent < 0) == (now.Row.Gbps != nil); worse && math.Abs(percent) > noticeable && !software {
		mark = Caution
	}
	when := then.Time.Format(timeOfDay)
	if then.Kernel != now.Kernel {
		when = "on " + text.Safe(then.Kernel)
	}
	return NewFact(mark, "Last time", exact(before, unit), when+"; now "+how)
}
