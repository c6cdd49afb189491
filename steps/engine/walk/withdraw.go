package walk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// This file takes back what the answers no longer ask for.

// withdrawals is how far a walk has got with that.
type withdrawals struct {
	// journal is a preview's own reading of it.
	journal *change.Executor
	// lookedAt holds the answers and the journal's end as they were at the last look, and handled all that has come up so far.
	lookedAt string
	handled  []unwanted
	// actions are the inverses that were run or, in a preview, would be.
	actions []change.Action
	anyLeft bool
	// news has the lines for the closing screen, by step.
	news map[string][]step.Fact
}

// The answers to a withdrawal's review.
const (
	answerKeep     = "keep"
	answerWithdraw = "withdraw"
)

// withdraw comes before every visit. All steps' parts go together, newest first, so a mount goes before the rail under it.
func (w *walk) withdraw(ctx context.Context) error {
	journal := w.journalToWithdrawBy()
	if journal == nil {
		return nil
	}
	var going []unwanted
	var risks []step.Risk
	for _, u := range w.findUnwanted(journal) {
		if !w.mayWithdrawFrom(u.step) || slices.Contains(w.withdrawals.handled, u) {
			continue
		}
		w.withdrawals.handled = append(w.withdrawals.handled, u)
		open := w.openRisksOf(ctx, journal, u)
		if len(open) > 0 && !w.Attended && (w.Machine != nil || w.Unasked) {
			w.noteLeft("To take it back, add --accept "+strings.Join(catalog.RiskNames(open), ",")+".", u)
			continue
		}
		going, risks = append(going, u), append(risks, open...)
	}
	if len(going) == 0 {
		return nil
	}
	inverses, lasting := journal.UndoPlan(ctx, selectionOf(going...))
	return w.reviewWithdrawal(ctx, going, inverses, lasting, foldRisks(risks))
}

func (w *walk) mayWithdrawFrom(name string) bool {
	return !slices.Contains(w.Skip, name) && (len(w.Only) == 0 || slices.Contains(w.Only, name))
}

// journalToWithdrawBy is nil where there is nothing new to look for. At the first look, it says what cannot be told from the journal.
func (w *walk) journalToWithdrawBy() *change.Executor {
	if w.Repair || w.Sample || w.View.IsImage() || !change.HasJournal(w.View) {
		return nil
	}
	before := w.withdrawals.lookedAt
	w.withdrawals.lookedAt = fmt.Sprint(w.Answers, len(w.made()))
	switch {
	case before == w.withdrawals.lookedAt:
		return nil
	case before != "":
		return cmp.Or(w.executor, w.withdrawals.journal)
	}
	if w.executor == nil {
		w.withdrawals.journal, _ = w.Steps.Inspect(w.View) // only root can read it, and a snapshot leaves it out
	}
	journal := cmp.Or(w.executor, w.withdrawals.journal)
	for _, v := range w.visits {
		switch {
		case !w.mayWithdrawFrom(v.Name):
		case journal == nil:
			for _, part := range w.dropped(v.Step) {
				w.note(v.Name, step.Caution, "The answers no longer ask for "+part.Title+". Only root can see what taking it back would change.")
			}
		default:
			for _, part := range w.unattributed(journal, v.Step) {
				w.note(v.Name, step.Caution, "An earlier release did not note which changes serve "+part.Title+", so it stays. "+
					"\"rdma-setup undo --only "+v.Name+"\" takes the whole step back.")
			}
		}
	}
	return journal
}

// openRisksOf lists the risks of one withdrawal that have not been accepted.
func (w *walk) openRisksOf(ctx context.Context, journal *change.Executor, u unwanted) []step.Risk {
	if u.part.Follows {
		return nil
	}
	inverses, _ := journal.UndoPlan(ctx, selectionOf(u))
	risks := append(w.Steps.RisksOfUndoing(w.View, inverses), catalog.WithdrawalRisk(w.visits[w.Steps.Index(u.step)].Step))
	return slices.DeleteFunc(foldRisks(risks), func(risk step.Risk) bool { return slices.Contains(w.Accepted, risk.Name) })
}

// foldRisks keeps the first of each name.
func foldRisks(risks []step.Risk) (folded []step.Risk) {
	for _, risk := range risks {
		if !slices.Contains(catalog.RiskNames(folded), risk.Name) {
			folded = append(folded, risk)
		}
	}
	return folded
}

