package benchmark

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const (
	baselinesFile    = "/baselines.json"
	baselinesVersion = 3 // version 2 has no sockets, and version 1 no ceilings either
	// noticeable is the change, in per cent, beyond what two runs on one machine differ by.
	noticeable = 10
)

// baselines holds the latest result of each test on each device.
type baselines struct {
	Version int          `json:"version"`
	Results []PastResult `json:"results"`
}

// PastResult is the latest result of one test on one device.
type PastResult struct {
	Device string `json:"device"`
	// Socket outlasts the device's name.
	Socket string `json:"socket,omitempty"`
	Peer   string `json:"peer"`
	// Test is the program, with the options that its figure depends on.
	Test   string    `json:"test"`
	Time   time.Time `json:"time"`
	Kernel string    `json:"kernel"`
	Row    bench.Row `json:"row"`
	// CeilingGbps is the most that the path could have carried, or 0.
	CeilingGbps float64 `json:"ceiling_gbps,omitempty"`
}

// PastResults reads the results that are kept in a folder. Where an ordinary user has none yet, they are root's.
func PastResults(view *host.View, dir string) ([]PastResult, error) {
	var kept baselines
	if err := change.LoadStored(view, dir+baselinesFile, baselinesVersion, &kept); err != nil {
		return nil, err
	}
	if len(kept.Results) == 0 {
		_ = change.LoadStored(view, change.StateDir+baselinesFile, baselinesVersion, &kept) // they are only something to compare with
	}
	return kept.Results, nil
}

// keepOutput returns the file's name, or "" if it could not be written, which must not cost the result.
func keepOutput(machine *host.Machine, output string) string {
	logs := change.LogDir
	if !machine.Privileged() {
		logs = host.UserStateDir()
	}
	name := logs + "/" + time.Now().Format(change.RunFormat) + "-perftest.txt"
	if strings.TrimSpace(output) == "" || machine.WriteFile(name, []byte(output), 0o644) != nil {
		return ""
	}
	return name
}

// compareWithBaselines says how the results differ from the last ones, and keeps them in their place.
func compareWithBaselines(machine *host.Machine, path bench.Path, results []bench.Result) []step.Fact {
	dir := change.ResultDir(machine)
	earlier, err := PastResults(machine.View, dir)
	if err != nil {
		return []step.Fact{step.NewFact(step.Caution, "Last time", "unknown", err.Error())}
	}
	survey := path.Client.Survey
	if survey == nil {
		survey = hw.NewSurvey(machine.View)
	}
	for i, past := range earlier {
		earlier[i].Socket = cmp.Or(past.Socket, survey.SocketOfLabel(past.Device))
	}
	kept := baselines{baselinesVersion, earlier}
	var facts []step.Fact
	for _, result := range results {
		now := PastResult{
			Device: path.Client.Port.String(), Socket: survey.Socket(path.Client.Port), Peer: path.Server.Name, Test: result.String(),
			Time: time.Now(), Kernel: machine.KernelRelease(), Row: result.Headline(), CeilingGbps: result.Ceiling(path),
		}
		i := slices.IndexFunc(kept.Results, now.repeats)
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

// repeats reports whether a result is of the same test as an earlier one, between the same ends.
func (now PastResult) repeats(then PastResult) bool {
	samePort := then.Socket == now.Socket || then.Socket == "" && then.Device == now.Device
	return samePort && then.Peer == now.Peer && then.Test == now.Test
}

// against raises no alarm for software RDMA, whose speed swings with the machine's load.
func (now PastResult) against(then PastResult, software bool) step.Fact {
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
	return step.NewFact(mark, "Last time", text.Measured(before, unit), when+"; now "+how)
}
