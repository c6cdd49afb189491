package walk

import (
	"context"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/step"
)

func (w *walk) isChosen(name string) bool {
	return slices.Contains(w.Answers[step.OptionalKey], name)
}

// addOptional chooses the optional steps that this run was asked for, beside those that the machine remembers.
func (w *walk) addOptional(given step.Answers) {
	asked := slices.Concat(w.Answers[step.OptionalKey], answers.AskedFor(w.Steps, given), []string{w.ResumeAt})
	// A leader that nobody attends names steps only to say which stage it has reached.
	if !w.Led || w.Attended {
		asked = append(asked, w.Only...)
	}
	chosen := slices.DeleteFunc(w.Steps.Optional(), func(name string) bool { return !slices.Contains(asked, name) })
	if len(chosen) > 0 {
		w.Answers[step.OptionalKey] = chosen
	}
}

// timeToOffer reports whether the wizard has just passed the required steps of a whole run.
func (w *walk) timeToOffer() bool {
	return w.current().Optional && !w.offered && w.Attended && len(w.Only) == 0 && !w.quiet() && w.Errand == SetUp
}

// offerOptional puts the list of optional steps.
func (w *walk) offerOptional(ctx context.Context) error {
	screen, offers := w.optionalScreen()
	if !offers {
		w.offered = true
		return errAgain
	}
	screen.Frame, screen.CanGoBack = w.frameBeforeOptional(), w.previous() >= 0
	chosen, err := w.Front.Ask(ctx, screen)
	if err != nil {
		return err
	}
	w.Answers[step.OptionalKey], w.offered = append([]string{}, chosen...), true
	for i := w.at; i < len(w.visits); i++ {
		w.visits[i].selected = w.selects(w.visits[i].Step)
	}
	return errAgain
}

// OptionalScreen is the list of optional steps for a machine, without its frame. It is not offered while RDMA cannot work there.
func OptionalScreen(options Options) (screen step.Screen, offers bool) {
	w, err := newWalk(options)
	if err != nil {
		return screen, false
	}
	return w.optionalScreen()
}

// optionalScreen ticks only the steps that were asked for before, or that an answer calls for.
func (w *walk) optionalScreen() (screen step.Screen, offers bool) {
	options, ticked := w.optionalOptions()
	return step.Screen{
		Kind: step.Checklist, Explain: assets.Explanation("optional"),
		Lead:     "What is this cluster for? These further steps are optional, and each shows its changes first.",
		Question: step.Question{Prompt: "Tick any that you want, or just press Enter:", Options: options, Default: ticked},
	}, len(options) > 0 && w.obstacle() == ""
}

// optionalOptions lists the steps that suit the machine first, and leaves out those that it cannot use.
func (w *walk) optionalOptions() (options []step.Option, ticked []string) {
	var suited, others []step.Option
	for _, v := range w.visits {
		if !v.Optional || slices.Contains(w.Skip, v.Name) {
			continue
		}
		fit := step.Usable
		if v.Fit != nil {
			fit = v.Fit(w.lookFor(v.Step))
		}
		option := step.Option{Value: v.Name, Label: v.Title, Hint: v.Purpose, Detail: "To do it later, run: rdma-setup --only " + v.Name}
		if w.isChosen(v.Name) || fit == step.Wanted && w.Answers[step.OptionalKey] == nil {
			ticked = append(ticked, v.Name)
		}
		if fit == step.Suited || fit == step.Wanted {
			suited = append(suited, option)
		} else if fit == step.Usable || w.isChosen(v.Name) {
			others = append(others, option)
		}
	}
	return append(suited, others...), ticked
}
