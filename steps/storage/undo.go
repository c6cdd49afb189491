package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// RiskCutStorage is the name of the risk of taking RDMA away from under storage that uses it.
const RiskCutStorage = "cut-storage"

// harmlessSteps can be undone without a thought for storage: their changes do not touch the fabric.
var harmlessSteps = []string{"storage", "jobs", "monitoring", "gpu"}

// undoWarning names the storage that undo may cut off. What it detaches or withdraws in good order first is in no danger.
func undoWarning(view *step.View, inverses []step.Action) string {
	if !slices.ContainsFunc(inverses, func(a step.Action) bool { return !slices.Contains(harmlessSteps, a.Step) }) {
		return ""
	}
	going := leaving(view, inverses)
	users := slices.DeleteFunc(kernel.StorageOverRDMA(view), going.has)
	for _, s := range ownShares(view) {
		if !going.has(s.name()) {
			users = append(users, s.path)
		}
	}
	if len(users) == 0 {
		return ""
	}
	return "Storage uses RDMA (" + text.List(users, "and") + "), and may be cut off."
}

// departures names all that an undo takes away: scripts, exported folders, SCSI stores, mount points and connections.
type departures []string

func (d departures) has(name string) bool { return slices.Contains(d, name) }

func leaving(view *step.View, inverses []step.Action) (going departures) {
	for _, inverse := range inverses {
		name, stops := stoppedScript(inverse)
		if !stops {
			continue
		}
		settings := recordOf(view, name)
		going = append(going, name, settings.Name)
		if r, err := parseRemote(settings.Remote); err == nil {
			going = append(append(going, resolvedMountpoint(r, settings)), connections(view, r.protocol, settings)...)
		} else if len(settings.Clients) > 0 {
			going = append(going, view.Resolve(settings.Folder))
		}
	}
	return going
}

// stoppedScript names the script that an inverse runs in order to withdraw a share or to detach a remote.
func stoppedScript(inverse step.Action) (name string, stops bool) {
	if inverse.Command == nil || len(inverse.Command.Args) != 3 || inverse.Command.Args[2] != "stop" {
		return "", false
	}
	return strings.CutPrefix(inverse.Command.Args[1], scriptDir)
}

// vetUndo holds undo's guards. They are here, and not in the scripts, so that they also protect what an earlier release has set up.
func vetUndo(ctx context.Context, view *step.View, inverse step.Action, all []step.Action) ([]step.Action, error) {
	name, stops := stoppedScript(inverse)
	switch {
	case stops:
		if err := checkRecords(view); err != nil {
			return nil, err
		}
		before, err := beforeStop(ctx, view, recordOf(view, name))
		return slices.Concat(before, []step.Action{withoutOldGuard(view, inverse, name)}, adminsGrants(view, recordOf(view, name))), err
	case inverse.Kind == change.RestoreFile && (inverse.Path == nqnFile || inverse.Path == iqnFile):
		if p := map[string]protocol{nqnFile: nvme, iqnFile: iser}[inverse.Path]; len(otherConnections(view, p, leaving(view, all))) > 0 {
			inverse.Moot = inverse.Path + " stays, because other storage knows this node by that name."
		}
	case inverse.Kind == change.RestoreFile && inverse.Moot == "":
		from, to, isLast := recordsAround(inverse, all)
		after, err := readmit(ctx, view, from, to, leaving(view, all))
		if !isLast {
			after = nil // a refusal must still come before the first of the two files
		}
		return append([]step.Action{inverse}, after...), err
	case inverse.Kind == change.RemovePackages:
		inverse.Spared = packagesInUse(view, leaving(view, all))
	case inverse.Command != nil && slices.Equal(inverse.Command.Args, stopNFS):
		if folder := otherExport(view, leaving(view, all)); folder != "" {
			inverse.Moot = "The NFS server goes on running, because it exports " + folder + "."
		}
	}
	return []step.Action{inverse}, nil
}

// withoutOldGuard runs an old script without its own guard, which counted the clients of every disk.
func withoutOldGuard(view *step.View, stop step.Action, name string) step.Action {
	if strings.Contains(view.Text(scriptDir+name), "refuse_if_attached") {
		stop.Command = &host.Command{Args: []string{"sh", "-c", `sh -c "$(sed '/^.refuse_if_attached$/d' "$0")" sh stop`, scriptDir + name}}
	}
	return stop
}

// adminsGrants exports a folder again to those of its clients that the admin's own files name too.
func adminsGrants(view *step.View, stopped record) (grants []step.Action) {
	for _, client := range stopped.Clients {
		if slices.Contains(adminsExports(view)[stopped.Folder], client) {
			grants = append(grants, step.Run("Export "+stopped.Folder+" to "+client+" as your own line says", "exportfs", client+":"+stopped.Folder))
		}
	}
	return grants
}

// beforeStop refuses to take a disk from whoever is using it.
func beforeStop(ctx context.Context, view *step.View, settings record) ([]step.Action, error) {
	if s, err := parseShare(settings.Share); err == nil {
		clients, err := attachedClients(ctx, view, s.protocol, settings)
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot tell whether %s is still attached: %w", s.path, err)
		case len(clients) > 0:
			return nil, fmt.Errorf("%s is still attached; detach %s there first", text.Few(clients), s.path)
		}
	}
	r, err := parseRemote(settings.Remote)
	if err != nil {
		return nil, nil //nolint:nilerr // it is a share, or has gone
	}
	if r.protocol == nfs {
		return detachSilent(ctx, view, resolvedMountpoint(r, settings))
	}
	for _, disk := range disksOf(view, r.protocol, settings) {
		if use := useOf(view, disk, inUseNow); use != "" {
			return nil, fmt.Errorf("%s is in use: %s; free it first", disk, use)
		}
	}
	return nil, nil
}

// detachSilent takes off a mount whose server has gone, which an ordinary unmount would wait for.
func detachSilent(ctx context.Context, view *step.View, point string) ([]step.Action, error) {
	if _, isMounted := mountAt(view, point); !isMounted || !serverIsSilent(ctx, view, point) {
		return nil, nil
	}
	if user := processHolding(view, func(file string) bool { return isWithin(file, point) }); user != "" {
		return nil, fmt.Errorf("the server of %s does not answer, and a file there is open in %s; end that first", point, user)
	}
	detach := step.Run("Take "+point+" off without its server, which does not answer",
		"timeout", "15", "umount", "--lazy", "--no-canonicalize", "--internal-only", point)
	detach.Command.Harmless = []int{timedOut} // the mount has gone by then, and the kernel was saying goodbye
	return []step.Action{detach}, nil
}
