// Package walk takes a front through a list of steps. It knows no step by name.
//
// A step looks, asks and plans, all as data. The walk shows that data, changes the machine through the
// executor, and has the step prove the result. So the wizard, the preview and the unattended run cannot differ.
package walk

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"rdma-setup/bench"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/step"
)

type walk struct {
	Options
	frame    step.Frame
	state    state.State
	executor *change.Executor // nil until the walk takes the machine's lock
	supply   change.Supply
	outcome  Outcome

	visits []visit
	at     int // the index of the current step; past the last one on the summary
	// quietUntil is the step at which a resumed walk starts to speak.
	quietUntil int
	// returnTo is the step that has sent the walk back to an earlier one, or 0.
	returnTo int
	// offered means that the optional steps have been offered.
	offered bool
	// setUpByOthers means that rdma-setup has never set this machine up.
	setUpByOthers bool
	// damage is what a repair has started from.
	damage      step.Damage
	withdrawals withdrawals
	// agreed holds the risks that the admin has accepted in this walk.
	agreed []step.Risk
	// settled holds the answers as they were before any change that is still to be confirmed.
	settled step.Answers
	// replannedAfter is the last action that led to a new plan. Meeting it again means that it had no effect.
	replannedAfter *change.Action
	// refusedQuery is a program that the current step has tried to run without declaring it.
	refusedQuery error
}

// visit is what the walk knows of one step.
type visit struct {
	step.Step
	selected bool
	answered []string // the keys that were put to the front, in order
	// accepted is the risk that each answer has accepted, by its key.
	accepted map[string]string
	// editedRow is the row of a table that was last changed, where the cursor stays.
	editedRow string
	baseline  []bench.Row
	// missedRails holds the rails that did not return in time after a change, each with how ready it had been.
	missedRails map[string]readiness
	// thorough means that the admin has asked to see all of the step, and hasRoutine that it has questions which were not put.
	thorough, hasRoutine bool
	// reviewed holds the changes that the admin has agreed to, which a new plan need not show again.
	reviewed []change.Action
	status
}

// status is how the last look at a step ended.
type status struct {
	mark         step.Mark
	unapplied    []change.Action // previewed, but not run
	pending      string
	pendingRisks []string
	warnings     []string
	closing      []string
	summary      *step.Fact
	failure      error
}

func (s status) unfinished() bool { return needsAttention(s.mark) }

// Run takes the front through the steps. Its error is for a walk that could not go on, such as one that was
// interrupted; a step's own failure is in the outcome.
func Run(ctx context.Context, options Options) (Outcome, error) {
	w, err := newWalk(options)
	if err != nil {
		return Outcome{}, err
	}
	err = w.begin(ctx)
	if err == nil {
		err = w.run(ctx)
	}
	if errors.Is(err, step.ErrQuit) {
		err = nil
	}
	outcome := w.result()
	if w.executor != nil {
		ending := cmp.Or(err, outcome.Failure, errors.New("no error"))
		w.executor.Log("\n" + time.Now().Format(time.DateTime) + " ended: " + ending.Error())
		err = errors.Join(err, w.executor.Close())
	}
	if w.Machine == nil {
		outcome.Previews = change.Previews(ctx, w.View, outcome.Actions)
	}
	return outcome, err
}

func newWalk(options Options) (*walk, error) {
	remembered, err := state.Load(options.View)
	if err != nil {
		return nil, err
	}
	w := &walk{
		Options:       options,
		frame:         step.NewFrame(options.View),
		state:         remembered,
		settled:       remembered.Answers,
		supply:        change.Supply{Refresh: options.Refresh},
		setUpByOthers: len(remembered.Answers) == 0 || remembered.SetUpByOthers,
		quietUntil:    options.Steps.Index(options.ResumeAt),
	}
	w.Answers = maps.Clone(remembered.Answers)
	maps.Copy(w.Answers, options.Answers)
	w.addOptional(options.Answers)
	w.withdrawals.news = map[string][]step.Fact{}
	w.supply.Offline = w.packageFolder()
	w.Thorough = w.Thorough || len(w.Only) > 0 && !w.Led
	for _, s := range options.Steps.Steps {
		w.visits = append(w.visits, visit{Step: s, selected: w.selects(s), accepted: map[string]string{}, status: status{mark: step.Waiting}})
	}
	if options.Sample {
		w.frame.Banner = "sample machine"
	} else if options.Machine == nil {
		w.frame.Banner = "preview"
	}
	return w, nil
}

