package cli

import (
	"errors"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/check"
	"rdma-setup/steps"
)

// actionJSON is the published form of an action. The journal's form is free to change.
type actionJSON struct {
	Step     string      `json:"step"`
	Kind     change.Kind `json:"kind"`
	Summary  string      `json:"summary"`
	Packages []string    `json:"packages,omitempty"`
	Command  []string    `json:"command,omitempty"`
	Path     string      `json:"path,omitempty"`
	Diff     string      `json:"diff,omitempty"`
	Risks    []string    `json:"risks,omitempty"`
}

// report prints a walk's JSON where that was asked for, and gives its exit status.
func (a *app) report(outcome steps.Outcome, result fields) error {
	if !a.json {
		return statusOf(outcome)
	}
	actions := []actionJSON{}
	for i, action := range outcome.Actions {
		item := actionJSON{Step: action.Step, Kind: action.Kind, Summary: action.Summary, Packages: action.Packages, Path: action.Path}
		if i < len(outcome.Previews) {
			item.Diff = outcome.Previews[i].Diff
		}
		if action.Command != nil {
			item.Command = action.Command.Args
		}
		for _, risk := range action.Risks {
			item.Risks = append(item.Risks, risk.Name)
		}
		actions = append(actions, item)
	}
	result["actions"], result["pending"] = actions, list(outcome.Pending)
	if finding, ok := errors.AsType[*check.Finding](outcome.Failure); ok {
		result["failure"] = finding
	}
	if err := printJSON(a.stdout, result); err != nil {
		return err
	}
	return statusOf(outcome)
}

func statusOf(outcome steps.Outcome) error {
	if outcome.Reboot {
		return exitWith(exitReboot)
	}
	if outcome.Failure != nil {
		return exitWith(exitFailed)
	}
	return nil
}
