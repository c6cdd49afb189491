package change

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"rdma-setup/internal/host"
)

// StateDir holds everything that rdma-setup remembers about a machine.
const StateDir = "/var/lib/rdma-setup"

// LogDir holds a log of every run.
const LogDir = "/var/log/rdma-setup"

// RunFormat makes a run's name of the time at which it began.
const RunFormat = "20060102-150405.000"

const (
	journalPath    = StateDir + "/journal.json"
	journalVersion = 1
)

type entryState string

const (
	started entryState = "started" // if it still says so later, the run was cut off
	done    entryState = "done"
	failed  entryState = "failed"
	undone  entryState = "undone"
)

type journal struct {
	Version int      `json:"version"`
	Entries []*entry `json:"entries"`

	unkept bool
}

type entry struct {
	Run     string     `json:"run"`
	Time    time.Time  `json:"time"`
	State   entryState `json:"state"`
	Action  Action     `json:"action"`
	Inverse []Action   `json:"inverse"`
}

// LoadStored reads one of our JSON files into target. A missing file leaves target as it is.
// A damaged or newer one is an error, so that it is never overwritten.
func LoadStored(view *host.View, name string, version int, target any) error {
	data, err := view.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, errors.Unwrap(err))
	}
	var header struct{ Version int }
	if err = json.Unmarshal(data, &header); err == nil && header.Version > version {
		return fmt.Errorf("%s was written by a newer rdma-setup (format %d); it is kept as it is, so use that release", name, header.Version)
	}
	if err == nil {
		err = json.Unmarshal(data, target)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w); it is kept as it is, so mend it or move it away", name, err)
	}
	return nil
}

// Store writes one of our JSON files durably.
func Store(machine *host.Machine, name string, mode fs.FileMode, value any) error {
	data, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return machine.WriteFile(name, append(data, '\n'), mode)
}

func loadJournal(view *host.View) (*journal, error) {
	j := &journal{Version: journalVersion}
	return j, LoadStored(view, journalPath, journalVersion, j)
}

// save keeps the journal private: it holds copies of the files that were replaced.
func (j *journal) save(machine *host.Machine) error {
	if j.unkept {
		return nil
	}
	if err := Store(machine, journalPath, 0o600, j); err != nil {
		return fmt.Errorf("update the journal: %w", err)
	}
	return nil
}

// HasJournal reports whether rdma-setup has ever changed the machine. It needs no root.
func HasJournal(view *host.View) bool { return view.Exists(journalPath) }
