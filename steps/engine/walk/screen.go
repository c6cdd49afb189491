package walk

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/steps/step"
)

// trailFrame is the frame with the trail of steps. An optional step is in the trail only if it is to run.
func (w *walk) trailFrame() step.Frame {
	frame := w.frame
	for i, v := range w.visits {
		if v.Optional && !v.selected {
			continue
		}
		if i < w.at {
			frame.Current++
		}
		frame.Trail = append(frame.Trail, step.Stop{Title: v.Title, Mark: v.mark})
	}
	return frame
}

// frameBeforeOptional ends the trail in a stop for the list of optional steps.
func (w *walk) frameBeforeOptional() step.Frame {
	frame := w.trailFrame()
	frame.Trail = append(slices.Clip(frame.Trail[:frame.Current]), step.Stop{Title: "Optional steps", Mark: step.Waiting})
	return frame
}

// screen puts a report into the frame of the current step.
func (w *walk) screen(kind step.Kind, report step.Report) step.Screen {
	screen := report.Screen(w.trailFrame(), kind)
	if w.at < len(w.visits) {
		screen.Explain = strings.TrimSpace(w.current().Explanation + "\n\n" + report.Explain)
		screen.CanGoBack = w.canGoBack()
	}
	return screen
}

func (w *walk) working(doing string, cancel func()) step.Screen {
	screen := w.screen(step.Progress, step.Report{})
	screen.Work = step.Work{Doing: doing, Done: -1, Cancel: cancel}
	return screen
}

func (w *walk) showRoutine(doing string, cancel func()) {
	screen := w.working(doing, cancel)
	screen.Work.Routine = true
	w.Front.Show(screen)
}

// tell shows what a step has found. Where that is all in order, the wizard does not wait for a key.
// The tour does, since it is there to be read. A step that only follows shows just its changes.
func (w *walk) tell(ctx context.Context, report step.Report, inOrder bool) error {
	if w.Errand == Follow && !needsAttention(report.Mark) {
		return nil
	}
	screen := w.screen(step.Findings, report)
	screen.Passing = inOrder && !w.thorough() && !w.Sample && !needsAttention(report.Mark)
	_, err := w.Front.Ask(ctx, screen)
	return err
}

func needsAttention(mark step.Mark) bool { return mark == step.Bad || mark == step.Caution }
