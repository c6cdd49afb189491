package change

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"rdma-setup/internal/host"
)

// validate checks that an entry has all that undo relies on. It guards both reading and writing the journal.
func (record *entry) validate() error {
	if record == nil {
		return errors.New("it is empty")
	}
	if !slices.Contains([]entryState{started, done, failed, undoing, undoFailed, undone, abandoned}, record.State) {
		return fmt.Errorf("unknown state %q", record.State)
	}
	if err := record.Action.validate(); err != nil {
		return err
	}
	for _, inverse := range record.Inverse {
		if err := inverse.validate(); err != nil {
			return err
		}
		if inverse.Kind == InstallPackages || inverse.Kind == RunInstaller || inverse.Kind == Download {
			return fmt.Errorf("%q would have undo fetch or install something", inverse.Summary)
		}
	}
	wanted, fixed := inverseKinds[record.Action.Kind]
	if fixed && (len(record.Inverse) == 0 || record.Inverse[0].Kind != wanted) {
		return fmt.Errorf("%q lacks its inverse", record.Action.Summary)
	}
	return nil
}

// inverseKinds holds the kinds of action whose inverse the executor works out.
var inverseKinds = map[Kind]Kind{
	WriteFile:       RestoreFile,
	InstallPackages: RemovePackages,
	RunInstaller:    RemovePackages,
	Download:        RemoveFiles,
	InstallTree:     RemoveFiles,
}

func (a Action) validate() error {
	complete := true
	switch a.Kind {
	case WriteFile, Download:
		complete = path.IsAbs(a.Path)
	case RestoreFile:
		complete = path.IsAbs(a.Path) && a.Before != nil
	case RemovePackages:
		complete = a.Added != nil
	case RemoveFiles:
	case RefreshPackages, InstallPackages, LoadModules, RunCommand, Compile, RunInstaller, InstallTree:
		complete = a.Command != nil && !slices.ContainsFunc(a.Commands(), func(c host.Command) bool { return len(c.Args) == 0 })
	default:
		return fmt.Errorf("unknown kind of action %q", a.Kind)
	}
	if !complete {
		return fmt.Errorf("%q is incomplete", a.Summary)
	}
	return nil
}
