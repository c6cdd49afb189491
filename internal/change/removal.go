package change

import (
	"context"
	"maps"
	"slices"

	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

// packageRemover takes an install back, whole or cut off. It removes what arrived, and fetches nothing.
type packageRemover struct{ final }

// removal is what taking an install back comes to, on the machine as it is now.
type removal struct {
	commands []host.Command
	notes    []string
	// atRisk lists the files that did not come with the packages, and that their removal might delete all the same.
	atRisk []string
}

// summary does not promise a removal where every package stays.
func (r removal) summary(action Action) string {
	if len(r.commands) == 0 && len(r.notes) > 0 {
		return "Leave the " + text.Count(len(action.Packages), "package") + " of that install"
	}
	return action.Summary
}

// planRemoval leaves each package that the admin has come to use or configure, and all that it needs.
func planRemoval(ctx context.Context, view *host.View, manager pkgmgr.Manager, action Action) (r removal) {
	installed := manager.Installed(ctx, view)
	present := slices.DeleteFunc(slices.Clone(action.Packages), func(name string) bool { return installed[name].Version == "" })
	files := manager.Files(ctx, view, present)
	reasons, additions := programsUsing(view, files), map[string][]string{}
	maps.Copy(reasons, action.Spared)
	var candidates []string
	for _, name := range action.Packages {
		var configured string
		configured, additions[name] = adminsFiles(view, action, files[name])
		if configured != "" {
			reasons[name] = "you have configured it in " + configured
		}
		if reasons[name] != "" && installed[name].Version != "" {
			r.notes = append(r.notes, "The package "+name+" stays, because "+reasons[name]+".")
		} else {
			candidates = append(candidates, name)
		}
	}
	removable, needed := pkgmgr.Removable(installed, candidates)
	r.notes = append(r.notes, describeNeeded(needed)...)
	// A removal that was cut off leaves packages of which only the settings remain.
	leftovers := slices.DeleteFunc(candidates, func(name string) bool { return !installed[name].Leftover })
	var purged, kept []string
	for _, name := range slices.Concat(removable, leftovers) {
		r.atRisk = append(r.atRisk, additions[name]...)
		if !slices.Contains(action.Added.HadSettings, name) {
			purged = append(purged, name)
			continue
		}
		r.notes = append(r.notes, "The settings of "+name+" stay, because they were there before.")
		if installed[name].Present() {
			kept = append(kept, name)
		}
	}
	r.commands = manager.Remove(view, purged, kept)
	return r
}

func describeNeeded(needed map[string]string) []string {
	names := slices.Sorted(maps.Keys(needed))
	switch len(names) {
	case 0:
		return nil
	case 1:
		return []string{"The package " + names[0] + " stays, because " + needed[names[0]] + " needs it."}
	}
	return []string{text.Count(len(names), "package") + " stay, because others need them: " + text.Few(names) + "."}
}

func (packageRemover) preview(ctx context.Context, view *host.View, action Action, into *Preview) {
	manager, err := pkgmgr.For(view)
	if err != nil {
		return
	}
	r := planRemoval(ctx, view, manager, action)
	into.Commands, into.Details = r.commands, r.notes
	into.Summary = r.summary(action)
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
	r := planRemoval(ctx, view, manager, job.Action)
	job.Summary = r.summary(job.Action)
	job.note(r.notes...)
	if err := job.keepCopies(r.atRisk); err != nil {
		return err
	}
	defer job.accountForCopies(r.atRisk)
	wasCutOff := manager.CutOff(view)
	for _, command := range r.commands {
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
