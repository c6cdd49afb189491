package storage

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// script lists one of our scripts, and its enabled unit.
func script(name, settings string) string {
	return scriptDir + name + ": " + settings + ";" + unitDir + "multi-user.target.wants/" + unitOf(name) + " -> x;"
}

func machine(listing string) *step.View {
	return host.Allow(host.FromListing(strings.ReplaceAll("/etc/os-release: ID=debian;"+listing, ";", "\n")), Step().Queries...)
}

func stop(name string) step.Action { return step.Run("Stop", "sh", scriptDir+name, "stop") }

func TestADiskIsNotTakenFromItsUser(t *testing.T) {
	const (
		group     = targetDir + "iscsi/iqn.a/tpgt_1/"
		connected = "$ rdma resource show cm_id: link a/1 state CONNECT ps TCP src-addr 192.0.2.1:4420 dst-addr 192.0.2.2:5000;"
		added     = "$ dmesg --notime: nvmet: adding nsid 1 to subsystem nqn.a;"
	)
	byISER := script("x", "share=iser:/srv/a iqn=iqn.a")
	bySRP := script("x", "share=srp:/srv/a target=01 lun=0") + targetDir + "srpt/0x01/tpgt_1/acls/0x02/lun_0/statistics/scsi_att_intr_port/port_ident:"
	byNVMe := script("x", "share=nvme:/srv/a nqn=nqn.a port=4420") + nvmetDir + "subsystems/nqn.a/attr_serial: 1;"
	attached := script("x", "remote=nvme://192.0.2.1 server=192.0.2.1") + "/sys/class/nvme/nvme0/transport: rdma;/dev/nvme0n1:;" +
		"/sys/class/nvme/nvme0/address: traddr=192.0.2.1,trsvcid=4420;/sys/class/nvme/nvme0/nvme0c0n1/size: 1;/sys/class/block/nvme0n1/dev: 259:0;"
	for listing, want := range map[string]string{
		byISER + group + "dynamic_sessions: iqn.b":                                         "iqn.b is still attached",
		byISER + group + "acls/iqn.b/info: InitiatorName: iqn.b":                           "iqn.b is still attached",
		byISER + group + "acls/iqn.b/info: No active iSCSI Session for Initiator Endpoint": "",
		bySRP + " 0x02+i+":         "02 is still attached",
		bySRP:                      "",
		byNVMe + connected:         "192.0.2.2 is still attached",
		byNVMe + connected + added: "",
		byNVMe + connected + added + "$ dmesg --notime: nvmet: creating nvm controller 1 for subsystem nqn.a for NQN b.": "192.0.2.2 is still attached",
		byNVMe + connected + "/sys/kernel/debug/nvmet/nqn.a/x:":                                                          "",
		byNVMe + "! rdma: no": "cannot tell",
		attached + "/proc/7/comm: qemu;/proc/7/fd/9 -> /dev/nvme0n1": "is open in qemu",
		attached + "/etc/fstab: /dev/nvme0n1 /a xfs noauto 0 0":      "",
	} {
		_, err := vetUndo(t.Context(), machine(listing), stop("x"), nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v: %s", want, err, listing)
		}
	}
}

func TestUndoingAWiderExportNarrowsOnlyThatOne(t *testing.T) {
	const name, wide = "serve-nfs-share-e574ec", "share=nfs:/srv/share clients=192.0.2.0/24"
	view := machine(script(name, wide) + "/var/lib/nfs/etab: /srv/share\t192.0.2.0/24(rw);/var/lib/nfs/etab: /srv/share\t192.0.2.9(ro)")
	restore := step.Action{Kind: change.RestoreFile,
		File: change.File{Path: scriptDir + name, Content: wide, Before: &change.FileBefore{Existed: true, Content: []byte("share=nfs:/srv/share clients=192.0.2.7")}}}
	actions, err := vetUndo(t.Context(), view, restore, nil)
	var got []string
	for _, action := range actions[1:] {
		got = append(got, strings.Join(action.Command.Args, " "))
	}
	if want := []string{"exportfs -o " + exportOptions + " 192.0.2.7:/srv/share", "exportfs -u 192.0.2.0/24:/srv/share"}; err != nil || !slices.Equal(got, want) {
		t.Error(got, err)
	}
}

func TestTheNFSServerStaysWhileItExportsAnythingElse(t *testing.T) {
	ours := script("x", "share=nfs:/srv/share folder=/srv/share clients=a") + "/var/lib/nfs/etab: /srv/share\ta(rw);"
	for more, stays := range map[string]bool{"": false, "/var/lib/nfs/etab: /data\tb(rw)": true, "/etc/exports.d/own.exports: /data b(rw)": true} {
		view, all := machine(ours+more), []step.Action{stop("x")}
		removal, _ := vetUndo(t.Context(), view, step.Action{Kind: change.RemovePackages}, all)
		stopping, _ := vetUndo(t.Context(), view, step.Run("Stop", stopNFS...), all)
		if (removal[0].Spared["nfs-kernel-server"] != "") != stays || (stopping[0].Moot != "") != stays {
			t.Errorf("%q: %v, %q", more, removal[0].Spared, stopping[0].Moot)
		}
	}
}

func TestOnlyUndoOfTheFabricRisksStorage(t *testing.T) {
	view := machine("/proc/mounts: a:/b /mnt nfs4 rw,proto=rdma 0 0")
	for name, risks := range map[string]bool{"jobs": false, "monitoring": false, "network": true, "a site's own": true} {
		if warning := undoWarning(view, []step.Action{{Step: name}}); (warning != "") != risks {
			t.Errorf("%s: %q", name, warning)
		}
	}
}

