// Package undo shows what can be taken back, takes it back, and says truthfully how far that got.
package undo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/step"
)

// Options says what to undo, and in front of whom.
type Options struct {
	Steps   *catalog.Catalog
	Machine *host.Machine
	Front   step.Front
	// Attended means that somebody answers the front. Otherwise undo goes ahead without asking.
	Attended bool
	// Accepted names the risks that need not be asked about.
	Accepted []string
	// Run is one run's ID, "last" or "all". When it is empty, somebody who attends is asked, and otherwise all are undone.
	Run string
	// Only names the only steps to take back.
	Only []string
	// GiveUp stops tracking the changes that cannot be taken back.
	GiveUp bool
	// First, which may be nil, is told which run was chosen, or "" for all, before anything is shown of it.
	// It names the steps whose changes must stay for now.
	First func(ctx context.Context, run string, runs []change.PastRun) (keep []string, err error)
}

// Outcome is how an undo ended.
type Outcome struct {
	change.UndoResult
	// Failure is set when some change is still in place because its inverse failed.
	Failure error
	// Reboot means that undo has reached the running kernel, and can go on only under another.
	Reboot bool
}

// Run shows what can be taken back, and takes it back if the front agrees.
// Its error is for an undo that could not go on; an inverse that fails is in the outcome.
func Run(ctx context.Context, options Options) (outcome Outcome, err error) {
	closing := options.screen(step.Findings, "There is nothing to undo: no change by rdma-setup is in place.")
	if change.HasJournal(options.Machine.View) {
		outcome, err = options.undoJournal(ctx, &closing)
	}
	if err == nil {
		closing.Last = true
		_, err = options.Front.Ask(ctx, closing)
	}
	if errors.Is(err, step.ErrQuit) {
		err = nil
	}
	return outcome, err
}

func (o Options) screen(kind step.Kind, lead string) step.Screen {
	return step.Screen{Frame: step.NewFrame(o.Machine.View), Kind: kind, Lead: lead, Explain: assets.Explanation("undo")}
}

// undoJournal fills in the closing screen, unless there is nothing to undo.
func (o Options) undoJournal(ctx context.Context, closing *step.Screen) (outcome Outcome, err error) {
	executor, err := o.Steps.Open(o.Machine, "")
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	if o.Run == lastRun && executor.LastOnlyWithdrew() {
		return outcome, errors.New("the last run only took something back, which undo cannot reverse; ask for it again, " +
			"or name an earlier run from \"rdma-setup undo --list\"")
	}
	run, err := o.chooseRun(ctx, executor.Runs())
	if err != nil {
		return outcome, err
	}
	if len(executor.Runs()) == 0 {
		return outcome, o.Machine.Remove(state.Path)
	}
	selection, before := o.selection(strings.Fields(run)), executor.InPlace()
	if len(o.Only) > 0 && !slices.ContainsFunc(before, selection.Only) {
		closing.Lead = "There is nothing to undo: no change of " + text.List(o.Steps.Titles(o.Only), "or") + " is in place."
		return outcome, nil
	}
	if o.First != nil {
		if selection.Keep, err = o.First(ctx, run, executor.Runs()); err != nil {
			return outcome, err
		}
	}
	actions, irreversible := executor.UndoPlan(ctx, selection)
	if err := o.review(ctx, actions, o.dependants(before)); err != nil {
		return outcome, err
	}
	progress := screens.Progress(o.Front, o.screen(step.Progress, ""))
	stopAt := o.Steps.NamesWhere(func(s step.Step) bool { return s.StopsUndo })
	outcome.UndoResult, err = executor.Undo(ctx, change.UndoOptions{Selection: selection, GiveUp: o.GiveUp, StopAt: stopAt}, progress)
	outcome.Reboot = errors.Is(err, change.ErrKernelInUse)
	if err != nil && !outcome.Reboot {
		return outcome, errors.Join(outcome.Err(), err)
	}
	if len(outcome.Failed) > 0 {
		outcome.Failure = catalog.UndoIncomplete.Finding(outcome.Failed[0].Action.Step, text.Sentence(outcome.Err().Error()), retryAdvice)
	}
	isAllGone := OnlyHave(executor.Runs(), selection.Keep...)
	if isAllGone {
		outcome.Notes = append(outcome.Notes, stillLoaded(o.Machine.View, outcome.Ran)...)
	}
	outcome.Notes = append(outcome.Notes, o.dependants(before)...)
	describe(closing, outcome, irreversible, executor.LogPath)
	if isAllGone && len(o.Only) > 0 {
		if err := o.forget(before, nil); err != nil {
			return outcome, err
		}
	}
	// When a whole undo stops at the running kernel the answers must go too, or the next run would try that kernel again.
	if isAllGone || outcome.Reboot && run == "" && len(o.Only) == 0 {
		return outcome, o.Machine.Remove(state.Path)
	}
	return outcome, o.forget(before, executor.InPlace())
}

func (o Options) selection(runs []string) change.Selection {
	return change.Selection{Runs: runs, Only: func(a change.Action) bool { return len(o.Only) == 0 || slices.Contains(o.Only, a.Step) }}
}

