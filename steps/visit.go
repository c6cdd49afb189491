package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/system/change"
)

// visit takes the current step as far as it can go without looking at the machine again.
func (w *walk) visit(ctx context.Context) error {
	here := &w.visits[w.at]
	*here = visit{selected: here.selected, answered: here.answered, mark: Skipped}
	if !here.selected {
		return nil
	}
	w.showRoutine("Looking at this machine", nil)
	l := w.newLook()
	p, err := ordered[w.at].plan(ctx, l)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for i := range p.actions {
		p.actions[i].Step = w.name()
	}
	for _, q := range l.asked {
		if _, given := w.Answers[q.key]; w.Attended && !slices.Contains(here.answered, q.key) && (!w.quiet() || !given && (!w.Repair || q.key == keyRoute || q.key == keySource)) {
			return w.put(ctx, q, p)
		}
		if (len(q.Default) > 0 || q.kind == Checklist) && first(q.Default) != answerLookAgain {
			w.Answers[q.key] = append([]string{}, q.Default...)
		}
	}
	if err != nil {
		return err
	}
	here.pending, here.works = p.pending, p.works
	if len(p.actions) > 0 {
		return w.change(ctx, p)
	}
	if p.reboot != "" {
		w.memory.Trial = cmp.Or(p.trial, w.memory.Trial)
		return w.askReboot(ctx, p.reboot)
	}
	return w.conclude(ctx, p)
}

// quiet reports whether a resumed walk is still catching up. The step that it resumes at keeps its answers too.
func (w *walk) quiet() bool { return w.at <= w.quietUntil }

func (w *walk) newLook() *look {
	l := &look{View: w.View, answers: w.Answers, sample: w.sample, attended: w.Attended, repairing: w.Repair, foreign: w.foreign, trial: w.memory.Trial, baseline: w.memory.Baseline, changed: w.hasChanged()}
	// A refresh holds only for the source that it tested.
	if l.supply.Offline = first(w.Answers[keyOffline]); w.supply.Offline == l.supply.Offline {
		l.supply = w.supply
	}
	l.supply.Unwatched = w.mayChange() && !w.Attended
	for i, v := range w.visits[:w.at] {
		l.supply.Planned = l.supply.Planned || !w.mayChange() && slices.ContainsFunc(v.unapplied, isRefresh)
		if len(v.unapplied) > 0 || v.pending != "" {
			l.unapplied = append(l.unapplied, Names()[i])
		}
	}
	return l
}

// put asks one of the step's questions, and has the step planned again with the answer.
func (w *walk) put(ctx context.Context, q question, p plan) error {
	screen := w.screen(q.kind, p.report)
	screen.Question, screen.Changes = q.Question, change.Previews(ctx, w.View, p.actions)
	if q.detours {
		screen.Question = withDetours(q.Question)
	}
	answer, err := w.Front.Ask(ctx, screen)
	if err != nil {
		return err
	}
	if next := Next(first(answer)); q.detours && (next == NextTour || next == NextPractice) {
		return w.leave(next)
	}
	if first(answer) == answerLookAgain && q.kind == Choice {
		return errAgain
	}
	w.Answers[q.key] = answer
	w.visits[w.at].answered = append(w.visits[w.at].answered, q.key)
	return errAgain
}

// conclude ends a step that has nothing to change: with its proof where there can be one, or else with what it found.
func (w *walk) conclude(ctx context.Context, p plan) error {
	here := &w.visits[w.at]
	here.mark = Good
	told := p.report
	if p.pending != "" {
		told.works = new(NewFact(Caution, p.pending))
		told.notes = append(told.notes, p.pending)
	} else if w.Machine != nil || w.sample && p.measures {
		proof, err := w.prove(ctx)
		if err != nil {
			return err
		}
		if proof.lead != "" {
			told = proof
		}
	}
	if here.works = told.works; told.works != nil && told.works.Mark != Good {
		here.mark = told.works.Mark
	}
	// A question may have shown all of this a moment ago.
	repeated := len(here.answered) > 0 && told.lead == p.lead && p.pending == ""
	if !told.shown && !repeated && w.at >= w.quietUntil {
		if _, err := w.Front.Ask(ctx, w.screen(Findings, told)); err != nil {
			return err
		}
	}
	if len(told.earned) == 0 || !w.mayChange() {
		return nil
	}
	actions, err := w.review(ctx, told.earned)
	if err != nil || len(actions) == 0 {
		return err
	}
	return w.apply(ctx, actions, false)
}

func (w *walk) prove(ctx context.Context) (report, error) {
	proving, cancel := context.WithCancel(ctx)
	defer cancel()
	w.showRoutine("Checking the result", cancel)
	proof, err := ordered[w.at].prove(proving, &trial{look: w.newLook(), walk: w, cancel: cancel})
	if proving.Err() != nil && ctx.Err() == nil {
		return proof, errCancelled
	}
	return proof, err
}

var errCancelled = errors.New("you stopped this step before it had finished")

func (w *walk) screen(kind Kind, r report) Screen {
	screen := r.onto(Screen{Frame: w.frame, Kind: kind})
	screen.Current = w.at
	for i, s := range ordered {
		screen.Trail = append(screen.Trail, Stop{s.describe().title, w.visits[i].mark})
	}
	if w.at < len(ordered) {
		screen.Explain = strings.TrimSpace(assets.Explanation(w.name()) + "\n\n" + r.explain)
		screen.CanGoBack = w.previous() >= 0 || len(w.visits[w.at].answered) > 0
	}
	return screen
}

func (w *walk) working(doing string, cancel func()) Screen {
	screen := w.screen(Progress, report{})
	screen.Work = Work{Doing: doing, Done: -1, Cancel: cancel}
	return screen
}

func (w *walk) showRoutine(doing string, cancel func()) {
	screen := w.working(doing, cancel)
	screen.Work.Routine = true
	w.Front.Show(screen)
}
