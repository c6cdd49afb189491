package change

import (
	"fmt"
	"slices"
	"time"

	"rdma-setup/internal/host"
)

// LogDir holds a log of every run.
const LogDir = "/var/log/rdma-setup"

// RunFormat makes a run's name of the time at which it began.
const RunFormat = "20060102-150405.000"

const (
	journalPath    = StateDir + "/journal.json"
	journalVersion = 4
)

type entryState string

const (
	started    entryState = "started" // if it still says so later, the run was cut off
	done       entryState = "done"
	failed     entryState = "failed"
	undoing    entryState = "undoing" // if it still says so later, the undo was cut off
	undoFailed entryState = "undo-failed"
	undone     entryState = "undone"
	abandoned  entryState = "abandoned" // its inverse failed, and the admin gave it up
)

type journal struct {
	Version int      `json:"version"`
	Entries []*entry `json:"entries"`
	// Withdrew is the last run that has taken something back for the answers' sake. It may have no entry of its own.
	Withdrew string `json:"withdrew,omitempty"`

	inMemory bool // it is never saved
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
	// BeforeParts marks an entry from a journal of version 3 or earlier, which did not say what a change serves.
	BeforeParts bool `json:"before_parts,omitempty"`

	completedNow bool // by this process
}

func loadJournal(view *host.View) (*journal, error) {
	j := &journal{Version: journalVersion}
	if err := LoadStored(view, journalPath, journalVersion, j); err != nil {
		return nil, err
	}
	for i, record := range j.Entries {
		if err := record.validate(); err != nil {
			return nil, Damaged(journalPath, fmt.Errorf("entry %d: %w", i+1, err))
		}
	}
	if j.Version == 1 {
		j.migrateFromVersion1()
	}
	if j.Version <= 2 {
		j.migrateFromVersion2()
	}
	for _, record := range j.Entries {
		record.BeforeParts = record.BeforeParts || j.Version <= 3
	}
	j.Version = journalVersion
	return j, nil
}

// migrateFromVersion1 marks the inverses that may fail without harm. Version 1 had no such mark.
func (j *journal) migrateFromVersion1() {
	for _, record := range j.Entries {
		for i, inverse := range record.Inverse {
			if inverse.Kind == RunCommand && slices.Contains([]string{"modprobe", "mokutil"}, inverse.Command.Args[0]) {
				record.Inverse[i].BestEffort = true
			}
		}
	}
}

// migrateFromVersion2 notes when each install had ended, which is when the next change of its run began.
func (j *journal) migrateFromVersion2() {
	for i, record := range j.Entries {
		if i+1 < len(j.Entries) && j.Entries[i+1].Run == record.Run && record.changesPackages() {
			record.Inverse[0].Added.Ended = j.Entries[i+1].Time
		}
	}
}

// save keeps the journal private: it holds copies of the files that were replaced.
func (j *journal) save(machine *host.Machine) error {
	if j.inMemory {
		return nil
	}
	if err := Store(machine, journalPath, 0o600, j); err != nil {
		return fmt.Errorf("update the journal: %w", err)
	}
	return nil
}

// HasJournal reports whether rdma-setup has ever changed the machine. It needs no root.
func HasJournal(view *host.View) bool { return view.Exists(journalPath) }

// inPlace reports whether the entry is still to be taken back.
func (record *entry) inPlace() bool { return record.State != undone && record.State != abandoned }

func newestInPlace(entries []*entry) []*entry {
	inPlace := slices.DeleteFunc(slices.Clone(entries), func(record *entry) bool { return !record.inPlace() })
	slices.Reverse(inPlace)
	return inPlace
}

// inPlace lists the entries that have not been taken back, newest first.
func (j *journal) inPlace() []*entry { return newestInPlace(j.Entries) }

// inPlaceOf lists one run's entries in place, or for "" those of every run.
func (j *journal) inPlaceOf(run string) []*entry {
	return slices.DeleteFunc(j.inPlace(), func(record *entry) bool { return run != "" && record.Run != run })
}

// closeBatch notes that no more of a batch's actions are to come.
func (j *journal) closeBatch(batch int) {
	for _, record := range j.Entries {
		if record.Batch == batch {
			record.Left = 0
		}
	}
}
