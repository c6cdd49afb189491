package walk

import (
	"cmp"
	"context"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

// mustAsk reports whether a question goes to the front, rather than taking its answer so far.
func (w *walk) mustAsk(q step.KeyedQuestion) bool {
	key := q.Key.Info()
	if !w.Attended || w.Errand != SetUp || slices.Contains(w.current().answered, key.Name) || slices.Contains(w.Decided, key.Name) {
		return false
	}
	if key.Routine && !w.thorough() {
		w.current().hasRoutine = !w.Repair
		return false
	}
	if !w.quiet() {
		return true
	}
	_, given := w.Answers[key.Name]
	return !given && (!w.Repair || key.AskInRepair)
}

func (w *walk) takeDefault(q step.KeyedQuestion) {
	if q.Edit == nil && (len(q.Default) > 0 || q.Kind == step.Checklist) && step.First(q.Default) != step.LookAgain {
		w.Answers[q.Key.Info().Name] = append([]string{}, q.Default...)
	}
}

// ask puts one of the step's questions, and has the step planned again with the answer.
func (w *walk) ask(ctx context.Context, q step.KeyedQuestion, plan step.Plan) error {
	screen := w.screen(q.Kind, plan.Report)
	screen.Question, screen.Changes = q.Question, change.Previews(ctx, w.View, plan.Actions)
	screen.Question.PerNode = q.Kind == step.Text && q.Key.Info().PerNode
	screen.Explain = explainQuestion(q.Key.Info()) + "\n\n" + screen.Explain
	// Whoever has given an answer, or has named a cluster, has made up their mind.
	if q.OfferTour && len(q.Default) == 0 && !w.Led {
		screen.Question = withTour(q.Question)
	}
	if q.Table != nil {
		screen = withLiveTable(screen, q.Table)
	}
	if q.Edit != nil {
		screen.Question.Default = []string{w.current().editedRow}
	}
	answer, err := w.Front.Ask(ctx, screen)
	if err != nil {
		return err
	}
	next := Next(step.First(answer))
	if q.OfferTour && (next == NextTour || next == NextPractice) {
		return w.leave(next)
	}
	if q.Kind == step.Choice && step.First(answer) == step.LookAgain {
		return errAgain
	}
	name := q.Key.Info().Name
	switch {
	case q.Edit == nil:
		w.Answers[name] = answer
		w.current().accepted[name] = riskAcceptedBy(q.Options, step.First(answer))
	case len(answer) > 1:
		w.Answers[name], w.current().editedRow = q.Edit(answer[0], answer[1]), answer[0]
		return errAgain
	}
	w.current().answered = append(w.current().answered, name)
	return errAgain
}

func withLiveTable(screen step.Screen, table func() step.Table) step.Screen {
	screen.Table = table()
	screen.Refresh = func() step.Screen { return withLiveTable(screen, table) }
	return screen
}

// withTour puts the two ways of trying RDMA without this machine ahead of a question's own options.
func withTour(q step.Question) step.Question {
	q.Options = append([]step.Option{
		{Value: string(NextTour), Label: "Take the tour", Hint: "a sample machine; changes nothing", Recommended: true},
		{Value: string(NextPractice), Label: "Practise on virtual machines", Hint: "Soft-RoCE on two throwaway nodes"},
	}, q.Options...)
	q.Default = []string{string(NextTour)}
	return q
}

// explainQuestion leads the page behind "?", so that it starts with what is being asked.
func explainQuestion(key step.KeyInfo) string {
	return cmp.Or(assets.Explanation(key.Name), "This question is about "+key.About+".")
}
