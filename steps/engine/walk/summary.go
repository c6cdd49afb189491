package walk

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/health"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// finish saves what the machine should remember, and shows the closing summary.
func (w *walk) finish(ctx context.Context) error {
	if w.Led && w.mayChange() {
		return w.save(ctx)
	} else if w.Led {
		return nil
	}
	screen := w.screen(step.Findings, step.Report{Explain: assets.Explanation("summary"), Facts: w.summaryFacts()})
	screen.Last = true
	switch {
	case w.Sample:
		screens.EndTour(&screen)
	case !w.mayChange():
		screen.Lead = w.previewLead()
	default:
		if err := w.save(ctx); err != nil {
			return err
		}
		w.summarise(&screen)
	}
	_, err := w.Front.Ask(ctx, screen)
	return err
}

func (w *walk) summaryFacts() (facts []step.Fact) {
	for _, v := range w.visits {
		for _, news := range w.withdrawals.news[v.Name] {
			facts = append(facts, step.NewFact(news.Mark, append([]string{v.Title}, news.Cells...)...))
		}
		if v.summary != nil {
			facts = append(facts, step.NewFact(v.summary.Mark, append([]string{v.Title}, v.summary.Cells...)...))
		}
		for _, command := range v.closing {
			facts = append(facts, step.NewFact(step.Neutral, "", command))
		}
		for _, warning := range v.warnings {
			facts = append(facts, step.NewFact(step.Caution, v.Title, warning))
		}
	}
	return facts
}

func (w *walk) previewLead() string {
	count := len(w.withdrawals.actions)
	for _, v := range w.visits {
		count += len(v.unapplied)
	}
	if count == 0 {
		return "Set-up would change nothing here."
	}
	return "Set-up would make " + text.Count(count, "change") + ". This was a look only: nothing was changed."
}

// save has each step write its records, and then stores the state and the answers for the next node.
func (w *walk) save(ctx context.Context) error {
	trialPassed := w.state.TrialKernel == w.View.KernelRelease() && len(w.outcome.Rows) > 0
	for _, v := range w.visits {
		if v.Remember == nil {
			continue
		}
		ending := step.Ending{Unfinished: v.unfinished(), Skipped: !v.selected, Rows: w.outcome.Rows, TrialPassed: trialPassed}
		if err := v.Remember(w.lookFor(v.Step), ending); err != nil {
			return err
		}
	}
	if trialPassed {
		w.state.TrialKernel = ""
	}
	if err := w.open(); err != nil {
		return err
	}
	w.keepAnswersInPlace()
	w.noteHealth(ctx)
	if err := w.remember(""); err != nil {
		return err
	}
	return answers.Save(w.Steps, w.Machine, w.withoutLeadersPart(answers.Chosen(w.Steps, w.Answers)))
}

// isProved reports whether data has moved, and none of the optional steps, which come after that, has failed.
func (w *walk) isProved() bool {
	return len(w.outcome.Rows) > 0 && !slices.ContainsFunc(w.visits, func(v visit) bool { return v.Optional && v.mark == step.Bad })
}

// noteHealth keeps the node's record after a good measurement. That it cannot be kept must not cost the run.
func (w *walk) noteHealth(ctx context.Context) {
	i := slices.IndexFunc(w.visits, func(v visit) bool { return v.Measures && v.mark == step.Good })
	if i < 0 || !w.isProved() || w.Led {
		return
	}
	if err := health.Note(ctx, w.Machine, w.lookFor(w.visits[i].Step).Survey(), health.Measured); err != nil {
		w.visits[i].warnings = append(w.visits[i].warnings, text.Sentence(err.Error()))
	}
}

func (w *walk) summarise(screen *step.Screen) {
	unfinished := slices.ContainsFunc(w.visits, func(v visit) bool { return v.unfinished() })
	switch obstacle := w.obstacle(); {
	case obstacle != "":
		screen.Mark, screen.Lead, unfinished = step.Caution, obstacle, true
	case w.isProved():
		screen.Mark, screen.Lead = step.Good, "RDMA works on "+w.View.Hostname()+": data has moved, and was measured."
	case unfinished:
		screen.Mark, screen.Lead = step.Caution, "Set-up is not finished. Run rdma-setup again to continue."
	case w.View.IsImage():
		screen.Lead = "The image is ready. Nothing is proved until a node has booted it."
	case len(w.Only) > 0 && slices.ContainsFunc(w.visits, func(v visit) bool { return v.Optional && v.selected }):
		screen.Lead = "That is done."
	case len(w.Only) > 0:
		screen.Lead = "That is done. No traffic was measured in this run."
	default:
		screen.Lead = "The steps are done. No traffic was measured, so RDMA is not proven yet."
	}
	made := w.made()
	for _, action := range made {
		screen.Changes = append(screen.Changes, change.Preview{Summary: action.Summary, Commands: action.Commands(), Diff: action.Path})
	}
	if w.Repair {
		screen.Notes = []string{w.describeChanges("rdma-setup undo --run last")}
		w.compareWithBefore(screen)
		return
	}
	if len(w.Only) > 0 {
		screen.Notes = []string{w.describeChanges("rdma-setup undo --run last")}
		return
	}
	screen.Notes = []string{w.describeChanges("rdma-setup undo")}
	if !unfinished {
		screen.Notes[0] += " What you can do next:"
		screen.Commands = screens.WhatNext("add other nodes")
	}
}

// obstacle is the first thing that a step finds to be keeping RDMA from working on a real machine, or "".
func (w *walk) obstacle() string {
	for _, v := range w.visits {
		if v.Obstacle == nil || !w.mayChange() {
			continue
		}
		if obstacle := v.Obstacle(w.lookFor(v.Step)); obstacle != "" {
			return obstacle
		}
	}
	return ""
}

// compareWithBefore shows a repair's table of then and now, and keeps of the steps' lines those that need attention.
func (w *walk) compareWithBefore(screen *step.Screen) {
	if w.damage.Compare == nil {
		return
	}
	for _, fact := range screen.Facts {
		if fact.Mark != step.Good {
			screen.Notes = append(screen.Notes, strings.Join(fact.Cells, ": "))
		}
	}
	screen.Facts = w.damage.Compare(w.lookFor(w.visits[w.repairLeader()].Step), w.outcome.Rows)
}

// describeChanges counts the run's changes in words, and names the command that takes them back.
func (w *walk) describeChanges(undo string) string {
	made := w.made()
	switch taken := len(w.withdrawals.actions); {
	case len(made) == 0 && taken > 0:
		return "This run took back " + text.Count(taken, "change") + ". To have that again, ask for it again."
	case len(made) == 0:
		return "Nothing was changed."
	}
	words := "This run made " + text.Count(len(made), "change")
	if packages := w.executor.PackagesAdded(); packages > 0 {
		words += ", which brought " + text.Count(packages, "package")
	}
	words += ". \"" + undo + "\" takes that back."
	if len(w.withdrawals.actions) > 0 {
		words += " It does not bring back what this run has taken away."
	}
	return words
}
