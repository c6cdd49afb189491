package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"rdma-setup/bench"
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
)

// Setup says which machine to walk the steps on, and how.
type Setup struct {
	View *host.View
	// Machine is nil for a preview, which changes nothing and proves nothing.
	Machine *host.Machine
	Front   Front
	// Answers go before the ones that the machine remembers. A front that asks offers them as its defaults.
	Answers Answers
	Only    []string
	Skip    []string
	// Accepted names the risks that need not be asked about.
	Accepted []string
	// ResumeAt is a step before which nothing is shown unless it needs attention.
	ResumeAt string
	// Attended means that somebody answers the front, and can be offered sudo or the tour.
	Attended bool
	// Repair redoes only what a change of kernel has broken, and shows only what needs a decision.
	Repair bool
	// OldKernel has a repair fall back on the kernel that worked.
	OldKernel bool
	// Led means that another node leads this run. The built files that its answers name are only lent: a later run
	// must not trust whatever lies there then. A kernel on trial is measured here even if the benchmark is skipped.
	Led bool

	sample bool
}

// Outcome is how a walk ended.
type Outcome struct {
	Actions []change.Action // those that were run or, in a preview, would be
	// Previews shows each of the actions, in a preview.
	Previews []change.Preview
	Changed  int
	Pending  []Pending
	Rows     []bench.Row
	// Failure is the first failure that was not mended.
	Failure error
	// Reboot means that the machine must restart before anything more can be done.
	Reboot  bool
	Next    Next
	Answers Answers
	Step    string // where the walk stopped
	// Repair and OldKernel say what kind of walk it had become.
	Repair, OldKernel bool
}

// Pending is a step that could not be planned or finished.
type Pending struct {
	Step   string `json:"step"`
	Reason string `json:"reason"`
}

// Next is what the user asked to do in place of finishing the walk.
type Next string

// The things that can follow a walk.
const (
	NextTour     Next = "tour"
	NextPractice Next = "practice"
	NextUndo     Next = "undo"
	NextSudo     Next = "sudo"
)

type walk struct {
	Setup
	outcome  Outcome
	memory   memory
	executor *change.Executor
	frame    Frame
	visits   []visit
	at       int
	foreign  bool // somebody else set the machine up
	// quietUntil is the step at which a resumed walk starts to speak.
	quietUntil int
	supply     change.Supply
	// then is what a repair compares with.
	then   *condition
	agreed []change.Risk
	// replannedAfter is the last action that led to a new plan. Meeting it again means that it had no effect.
	replannedAfter string
}

// visit is what the walk knows of one step.
type visit struct {
	selected  bool
	mark      Mark
	answered  []string        // the keys that were put to the front, in order
	unapplied []change.Action // previewed, but not run
	pending   string
	works     *Fact
	failure   error
}

// Walk takes the front through the steps. Its error is for a walk that could not go on, such as one that was
// interrupted; a step's own failure is in the outcome.
func Walk(ctx context.Context, setup Setup) (Outcome, error) {
	w, err := newWalk(setup)
	if err != nil {
		return Outcome{}, err
	}
	if err = w.begin(ctx); err == nil {
		err = w.run(ctx)
	}
	if errors.Is(err, ErrQuit) {
		err = nil
	}
	if w.executor != nil {
		w.executor.Log("\n" + time.Now().Format(time.DateTime) + " ended: " + cmp.Or(err, w.result().Failure, errors.New("no error")).Error())
		err = errors.Join(err, w.executor.Close())
	}
	outcome := w.result()
	if w.Machine == nil {
		outcome.Previews = change.Previews(ctx, w.View, outcome.Actions)
	}
	return outcome, err
}

func newWalk(setup Setup) (*walk, error) {
	remembered, err := recall(setup.View)
	if err != nil {
		return nil, err
	}
	foreign := len(remembered.Answers) == 0
	maps.Copy(remembered.Answers, setup.Answers)
	w := &walk{Setup: setup, foreign: foreign || remembered.Foreign, memory: remembered, frame: frameOf(setup.View), quietUntil: slices.Index(Names(), setup.ResumeAt)}
	w.Answers = remembered.Answers
	for _, name := range Names() {
		selected := (len(setup.Only) == 0 || slices.Contains(setup.Only, name)) && !slices.Contains(setup.Skip, name)
		if name == "benchmark" && setup.Led && remembered.Trial != "" {
			selected = true
		}
		w.visits = append(w.visits, visit{selected: selected, mark: Waiting})
	}
	if setup.sample {
		w.frame.Banner = "sample machine"
	} else if setup.Machine == nil {
		w.frame.Banner = "preview"
	}
	return w, nil
}

// frameOf names a machine for the top of the screen.
func frameOf(view *host.View) Frame {
	return Frame{Machine: fmt.Sprintf("%s · %s · %s", view.Hostname(), view.Distribution(), view.KernelRelease())}
}

func (w *walk) run(ctx context.Context) error {
	for w.at < len(ordered) {
		err := w.visit(ctx)
		if err != nil && !leaving(ctx, err) {
			err = w.recoverFrom(ctx, err)
		}
		switch {
		case errors.Is(err, errAgain):
		case errors.Is(err, ErrBack):
			w.goBack()
		case err != nil:
			return err
		default:
			w.at++
		}
	}
	return w.finish(ctx)
}

// errAgain has the walk look at the same step once more.
var errAgain = errors.New("look again")

func leaving(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, ErrQuit) || errors.Is(err, ErrBack) || errors.Is(err, errAgain) || errors.Is(err, errUnconfirmed)
}

// goBack reopens the step's last question, or else the step before.
func (w *walk) goBack() {
	w.quietUntil = -1
	if here := &w.visits[w.at]; len(here.answered) > 0 {
		here.answered = here.answered[:len(here.answered)-1]
		return
	}
	w.visits[w.at].mark = Waiting
	w.at = max(w.previous(), 0)
	w.visits[w.at].answered = nil
}

func (w *walk) previous() int {
	i := w.at - 1
	for i >= 0 && !w.visits[i].selected {
		i--
	}
	return i
}

// name is the current step's, or "" on the summary.
func (w *walk) name() string { return append(Names(), "")[w.at] }

func (w *walk) mayChange() bool { return w.Machine != nil && w.Machine.Privileged() }

// leave ends the walk in favour of something else.
func (w *walk) leave(next Next) error {
	w.outcome.Next = next
	return ErrQuit
}

func (w *walk) result() Outcome {
	outcome := w.outcome
	outcome.Answers, outcome.Repair, outcome.OldKernel = w.Answers, w.Repair, w.OldKernel
	for i, v := range w.visits {
		if w.Machine == nil {
			outcome.Actions = append(outcome.Actions, v.unapplied...)
		}
		if v.pending != "" {
			outcome.Pending = append(outcome.Pending, Pending{Names()[i], text.Safe(v.pending)})
		}
		if v.failure != nil && outcome.Failure == nil {
			outcome.Failure = v.failure
		}
		if i == w.at {
			outcome.Step = Names()[i]
		}
	}
	return outcome
}
