package change

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/pkgmgr"
)

// packageRemover takes an install back, whole or cut off. It removes what arrived, and fetches nothing.
type packageRemover struct{ final }

// planRemoval decides from the machine as it is now. It returns no command when there is nothing to do.
func planRemoval(ctx context.Context, view *host.View, manager pkgmgr.Manager, action Action) (commands []host.Command, notes []string) {
	installed := manager.Installed(ctx, view)
	removable, needed := pkgmgr.Removable(installed, action.Packages)
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		notes = append(notes, fmt.Sprintf("The package %s stays, because %s needs it.", name, needed[name]))
	}
	// A removal that was cut off leaves packages of which only the settings remain.
	leftovers := slices.DeleteFunc(slices.Clone(action.Packages), func(name string) bool { return !installed[name].Leftover })
	var purged, kept []string
	for _, name := range slices.Concat(removable, leftovers) {
		if !action.Added.hasOwnSettings(view, name, installed[name]) {
			purged = append(purged, name)
			continue
		}
		notes = append(notes, "The settings of "+name+" stay, because they are yours.")
		if installed[name].Present() {
			kept = append(kept, name)
		}
	}
	return manager.Remove(view, purged, kept), notes
}

// hasOwnSettings reports whether any of a package's settings are the admin's. An edited file differs both from what
// the package brought and from what we saw just after the install.
func (r *PackagesRecord) hasOwnSettings(view *host.View, name string, installed pkgmgr.Package) bool {
	return slices.Contains(r.HadSettings, name) || slices.ContainsFunc(installed.Settings, func(file pkgmgr.SettingsFile) bool {
		return file.Modified(view) && r.Settings[file.Path] != checksum(view, file.Path)
	})
}

func (packageRemover) preview(ctx context.Context, view *host.View, action Action, into *Preview) {
	manager, err := pkgmgr.For(view)
	if err != nil {
		return
	}
	into.Commands, into.Details = planRemoval(ctx, view, manager, action)
	if manager.CutOff(view) {
		into.Details = append(into.Details, "The package manager was cut off. What it had begun to unpack is deleted, and nothing is fetched.")
	}
}

func (packageRemover) run(ctx context.Context, job *job) error {
	view := job.machine.View
	manager, err := pkgmgr.For(view)
	if err != nil {
		return err
	}
	// After a kill, the package manager that we started may still be running, and adding packages.
	if err := job.awaitRivals(ctx, manager); err != nil {
		return err
	}
	commands, notes := planRemoval(ctx, view, manager, job.Action)
	job.note(notes...)
	wasCutOff := manager.CutOff(view)
	for _, command := range commands {
		if err := job.command(ctx, command, manager.Progress(len(job.Packages))); err != nil {
			return err
		}
	}
	if !wasCutOff {
		return nil
	}
	if manager.CutOff(view) {
		job.note("The package manager still has a half-installed package that rdma-setup did not add. Install that one again.")
		return nil
	}
	return job.removePaths(manager.Debris(view))
}
