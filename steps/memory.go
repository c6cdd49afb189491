package steps

import (
	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
)

const (
	memoryPath    = change.StateDir + "/state.json"
	answersPath   = change.StateDir + "/answers.toml"
	memoryVersion = 1
)

// memory is what a machine keeps between runs. Anyone may read it, so that a preview needs no root.
type memory struct {
	Version int     `json:"version"`
	Answers Answers `json:"answers"`
	// Unfinished is the step that a run was in when it stopped.
	Unfinished string `json:"unfinished,omitempty"`
	// Trial is a kernel that was installed, and has not yet been made the default.
	Trial string `json:"trial,omitempty"`
	// Baseline is how the ports were when set-up last finished with one of them active.
	Baseline map[string]string `json:"baseline,omitempty"`
	// Foreign means that only repairs have been made here, so a repair must not set up the rest.
	Foreign bool `json:"foreign,omitempty"`
	// Worked is how RDMA stood then.
	Worked *condition `json:"worked,omitempty"`
}

func recall(view *host.View) (memory, error) {
	m := memory{Version: memoryVersion}
	err := change.LoadStored(view, memoryPath, memoryVersion, &m)
	if m.Answers == nil {
		m.Answers = Answers{}
	}
	return m, err
}

func (m memory) store(machine *host.Machine) error {
	return change.Store(machine, memoryPath, 0o644, m)
}