// The script is one that the release with no records wrote.
func TestAReleasesScriptIsReadAsItsRecord(t *testing.T) {
	const released = `#!/bin/sh
# Written by rdma-setup: serve /srv/a.img by SRP. Its argument is "start" or "stop".
set -eu
address=192.0.2.1
disk=/srv/a.img
initiators='fe800000000000000002c90300000001 fe800000000000000002c90300000002'
lun=1
modules='ib_srpt target_core_mod'
name=rdma-setup-a-img-1234ab
named='192.0.2.2 192.0.2.3'
port=5555
share=srp:/srv/a.img
store=fileio
target=fe800000000000000002c90300000009
uuid=b7331c52-8ca2-569f-890e-3831484f6647

fail() { echo "error: $*" >&2; exit 1; }
config=/sys/kernel/config/target
`
	want := record{Share: "srp:/srv/a.img", Modules: []string{"ib_srpt", "target_core_mod"}, Address: "192.0.2.1", Port: "5555",
		Disk: "/srv/a.img", UUID: "b7331c52-8ca2-569f-890e-3831484f6647", Named: []string{"192.0.2.2", "192.0.2.3"},
		Initiators: []string{"fe800000000000000002c90300000001", "fe800000000000000002c90300000002"},
		Name:       "rdma-setup-a-img-1234ab", Store: "fileio", Target: "fe800000000000000002c90300000009", LUN: "1"}
	if got := recordOfOldScript(released); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestANewerRecordStopsUndo(t *testing.T) {
	view := machine(script("x", "share=nvme:/srv/a") + recordFile("x") + `: {"version": 99}`)
	if _, err := vetUndo(t.Context(), view, stop("x"), nil); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestOnlyNarrowingAnISERDiskCanCutItsClientOff(t *testing.T) {
	view := machine(targetDir + "iscsi/iqn.a/tpgt_1/acls/iqn.b/info: InitiatorName: iqn.b")
	admitting := func(names ...string) record { return record{Share: "iser:/srv/a", IQN: "iqn.a", Initiators: names} }
	for name, c := range map[string]struct {
		from, to  record
		isRefused bool
	}{
		"opening it":         {admitting("iqn.b"), admitting(), false},
		"closing it for b":   {admitting(), admitting("iqn.b"), false},
		"closing it for c":   {admitting(), admitting("iqn.c"), true},
		"handing it on to c": {admitting("iqn.b"), admitting("iqn.c"), true},
	} {
		actions, err := planWithdrawals(t.Context(), view, share{protocol: iser, path: "/srv/a"}, c.from, c.to)
		if (err != nil) != c.isRefused || len(actions) > 0 {
			t.Errorf("%s: got %v and %v, want a refusal to be %v", name, actions, err, c.isRefused)
		}
	}
}

// restoring is the undo of a change from one old script to another.
func restoring(name, now, before string) step.Action {
	file := change.File{Path: scriptDir + name, Content: now, Before: &change.FileBefore{Existed: true, Content: []byte(before)}}
	return step.Action{Kind: change.RestoreFile, File: file}
}

func TestAWholeUndoLeavesNoLaterExportAndNoEarlierList(t *testing.T) {
	const folder, disk = "serve-nfs-share-e574ec", "serve-nvme-sdb-97177c"
	const wide, named = "share=nfs:/srv/share clients=192.0.2.0/24", "share=nvme:/dev/sdb nqn=nqn.a port=4420 initiators=nqn.2020-01.b"
	view := machine(script(folder, wide) + script(disk, named) + "/var/lib/nfs/etab: /srv/share\t192.0.2.0/24(rw);" +
		nvmetDir + "subsystems/nqn.a/x:;/sys/kernel/debug/nvmet/nqn.a/ctrl1/hostnqn: nqn.2020-01.b")
	all := []step.Action{stop(folder), stop(disk)}
	actions, err := vetUndo(t.Context(), view, restoring(folder, wide, "share=nfs:/srv/share clients=192.0.2.7"), all)
	if want := "exportfs -u 192.0.2.0/24:/srv/share"; err != nil || len(actions) != 2 || actions[1].Command.String() != want {
		t.Errorf("got %+v and %v, want %s", actions, err, want)
	}
	if _, err := vetUndo(t.Context(), view, restoring(disk, named, "share=nvme:/dev/sdb nqn=nqn.a"), all); err == nil {
		t.Error("a disk at which undo will stop was given its open script back")
	}
	if _, err := vetUndo(t.Context(), view, restoring(disk, named, "share=nvme:/dev/sdb initiators=nqn.2020-01.c"), nil); err == nil {
		t.Error("an attached NVMe client was dropped from the list")
	}
}

func TestANodeKeepsItsNameWhileOtherStorageKnowsIt(t *testing.T) {
	restore := step.Action{Kind: change.RestoreFile, File: change.File{Path: iqnFile}}
	for listing, stays := range map[string]bool{"": false, "/sys/class/scsi_host/host3/device/session1/x:": true} {
		if actions, _ := vetUndo(t.Context(), machine(listing), restore, nil); (actions[0].Moot != "") != stays {
			t.Errorf("with %q the file stays: %v, want %v", listing, !stays, stays)
		}
	}
}