// reviewWithdrawal has one screen for the changes and their risks, on which Enter keeps everything.
func (w *walk) reviewWithdrawal(
	ctx context.Context, going []unwanted, inverses []change.Action, lasting []string, risks []step.Risk,
) error {
	screen := step.Screen{Frame: w.frame, Kind: step.Review, Mark: step.Caution, Explain: assets.Explanation("withdraw"), Notes: lasting,
		Lead: "The answers no longer ask for " + w.listTitles(going) + "."}
	if w.Errand == TakeBack {
		screen.Lead = "This takes back " + w.listTitles(going) + "."
	}
	if len(inverses) > 0 {
		inverses[0].Risks = risks
	}
	screen.Changes = change.Previews(ctx, w.View, inverses)
	screen.Question = step.Offer("",
		step.Option{Value: answerKeep, Label: "Keep it"}, step.Option{Value: answerWithdraw, Label: "Take it back"})
	switch {
	case !w.mayChange():
		screen.Question = step.Offer("", step.Option{Value: answerKeep, Label: "Continue"})
	case len(risks) == 0:
		screen.Question.Default = []string{answerWithdraw}
	}
	answer, err := w.Front.Ask(ctx, screen)
	switch {
	case err != nil:
		return err
	case !w.mayChange():
		w.withdrawals.actions = append(w.withdrawals.actions, inverses...)
		w.noteEach(going, step.Waiting, "would take back ")
		return nil
	case step.First(answer) != answerWithdraw:
		w.noteLeft("You chose to keep it.", going...)
		return nil
	}
	return w.takeBack(ctx, going)
}

// takeBack stops an unattended run if it fails, since the steps would then plan beside what should have gone.
func (w *walk) takeBack(ctx context.Context, going []unwanted) error {
	options := change.UndoOptions{Selection: selectionOf(going...), StopAt: w.Steps.NamesWhere(func(s step.Step) bool { return s.StopsUndo })}
	w.executor.NoteWithdrawal()
	result, err := w.executor.Undo(ctx, options, screens.Progress(w.Front, step.Screen{Frame: w.frame}))
	w.withdrawals.actions = append(w.withdrawals.actions, result.Ran...)
	if err != nil {
		return err
	}
	if len(result.Failed) > 0 {
		return w.recoverFromWithdrawal(ctx, going, result.Failed[0])
	}
	w.noteEach(going, step.Good, "took back ")
	for _, note := range result.Notes {
		w.note(going[0].step, step.Neutral, note)
	}
	for _, u := range going {
		if u.isWhole() {
			answers.ForgetStep(w.Answers, u.step)
		}
	}
	return w.remember(w.state.Unfinished)
}

func (w *walk) recoverFromWithdrawal(ctx context.Context, going []unwanted, failure *change.Failure) error {
	screen := step.Describe(failure).Screen(w.frame, step.Choice)
	screen.Question = step.Offer("What now?", step.Option{Value: answerQuit, Label: "Quit"})
	if w.Attended {
		screen.Question.Options = slices.Insert(screen.Question.Options, 0, step.Option{Value: answerRetry, Label: "Try again"})
		screen.Question.Default = []string{answerRetry}
	}
	answer, err := w.Front.Ask(ctx, screen)
	if step.First(answer) == answerRetry {
		return w.takeBack(ctx, going)
	}
	w.outcome.Failure, w.withdrawals.anyLeft = failure, true
	w.note(failure.Action.Step, step.Bad, text.Sentence(failure.Cause.Error()))
	return cmp.Or(err, step.ErrQuit)
}

// listTitles leaves out what only follows, unless that is all.
func (w *walk) listTitles(all []unwanted) string {
	var titles []string
	onlyFollows := !slices.ContainsFunc(all, func(u unwanted) bool { return !u.part.Follows })
	for _, u := range all {
		if (onlyFollows || !u.part.Follows) && !slices.Contains(titles, w.titleOf(u)) {
			titles = append(titles, w.titleOf(u))
		}
	}
	return text.List(titles, "and")
}

func (w *walk) noteLeft(advice string, left ...unwanted) {
	for _, u := range left {
		w.withdrawals.anyLeft = true
		w.note(u.step, step.Caution, text.Capitalise(w.titleOf(u))+" stays, although the answers no longer ask for it. "+advice)
	}
}

func (w *walk) noteEach(all []unwanted, mark step.Mark, verb string) {
	for _, u := range all {
		w.note(u.step, mark, verb+w.titleOf(u))
	}
}

func (w *walk) note(name string, mark step.Mark, line string) {
	if !slices.ContainsFunc(w.withdrawals.news[name], func(fact step.Fact) bool { return fact.Cells[0] == line }) {
		w.withdrawals.news[name] = append(w.withdrawals.news[name], step.NewFact(mark, line))
	}
}
