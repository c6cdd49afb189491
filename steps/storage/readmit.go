package storage

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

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
	case restore.Path == scriptDir+name && recordOfOldScript(restore.Content).exists():
		return recordOfOldScript(restore.Content), recordOfOldScript(string(restore.Before.Content)), true
	case restore.Path != scriptDir+name || kept == nil:
		return from, to, false
	}
	_ = json.Unmarshal([]byte(kept.Content), &from) // both were checked as they were written
	if kept.Before.Existed {
		_ = json.Unmarshal(kept.Before.Content, &to)
	} else if script != nil {
		to = recordOfOldScript(string(script.Before.Content))
	}
	return from, to, isLast
}

// readmit has a share admit those whom its earlier record names. One that is about to be withdrawn only shuts the others out.
func readmit(ctx context.Context, view *step.View, from, to record, going departures) ([]step.Action, error) {
	one, err := parseShare(to.Share)
	if err != nil || !isEnabled(view, one.name()) {
		return nil, nil //nolint:nilerr // it is not the record of a share that is served
	}
	if going.has(one.name()) {
		// If undo is to stop at this disk, it must not leave it with an older list of clients.
		if _, err := beforeStop(ctx, view, from); err != nil {
			return nil, err
		}
		return planWithdrawals(ctx, view, one, from, to)
	}
	withdrawals, err := planWithdrawals(ctx, view, one, from, to)
	if one.protocol != nfs {
		return append(withdrawals, serveAsBefore(one, to)), err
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

// serveAsBefore runs the share's script, unless that is an old one, which would not open a disk that it finds served.
func serveAsBefore(one share, to record) step.Action {
	summary := "Serve " + one.path + " as before"
	switch {
	case to.Version == 0 && one.protocol == nvme:
		return persistent.Write(summary, nvmetDir+"subsystems/"+to.NQN+"/attr_allow_any_host", "1")
	case to.Version == 0 && one.protocol == iser:
		return step.Run(summary, targetcli("/iscsi/"+to.IQN+"/tpg1", "set", "attribute", "generate_node_acls=1", "demo_mode_discovery=1")...)
	}
	return step.Run(summary, "sh", scriptDir+one.name(), "start")
}