// dependants says which of the steps that stay build on those that go, if any does.
func (o Options) dependants(inPlace []change.Action) []string {
	staying := slices.DeleteFunc(o.Steps.BuiltOn(o.Only...), func(name string) bool {
		return slices.Contains(o.Only, name) || !slices.ContainsFunc(inPlace, func(a change.Action) bool { return a.Step == name })
	})
	if len(staying) == 0 {
		return nil
	}
	return []string{"These steps build on it, and stay, but may stop working: " + text.List(o.Steps.Titles(staying), "and") + "."}
}

// forget drops the answers that asked for what has been undone. A later run would set it up again unasked.
func (o Options) forget(before, after []change.Action) error {
	if !o.Machine.Exists(state.Path) {
		return nil
	}
	remembered, err := state.Load(o.Machine.View)
	if err != nil {
		return err
	}
	answers.ForgetUndone(o.Steps, remembered.Answers, before, after)
	if err := remembered.Store(o.Machine); err != nil || !o.Machine.Exists(answers.SavedPath) {
		return err
	}
	return answers.Save(o.Steps, o.Machine, answers.Chosen(o.Steps, remembered.Answers))
}

const retryAdvice = "Mend the cause, and run \"rdma-setup undo\" again. With --give-up, it leaves what still fails to you."

// describe words an outcome on the closing screen.
func describe(closing *step.Screen, outcome Outcome, irreversible []string, log string) {
	closing.Mark, closing.Lead = step.Good, "The changes have been taken back."
	closing.Notes = []string{"The journal and the saved answers stay in " + change.StateDir + ", and the log is " + log + "."}
	if outcome.GivenUp > 0 {
		closing.Mark = step.Caution
		closing.Lead = "The changes have been taken back, except " + text.Count(outcome.GivenUp, "change") + " that you gave up."
	}
	if outcome.Reboot {
		closing.Mark, closing.Lead = step.Caution, "Undo has got as far as the running kernel, which it will not remove."
		closing.Notes = []string{"The earlier kernel is the default again. Reboot into it, and run \"rdma-setup undo\" once more."}
	}
	if len(outcome.Failed) > 0 {
		closing.Mark = step.Bad
		closing.Lead = "Undo is not finished: " + text.Count(len(outcome.Failed)+len(outcome.Waiting), "change") + " could not be taken back."
		closing.Notes = []string{retryAdvice, "The log is " + log + "."}
	}
	for _, failure := range outcome.Failed {
		lines := []string{failure.Action.Summary, failure.Cause.Error(), change.Advice(failure)}
		closing.Facts = append(closing.Facts, step.NewFact(step.Bad, strings.TrimSpace(strings.Join(lines, "\n"))))
	}
	const waitingShown = 4
	for _, action := range outcome.Waiting[:min(len(outcome.Waiting), waitingShown)] {
		closing.Facts = append(closing.Facts, step.NewFact(step.Waiting, "Stays until that works: "+action.Summary))
	}
	if more := len(outcome.Waiting) - waitingShown; more > 0 {
		closing.Facts = append(closing.Facts, step.NewFact(step.Waiting, "And "+text.Count(more, "earlier change")))
	}
	for _, note := range slices.Concat(outcome.Notes, irreversible) {
		closing.Facts = append(closing.Facts, step.NewFact(step.Caution, note))
	}
}

// review fails with step.ErrQuit when the answer is no.
func (o Options) review(ctx context.Context, actions []change.Action, notes []string) error {
	screen := o.screen(step.Review, "Undo makes "+text.Count(len(actions), "change")+".")
	optional := o.Steps.Optional()
	if slices.ContainsFunc(actions, func(a change.Action) bool { return !slices.Contains(optional, a.Step) }) {
		screen.Lead += " Programs that use RDMA may lose it."
	}
	screen.Changes, screen.Notes = change.Previews(ctx, o.Machine.View, actions), notes
	screen.Question = step.Offer("", step.Option{Value: step.No, Label: "Keep everything"}, step.Option{Value: step.Yes, Label: "Undo"})
	risks := o.openRisks(actions)
	if len(risks) > 0 && !o.Attended {
		finding := catalog.RiskNotAccepted.Finding(risks[0].Name, "Undo has a risk that --yes does not accept, so nothing was changed.",
			"Remove the danger first, or add --accept "+risks[0].Name+".")
		finding.Why = risks[0].Warning
		return finding
	}
	if len(risks) > 0 {
		var warnings []string
		for _, risk := range risks {
			warnings = append(warnings, "Risk "+risk.Name+": "+risk.Warning)
		}
		screen.Mark, screen.Lead = step.Caution, strings.Join(warnings, "\n")
		screen.Question.Options[1].Label = "Accept that, and undo"
	}
	if !o.Attended {
		screen.Question.Default = []string{step.Yes}
	}
	answer, err := o.Front.Ask(ctx, screen)
	if err == nil && step.First(answer) != step.Yes {
		return step.ErrQuit
	}
	return err
}

// openRisks lists the risks of undo that apply here and have not been accepted.
func (o Options) openRisks(inverses []change.Action) []step.Risk {
	return slices.DeleteFunc(o.Steps.RisksOfUndoing(o.Machine.View, inverses), func(risk step.Risk) bool {
		return slices.Contains(o.Accepted, risk.Name)
	})
}
