package change

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"rdma-setup/internal/system/host"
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
	undoing entryState = "undoing"
	undone  entryState = "undone"
)

type journal struct {
	Version int      `json:"version"`
	Entries []*entry `json:"entries"`

	unkept bool
}

type entry struct {
	Run   string     `json:"run"`
	Time  time.Time  `json:"time"`
	State entryState `json:"state"`
	// Batch is the index of the first entry of those that were applied together, and Left how many follow this one.
	Batch   int      `json:"batch"`
	Left    int      `json:"left,omitempty"`
	Action  Action   `json:"action"`
	Inverse []Action `json:"inverse"`
}

// LoadStored reads one of our JSON files into target. A missing file leaves target as it is.
// A damaged or newer one is an error, so that it is never overwritten.
func LoadStored(view *host.View, name string, version int, target any) error {
	if err := cmp.Or(view.CheckTrusted(path.Dir(name)), view.CheckTrusted(name)); err != nil {
		return err
	}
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
	if err == nil && header.Version < 1 {
		err = errors.New("it names no version")
	} else if err == nil {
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
	if err := LoadStored(view, journalPath, journalVersion, j); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(j.Entries, func(record *entry) bool { return !record.whole() }); i >= 0 {
		return nil, fmt.Errorf("%s is damaged (entry %d is incomplete); it is kept as it is, so mend it or move it away", journalPath, i+1)
	}
	return j, nil
}

// whole reports whether an entry has all that undo relies on.
func (record *entry) whole() bool {
	return record != nil && slices.Contains([]entryState{started, done, failed, undoing, undone}, record.State) &&
		(!record.changesPackages() || len(record.Inverse) > 0 && record.Inverse[0].Kind == RemovePackages) &&
		!slices.ContainsFunc(record.Inverse, func(a Action) bool {
			return a.Kind == RestoreFile && a.Before == nil || a.Kind == RemovePackages && a.Added == nil
		})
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
