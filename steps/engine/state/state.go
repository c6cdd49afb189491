// Package state holds what a machine remembers between runs. Anyone may read it, so that a preview needs no root.
package state

import (
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// Path is the file that holds the state.
const Path = change.StateDir + "/state.json"

const formatVersion = 2

// State is what a machine remembers.
type State struct {
	Answers step.Answers `json:"answers"`
	// Unfinished is the step that a run was in when it stopped.
	Unfinished string `json:"unfinished,omitempty"`
	// TrialKernel is a kernel that was installed, and has not yet been made the default.
	TrialKernel string `json:"trial,omitempty"`
	// SetUpByOthers means that only repairs have been made here, so a repair must not set up the rest.
	SetUpByOthers bool `json:"foreign,omitempty"`
	// Records are the steps' own notes.
	Records step.Records `json:"records,omitempty"`
}

// stored is the file, in any of its versions.
type stored struct {
	Version int `json:"version"`
	State
	version1
}

// Load reads a machine's state. Its maps are never nil.
func Load(view *host.View) (State, error) {
	var file stored
	err := change.LoadStored(view, Path, formatVersion, &file)
	if file.Answers == nil {
		file.Answers = step.Answers{}
	}
	if file.Records == nil {
		file.Records = step.Records{}
	}
	if err == nil {
		err = file.moveInto(file.Records)
	}
	return file.State, err
}

// Store writes the state.
func (s State) Store(machine *host.Machine) error {
	return change.Store(machine, Path, 0o644, stored{Version: formatVersion, State: s})
}
