package walk

import (
	"fmt"
	"slices"
	"sync"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

// lookFor gives a step a fresh look at the machine, through a view that runs only the queries that it has declared.
func (w *walk) lookFor(s step.Step) *step.Look {
	look := &step.Look{
		View:          host.Confine(w.View, s.Queries, func(err error) { w.refusedQuery = err }),
		Supply:        w.supplyNow(),
		Answers:       w.Answers,
		Records:       w.state.Records,
		Attended:      w.Attended && w.Errand == SetUp,
		Led:           w.Led,
		Thorough:      w.at < len(w.visits) && w.thorough(),
		Repairing:     w.Repair,
		Sample:        w.Sample,
		SetUpByOthers: w.setUpByOthers,
		Changed:       w.hasChanged(s.Name),
		TrialKernel:   w.state.TrialKernel,
		Peer:          w.Steps.AnswerWith(step.PeerName, w.Answers),
	}
	look.Survey = sync.OnceValue(func() *hw.Survey { return amend(w.Steps, hw.NewSurvey(look.View), look) })
	look.SurveyOf = func(view *host.View) *hw.Survey {
		if view == look.View {
			return amend(w.Steps, hw.NewSurvey(look.View), look) // this run's answers may not be saved yet
		}
		return Survey(w.Steps, view)
	}
	for _, v := range w.visits {
		if slices.Contains(s.Needs, v.Name) && (len(v.unapplied) > 0 || v.pending != "") {
			look.Unfinished = append(look.Unfinished, v.Name)
		}
	}
	if w.Machine == nil && slices.ContainsFunc(w.withdrawals.actions, func(a change.Action) bool { return a.Step == s.Name }) {
		look.Unfinished = append(look.Unfinished, s.Name)
	}
	return look
}

func (w *walk) hasChanged(name string) bool {
	return slices.ContainsFunc(w.made(), func(a change.Action) bool { return a.Step == name })
}

// supplyNow is where packages come from, with what this walk has learnt about that source.
func (w *walk) supplyNow() change.Supply {
	supply := change.Supply{Offline: w.packageFolder()}
	// The result of a refresh says nothing about another source.
	if w.supply.Offline == supply.Offline {
		supply = w.supply
	}
	supply.Unwatched = w.mayChange() && !w.Attended
	supply.Planned = !w.mayChange() && slices.ContainsFunc(w.visits[:w.at], func(v visit) bool {
		return slices.ContainsFunc(v.unapplied, isRefresh)
	})
	return supply
}

// packageFolder is the folder to install from in place of the repositories, or "".
func (w *walk) packageFolder() string { return w.Steps.AnswerWith(step.PackageFolder, w.Answers) }

func isRefresh(action change.Action) bool { return action.Kind == change.RefreshPackages }

// checkDeclared fails if the current step has used a query, a key or a risk that it has not declared.
// The answers file could not hold such a key, and --accept could not name such a risk.
func (w *walk) checkDeclared(asked []step.KeyedQuestion, actions []change.Action) error {
	s := w.current().Step
	mistake := w.refusedQuery
	for _, q := range asked {
		name := q.Key.Info().Name
		if !slices.ContainsFunc(s.Keys, func(key step.Key) bool { return key.Info().Name == name }) {
			mistake = fmt.Errorf("%s is not among its declared keys", name)
		}
	}
	for _, action := range actions {
		for _, risk := range action.Risks {
			if !catalog.MayCarry(s, risk.Name) {
				mistake = fmt.Errorf("%s is not among its declared risks", risk.Name)
			}
		}
	}
	if mistake != nil {
		return fmt.Errorf("the step %q has a bug: %w", s.Name, mistake)
	}
	return nil
}
