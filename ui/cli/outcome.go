package cli

import (
	"errors"

	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/steps/engine/walk"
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
	// Then holds the commands that follow Command as part of the same change.
	Then [][]string `json:"then,omitempty"`
	// Warnings says what each of the risks means here.
	Warnings []string `json:"warnings,omitempty"`
	Details  []string `json:"details,omitempty"`
	// Lasting says what undo cannot take back.
	Lasting string `json:"lasting,omitempty"`
}

func publish(action change.Action) actionJSON {
	item := actionJSON{
		Step: action.Step, Kind: action.Kind, Summary: action.Summary,
		Packages: action.Packages, Path: action.Path, Details: action.Details, Lasting: action.Irreversible,
	}
	if action.Command != nil {
		item.Command = action.Command.Args
	}
	for _, command := range action.Then {
		item.Then = append(item.Then, command.Args)
	}
	for _, risk := range action.Risks {
		item.Risks = append(item.Risks, risk.Name)
		item.Warnings = append(item.Warnings, risk.Warning)
	}
	return item
}

// report prints a walk's JSON where that was asked for, and gives its exit status.
func (a *app) report(outcome walk.Outcome, result fields) error {
	if !a.json {
		return statusOf(outcome)
	}
	actions := []actionJSON{}
	for i, action := range outcome.Actions {
		item := publish(action)
		if i < len(outcome.Previews) {
			item.Diff = outcome.Previews[i].Diff
		}
		actions = append(actions, item)
	}
	result["actions"], result["pending"], result["warnings"] = actions, list(outcome.Pending), list(outcome.Warnings)
	if finding, ok := errors.AsType[*check.Finding](outcome.Failure); ok {
		result["failure"] = finding
	}
	if err := printJSON(a.stdout, result); err != nil {
		return err
	}
	return statusOf(outcome)
}

func statusOf(outcome walk.Outcome) error {
	if outcome.Reboot {
		return exitWith(exitReboot)
	}
	if outcome.Failure != nil {
		return exitWith(exitFailed)
	}
	return nil
}
