package storage

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/change"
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
		return append(before, inverse), err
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

// recordsAround gives a share's record as it is and as it will be, for the restore of its script or of its record.
// Of those two, the record's is the last. For any other file both are empty.
func recordsAround(restore step.Action, all []step.Action) (from, to record, isLast bool) {
	name := strings.TrimSuffix(path.Base(restore.Path), ".json")
	find := func(file string) *step.Action {
		if i := slices.IndexFunc(all, func(a step.Action) bool { return a.Path == file }); i >= 0 {
			return &all[i]
		}
		return nil
	}
	script, kept := find(scriptDir+name), find(recordFile(name))
	switch {
	case restore.Path == recordFile(name):
		kept, isLast = &restore, true
	case restore.Path != scriptDir+name:
		return from, to, false
	case kept == nil:
		return recordOfOldScript(restore.Content), recordOfOldScript(string(restore.Before.Content)), true
	}
	_ = json.Unmarshal([]byte(kept.Content), &from) // both were checked as they were written
	if kept.Before.Existed {
		_ = json.Unmarshal(kept.Before.Content, &to)
	} else if script != nil {
		to = recordOfOldScript(string(script.Before.Content))
	}
	return from, to, isLast
}

// readmit has a share that stays admit those whom its earlier record names.
func readmit(ctx context.Context, view *step.View, from, to record, going departures) ([]step.Action, error) {
	one, err := parseShare(to.Share)
	if err != nil || going.has(one.name()) || !isEnabled(view, one.name()) {
		return nil, nil //nolint:nilerr // it is not the record of a share that stays
	}
	withdrawals, err := planWithdrawals(ctx, view, one, from, to)
	if one.protocol != nfs {
		return append(withdrawals, step.Run("Serve "+one.path+" as before", "sh", scriptDir+one.name(), "start")), err
	}
	// The script is passed over, since an old one would drop every export that is in no file.
	var grants []step.Action
	for _, client := range to.admitted() {
		if !slices.Contains(from.admitted(), client) {
			grants = append(grants, step.Run("Serve "+one.path+" to "+client+" again", "exportfs", "-o", exportOptions, client+":"+one.path))
		}
	}
	return append(grants, withdrawals...), err
}
