package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
)

// walk takes the node through some steps, with the job as its front.
func (j *job) walk(ctx context.Context, view *host.View) (reply, error) {
	options := walk.Options{
		Steps: j.Steps, View: view, Front: j, Led: true, Run: j.Run, Refresh: j.refresh,
		Answers: step.Answers{}, Decided: slices.Collect(maps.Keys(j.Own)),
		Only: j.Only, Skip: j.Skip, Accepted: j.Accept, Repair: j.Repair, Attended: j.Attended, Thorough: j.Thorough, Guard: j.Attended,
		Errand: j.Errand, Unasked: j.Unasked,
	}
	maps.Copy(options.Answers, j.Answers)
	// What was built elsewhere has been copied to beside this program, and comes with only its name.
	answers.Relocate(j.Steps, options.Answers, func(file string) string {
		if path.IsAbs(file) {
			return file
		}
		return path.Join(path.Dir(host.SelfPath()), file)
	})
	if j.Adds {
		remembered, _ := state.Load(view) // the walk reports a damaged one
		answers.KeepEntries(j.Steps, options.Answers, remembered.Answers)
	}
	maps.Copy(options.Answers, j.Own)
	if j.Sample != nil {
		options.Sample, options.Pretend = true, j.Sample.Pretend
	} else if j.Task == taskApply {
		options.Machine = j.Machine
	}
	outcome, err := walk.Run(ctx, options)
	j.refresh = outcome.Refresh
	result := reply{
		Previews: outcome.Previews, Pending: outcome.Pending, Changed: outcome.Changed, Summary: outcome.Summary, Next: outcome.Next,
		Answers: outcome.Answers, Reboot: outcome.Reboot, Quit: outcome.Step != "" && !outcome.Reboot,
		Measured: len(outcome.Rows) > 0, OnTrial: outcome.OnTrial, Left: outcome.Left, Warnings: outcome.Warnings,
	}
	finding, isFinding := errors.AsType[*check.Finding](outcome.Failure)
	switch {
	case j.Attended:
		return result, err // the admin has seen any failure, and has chosen what to do
	case isFinding && finding.Code == catalog.RiskNotAccepted.Code:
		return result, fmt.Errorf("it needs --accept %s: %s", finding.Subject, finding.Why)
	}
	return result, cmp.Or(err, outcome.Failure)
}

// Ask sends a screen to the leader, or takes its default where nobody attends.
func (j *job) Ask(ctx context.Context, screen step.Screen) ([]string, error) {
	if !j.Attended {
		return screen.Question.Default, nil
	}
	for notes := screen.Notes; ; {
		j.tell(message{Screen: &screen})
		if screen.Passing {
			return nil, nil
		}
		var given answer
		select {
		case given = <-j.answers:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		switch {
		case given.Back:
			return nil, step.ErrBack
		case given.Quit:
			return nil, step.ErrQuit
		case screen.Question.Check == nil:
			return given.Values, nil
		}
		// Only this node can vet a text, so a bad one has the question put again.
		err := screen.Question.Check(step.First(given.Values))
		if err == nil {
			return given.Values, nil
		}
		screen.Notes, screen.Question.Default = append(slices.Clip(notes), text.Sentence(err.Error())), given.Values
	}
}

// Show passes on what the node is doing. Only the admin's own node sends its log and its charts.
func (j *job) Show(screen step.Screen) {
	const worthSending = 0.02
	work, isAdmins := screen.Work, j.Attended && (j.Agent.Lend != nil || j.Sample != nil)
	if screen.Kind == step.LiveChart && isAdmins {
		j.tell(message{Chart: &screen})
		return
	}
	if !j.Attended && work.Done < 0 {
		return
	}
	if !j.Attended && len(screen.Trail) > 0 {
		work.Done = (float64(screen.Current) + work.Done) / float64(len(screen.Trail))
	}
	if !isAdmins {
		work.Line = ""
	}
	if work.Doing != j.shown.Doing || work.Line != "" || math.Abs(work.Done-j.shown.Done) >= worthSending {
		j.shown = work
		j.tell(message{Work: &work})
	}
}

// Lend implements step.Front.
func (j *job) Lend(ctx context.Context, program *host.Interactive) error {
	if j.Agent.Lend == nil {
		return errors.New("this needs somebody at the node's terminal, so log in there and run rdma-setup for that node alone")
	}
	return j.Agent.Lend(ctx, program)
}
