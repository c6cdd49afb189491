package change

import (
	"context"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// Vet looks at one inverse just before it is previewed or run, among all those of the same undo.
// It returns what to run in its place, or why it must not run now.
type Vet func(ctx context.Context, inverse Action, all []Action) ([]Action, error)

// fit suits an inverse, which may have been stored long ago, to the machine as it is now.
func (e *Executor) fit(ctx context.Context, record *entry, inverse Action, undone []*entry) ([]Action, error) {
	if later := e.journal.nextWrite(record, inverse.Path); inverse.Kind == RestoreFile && later != nil && !slices.Contains(undone, later) {
		inverse.Moot = inverse.Path + " stays until the later run that wrote it is undone."
	}
	if heir := e.journal.heirOfCopy(inverse, undone); heir != nil {
		inverse.Moot = installedCopy + " stays, because " + heir.Action.Path + " runs it."
	}
	if e.Vet == nil {
		return []Action{inverse}, nil
	}
	var all []Action
	for _, other := range undone {
		all = append(all, other.Inverse...)
	}
	fitted, err := e.Vet(ctx, inverse, all)
	return InStep(inverse.Step, fitted), err
}

// systemdReload ends every undo that restores a unit or a drop-in, whichever step wrote it.
func systemdReload(view *host.View, inverses []Action) []Action {
	i := slices.IndexFunc(inverses, func(a Action) bool { return a.Kind == RestoreFile && strings.HasPrefix(a.Path, unitDir) })
	if i < 0 || !view.HasSystemd() {
		return nil
	}
	return InStep(inverses[i].Step, []Action{Run("Have systemd read its files", "systemctl", "daemon-reload").IfPossible()})
}
