package walk

import (
	"context"
	"maps"
	"slices"

	"rdma-setup/assets"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/step"
)

func (w *walk) isChosen(name string) bool {
	return slices.Contains(w.Answers[step.OptionalKey], name)
}

// addOptional chooses the optional steps that this run was asked for, beside those that the machine remembers.
func (w *walk) addOptional(given step.Answers) {
	asked := slices.Concat(w.Answers[step.OptionalKey], answers.AskedFor(w.Steps, given), []string{w.ResumeAt})
	// A leader names steps only to say which stage it has reached.
	if !w.Remote {
		asked = append(asked, w.Only...)
	}
	chosen := slices.DeleteFunc(w.Steps.Optional(), func(name string) bool { return !slices.Contains(asked, name) })
	if len(chosen) > 0 {
		w.Answers[step.OptionalKey] = chosen
	}
}

// chosenAnswers leaves out the answers of the optional steps that are not chosen, since those would ask for them.
func (w *walk) chosenAnswers() step.Answers {
	optional, chosen := w.Steps.Optional(), maps.Clone(w.Answers)
	maps.DeleteFunc(chosen, func(key string, _ []string) bool {
		name := catalog.StepOf(key)
		return slices.Contains(optional, name) && !w.isChosen(name)
	})
	return chosen
}

// timeToOffer reports whether the wizard has just passed the required steps of a whole run.
func (w *walk) timeToOffer() bool {
	return w.current().Optional && !w.offered && w.Attended && len(w.Only) == 0 && !w.quiet()
}

// offerOptional shows one checklist of the optional steps. Only those that were asked for before, or that an answer calls for, are ticked.
func (w *walk) offerOptional(ctx context.Context) error {
	options, ticked := w.optionalOptions()
	if len(options) == 0 || w.obstacle() != "" {
		w.offered = true
		return errAgain
	}
	report := step.Report{Lead: "What is this cluster for? These further steps are optional, and each shows its changes first."}
	screen := report.Screen(w.frameBeforeOptional(), step.Checklist)
	screen.Explain, screen.CanGoBack = assets.Explanation("optional"), w.previous() >= 0
	screen.Question = step.Question{
		Prompt:  "Tick any that you want, or just press Enter:",
		Options: options,
		Default: ticked,
	}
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
