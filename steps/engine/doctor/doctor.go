// Package doctor runs the checks that the steps declare.
package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/redact"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// Checks lists the checks without making them.
func Checks(steps *catalog.Catalog) []check.Check {
	return checksFor(steps, step.Exam{Survey: &hw.Survey{View: host.FromListing("")}})
}

// Diagnose says what is wrong with a machine, root cause first. With a peer, which may be nil, it also compares the two.
// The stated answers, if there are any, count in place of the saved ones.
func Diagnose(ctx context.Context, steps *catalog.Catalog, survey, peer *hw.Survey, stated ...step.Answers) check.Result {
	remembered, _ := state.Load(survey.View) // without it there is only nothing to compare with
	for _, answers := range stated {
		maps.Copy(remembered.Answers, answers)
	}
	walk.Amend(steps, survey, remembered)
	var result check.Result
	host.SideBySide(ctx, survey.View, func(view *host.View) {
		batched := *survey
		batched.View = view
		exam := step.Exam{Survey: &batched, Peer: peer, Answers: remembered.Answers, Records: remembered.Records}
		result = check.Run(ctx, checksFor(steps, exam))
	})
	result.Findings = hw.QuirksOf(survey.View).Fit(result.Findings)
	if !survey.Whole() {
		result.NotExamined("all that this partial copy leaves out")
	}
	result.NotExamined(unreadPorts(survey)...)
	return result
}

// unreadPorts names the ports whose state could not be read, and the devices that show no port.
func unreadPorts(survey *hw.Survey) (unread []string) {
	for _, device := range survey.Devices {
		if len(device.Ports) == 0 {
			unread = append(unread, "the ports of "+device.Name)
		}
		for _, port := range device.Ports {
			if !port.WasRead() {
				unread = append(unread, "the state of "+port.String())
			}
		}
	}
	return unread
}

// checksFor gives each step the same survey, with a view that runs only that step's queries.
func checksFor(steps *catalog.Catalog, shared step.Exam) []check.Check {
	var checks []check.Check
	for _, s := range steps.Steps {
		if s.Checks == nil {
			continue
		}
		exam, survey := shared, *shared.Survey
		survey.View = host.Confine(survey.View, s.Queries, nil)
		exam.Survey = &survey
		for _, c := range s.Checks(&exam) {
			checks = append(checks, noticingGaps(c, survey.View))
		}
	}
	return checks
}

// noticingGaps has a check own up to whatever its view could not show it.
func noticingGaps(c check.Check, view *host.View) check.Check {
	look := c.Look
	c.Look = func(ctx context.Context, found *check.Collector) {
		view.OnUnknown(found.CannotSee)
		look(ctx, found)
	}
	return c
}

// CheckExaminable refuses a copy of a machine on which every check has passed for lack of evidence.
func CheckExaminable(survey *hw.Survey, result check.Result) error {
	if !survey.Whole() && len(survey.Adapters)+len(survey.Devices)+len(result.Findings) == 0 {
		return errors.New("it holds nothing to go by: no os-release, no adapter and no RDMA device")
	}
	showsPort := func(device hw.Device) bool { return slices.ContainsFunc(device.Ports, hw.Port.WasRead) }
	hasFault := slices.ContainsFunc(result.Findings, func(f check.Finding) bool { return f.Severity == check.Fail })
	if len(survey.Devices) > 0 && !slices.ContainsFunc(survey.Devices, showsPort) && !hasFault {
		return errors.New("it has RDMA devices, but the state of no port can be read")
	}
	return nil
}

// Snapshot packs what the checks and a preview read of a machine, and what other answers would have a preview read.
// The front should show nothing, and the redactor may be nil.
func Snapshot(ctx context.Context, steps *catalog.Catalog, view *host.View, front step.Front, with *redact.Redactor) ([]byte, error) {
	recorder := host.Record(view)
	Diagnose(ctx, steps, hw.NewSurvey(recorder.View), nil)
	// A preview that fails has still read what it would fail on.
	_, _ = walk.Run(ctx, walk.Options{Steps: steps, View: recorder.View, Front: front, Only: steps.Names()})
	for _, pattern := range host.AlsoRecorded() {
		recorder.Keep(pattern)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if with != nil {
		recorder.Redact(with)
	}
	return recorder.Archive()
}

// Mending sets a walk up to open at the step that mends a finding. The peer may be empty.
func Mending(steps *catalog.Catalog, finding check.Finding, peer string) walk.Options {
	answers := step.Answers{}
	if peer != "" {
		answers = steps.AnswerFor(step.PeerName, peer)
	}
	for name, value := range finding.Answers {
		answers[name] = []string{value}
	}
	return walk.Options{Steps: steps, ResumeAt: finding.Step, Answers: answers}
}
