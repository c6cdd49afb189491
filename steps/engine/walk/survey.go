package walk

import (
	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/catalog"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/step"
)

// Survey reads a machine outside a walk, and adds what its saved answers and records say, such as its ports' roles.
func Survey(steps *catalog.Catalog, view *host.View) *hw.Survey {
	remembered, _ := state.Load(view) // without it, the machine's own files must do
	return Amend(steps, hw.NewSurvey(view), remembered)
}

// Amend adds to a survey what a machine remembers.
func Amend(steps *catalog.Catalog, survey *hw.Survey, remembered state.State) *hw.Survey {
	return amend(steps, survey, &step.Look{View: survey.View, Answers: remembered.Answers, Records: remembered.Records})
}

func amend(steps *catalog.Catalog, survey *hw.Survey, look *step.Look) *hw.Survey {
	for _, s := range steps.Steps {
		if s.Amend != nil {
			s.Amend(survey, look)
		}
	}
	return survey
}