func (w *walk) selects(s step.Step) bool {
	switch {
	case w.Errand != SetUp:
		return w.Errand == Follow && s.Optional && w.isChosen(s.Name)
	case s.Measures && w.Led && !w.Attended && w.state.TrialKernel != "":
		return true // a kernel on trial becomes the default only by a measurement on its own node
	case slices.Contains(w.Skip, s.Name), s.Optional && !w.isChosen(s.Name):
		return false
	}
	return len(w.Only) == 0 || slices.Contains(w.Only, s.Name)
}

func (w *walk) run(ctx context.Context) error {
	for w.at < len(w.visits) {
		// Any answer and any change may have made something unwanted.
		err := w.withdraw(ctx)
		if err != nil {
			return err
		}
		if w.timeToOffer() {
			err = w.offerOptional(ctx)
		} else {
			err = w.visit(ctx)
		}
		if err != nil && !isNavigation(ctx, err) {
			err = w.recoverFrom(ctx, err)
		}
		switch {
		case errors.Is(err, errAgain):
		case errors.Is(err, step.ErrBack):
			w.goBack()
		case err != nil:
			return err
		default:
			w.advance()
		}
	}
	return w.finish(ctx)
}

// errAgain has the walk look at the same step once more.
var errAgain = errors.New("look again")

// isNavigation tells the errors that steer or end the walk from a step's own failures.
func isNavigation(ctx context.Context, err error) bool {
	is := func(target error) bool { return errors.Is(err, target) }
	return ctx.Err() != nil || is(step.ErrQuit) || is(step.ErrBack) || is(errAgain) || is(ErrUnconfirmed)
}

// goBack reopens the step's last question, or else what came before the step.
func (w *walk) goBack() {
	w.quietUntil = -1
	here := w.current()
	if len(here.answered) > 0 {
		here.answered = here.answered[:len(here.answered)-1]
		return
	}
	here.mark, w.returnTo = step.Waiting, 0
	previous := max(w.previous(), 0)
	if w.offered && !w.visits[previous].Optional {
		w.at, w.offered = previous+1, false // the list of optional steps comes between
		return
	}
	w.at = previous
	w.current().answered, w.current().thorough, w.current().reviewed = nil, true, nil
}

// previous is the index of the last selected step before the current one, or -1.
func (w *walk) previous() int {
	i := w.at - 1
	for i >= 0 && !w.visits[i].selected {
		i--
	}
	return i
}

func (w *walk) canGoBack() bool {
	return w.Errand == SetUp && (w.previous() >= 0 || len(w.current().answered) > 0)
}

func (w *walk) current() *visit { return &w.visits[w.at] }

// quiet reports whether a resumed walk is still catching up. The step that it resumes at keeps its answers too.
func (w *walk) quiet() bool { return w.at <= w.quietUntil }

func (w *walk) thorough() bool { return w.Thorough || w.current().thorough }

func (w *walk) mayChange() bool { return w.Machine != nil && w.Machine.Privileged() }

// leave ends the walk in favour of something else.
func (w *walk) leave(next Next) error {
	w.outcome.Next = next
	return step.ErrQuit
}

// made lists the actions that this walk has run, without those that it has rolled back.
func (w *walk) made() []change.Action {
	if w.executor == nil {
		return nil
	}
	return w.executor.Made()
}

func (w *walk) result() Outcome {
	outcome := w.outcome
	outcome.Answers, outcome.Repair, outcome.FallBack = answers.Chosen(w.Steps, w.Answers), w.Repair, w.FallBack
	outcome.Summary, outcome.Refresh, outcome.OnTrial = w.summaryFacts(), w.supply.Refresh, w.state.TrialKernel != ""
	outcome.Actions, outcome.Left = slices.Concat(w.withdrawals.actions, w.made()), w.withdrawals.anyLeft
	if w.Machine != nil {
		outcome.Changed = len(outcome.Actions)
	}
	for i, v := range w.visits {
		for _, news := range w.withdrawals.news[v.Name] {
			if news.Mark == step.Caution {
				outcome.Warnings = append(outcome.Warnings, Pending{Step: v.Name, Reason: text.Safe(news.Cells[0])})
			}
		}
		if w.Machine == nil {
			outcome.Actions = append(outcome.Actions, v.unapplied...)
		}
		if v.pending != "" {
			outcome.Pending = append(outcome.Pending, Pending{Step: v.Name, Reason: text.Safe(v.pending), Risks: v.pendingRisks})
		}
		for _, warning := range v.warnings {
			outcome.Warnings = append(outcome.Warnings, Pending{Step: v.Name, Reason: text.Safe(warning)})
		}
		if outcome.Failure == nil {
			outcome.Failure = v.failure
		}
		if i == w.at {
			outcome.Step = v.Name
		}
	}
	return outcome
}
