package storage_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"rdma-setup/internal/change"
	"rdma-setup/internal/expect"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
	"rdma-setup/steps/storage"
)

const (
	systemd = "/run/systemd/system/x:;/srv/x:;"
	sdb     = "/dev/sdb:;/sys/class/block/sdb/dev: 8:16;/sys/class/block/sdb/sdb1/partition: 1;/dev/sdb1:;/sys/class/block/sdb1/dev: 8:17;" +
		"/dev/disk/by-id/wwn-0x5 -> ../../sdb;"
)

// server has a management card, and two rails with a network each.
func server(listing string) string {
	return hosttest.Server(hosttest.Management.With(systemd+listing), hosttest.RoCE.Addressed("10.0.1.5/24"), hosttest.RoCE.Addressed("10.0.2.5/24"))
}

func preview(t *testing.T, listing string, answers step.Answers) string {
	outcome := steptest.MustWalk(t, walk.Options{View: host.FromListing(server(listing)), Only: []string{"storage"}, Answers: answers})
	spelt := steptest.Spell(outcome.Actions)
	for _, action := range outcome.Actions {
		spelt += fmt.Sprint(action.Risks)
	}
	if outcome.Failure != nil {
		spelt = steptest.CodeOf(outcome.Failure) + " " + outcome.Failure.Error()
	}
	return spelt
}

func TestWhatIsPlanned(t *testing.T) {
	const guid = "0002c90300000001"
	for name, c := range map[string]struct{ listing, serve, attach, clients, want, never string }{
		"a folder goes to every rail's network": {serve: "nfs:/srv/share",
			want: "/srv/share 10.0.1.0/24(rw,sync,root_squash,no_subtree_check) 10.0.2.0/24(|nfs-kernel-server", never: "198.51.100"},
		"or to named hosts":               {serve: "nfs:/srv/share", clients: "10.0.1.7", want: "/srv/share 10.0.1.7(rw", never: "/24"},
		"the admin's own export stays":    {listing: "/etc/exports: /srv *(ro)", serve: "nfs:/srv", want: "portlist", never: "no_subtree_check"},
		"a disk goes by its lasting name": {listing: sdb, serve: "nvme:/dev/sdb nqn.2020-01.a:b", want: "disk=/dev/disk/by-id/wwn-0x5|address=10.0.1.5|one node", never: "open-disk"},
		"NVMe with no client is open":     {serve: "nvme:/srv/a.img", want: "open-disk", never: "targetcli"},
		"and a network names none":        {serve: "nvme:/srv/a.img", clients: "10.0.1.0/24", want: "open-disk", never: "targetcli"},
		"a host is asked for its NQN": {listing: "$ ssh: /proc/sys/kernel/hostname:b;$ ssh: /etc/nvme/hostnqn:nqn.2020-01.a:b", serve: "nvme:/srv/a.img",
			clients: "10.0.1.7", want: "initiators=nqn.2020-01.a:b", never: "open-disk"},
		"or for its IQN": {listing: "$ ssh: /proc/sys/kernel/hostname:b;$ ssh: /etc/iscsi/initiatorname.iscsi:InitiatorName=iqn.2020-01.a:B",
			serve: "iser:/srv/a.img b", want: "initiators=iqn.2020-01.a:b", never: "open-disk"},
		"an IQN that cannot be read is not made up": {listing: "$ ssh: /proc/sys/kernel/hostname:b;$ ssh: unreadable", serve: "iser:/srv/a.img b",
			want: "storage.client-unknown|sudo", never: "targetcli"},
		"nor is the name of a host that is away": {listing: "! ssh: No route to host", serve: "nvme:/srv/a.img b", want: "storage.client-unknown", never: "truncate"},
		"iSER with no client is open":            {serve: "iser:/srv/a.img", want: "open-disk|truncate|store=fileio", never: "mkfs"},
		"SRP goes to named ports":                {serve: "srp:/srv/a.img", clients: guid, want: "initiators=fe80000000000000" + guid, never: "open-disk"},
		"each on a LUN of its own":               {serve: "srp:/srv/a.img|srp:/srv/b.img", clients: guid, want: "lun=0|lun=1", never: "lun=2"},
		"the admin's own disks are not taken over": {listing: "/sys/class/nvme/nvme0/transport: rdma;/sys/class/nvme/nvme0/address: traddr=10.0.1.9,trsvcid=4420",
			attach: "nvme://10.0.1.9", want: "storage.in-use|nvme0", never: "nvme-cli"},
		"and to no others":                {serve: "srp:/srv/a.img", want: "none is", never: "targetcli"},
		"one disk is served once":         {listing: sdb, serve: "nvme:/dev/sdb|iser:/dev/sdb1", want: "storage.in-use|twice", never: "systemctl"},
		"a typo makes no file in /dev":    {serve: "nvme:/dev/sdz", want: "not a disk", never: "truncate"},
		"the second rail reaches too":     {attach: "nvme://10.0.2.9", want: "server=10.0.2.9|nvme-cli|Restart=on-failure", never: "oneshot"},
		"the management network does not": {attach: "nvme://198.51.100.9", want: "storage.off-fabric", never: "nvme-cli"},
		"a mount hides no files":          {attach: "nfs://10.0.1.9/a /srv", want: "storage.in-use|not empty", never: "nfs-common"},
		"a vendor's stack has its own module": {listing: "/etc/infiniband/info:;/etc/os-release: ID=fedora", attach: "nvme://10.0.1.9",
			want: "kmod-mlnx-nvme", never: "dkms"},
		"or none": {listing: "/etc/infiniband/info:", serve: "srp:/srv/a.img", clients: guid, want: "storage.no-module", never: "targetcli"},
	} {
		answers := step.Answers{}
		for key, value := range map[string]string{"serve": c.serve, "attach": c.attach, "clients": c.clients} {
			if value != "" {
				answers["storage."+key] = strings.Split(value, "|")
			}
		}
		got := preview(t, c.listing, answers)
		if strings.Contains(got, c.never) || slices.ContainsFunc(strings.Split(c.want, "|"), func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestADiskThatIsInUseIsNeverServed(t *testing.T) {
	for listing, want := range map[string]string{
		"/proc/self/mountinfo: 1 0 8:17 / / rw - ext4 /dev/root rw":                    "its partition sdb1 is mounted on /",
		"/proc/mounts: /dev/disk/by-id/wwn-0x5 /data xfs rw 0 0":                       "it is mounted on /data",
		"/etc/fstab: UUID=a /data xfs rw 0 0;/run/udev/data/b8:17: E:ID_FS_UUID=a":     "is in /etc/fstab",
		"/sys/class/block/sdb1/holders/dm-0:":                                          "has dm-0 built on it",
		"/proc/swaps: /dev/sdb1 partition 1 0 -2":                                      "is used for swap",
		"/run/udev/data/b8:16: E:ID_FS_TYPE=zfs_member":                                "belongs to a ZFS pool",
		"/sys/fs/btrfs/u/devices/sdb:":                                                 "btrfs",
		"/proc/77/comm: qemu;/proc/77/fd/9 -> /dev/sdb":                                "is open in qemu, process 77",
		"/sys/kernel/config/target/core/iblock_0/a/udev_path: /dev/disk/by-id/wwn-0x5": "is served by SCSI already",
	} {
		got := preview(t, sdb+listing, step.Answers{"storage.serve": {"nvme:/dev/sdb"}})
		if !strings.HasPrefix(got, "storage.in-use") || !strings.Contains(got, want) {
			t.Errorf("want %q: %s", want, got)
		}
	}
}

func TestARetryAfterAFailedStartIsCheckedLikeTheFirstTry(t *testing.T) {
	const file = "/etc/rdma-setup/storage/serve-iser-sdb-97177c: "
	const script = file + "share=iser:/dev/sdb;" + file + "disk=/dev/disk/by-id/wwn-0x5;" + file + "name=ours;" + file + "store=block;"
	const enabled = "/etc/systemd/system/multi-user.target.wants/rdma-setup-serve-iser-sdb-97177c.service -> ../x;"
	const record = `/var/lib/rdma-setup/storage/serve-iser-sdb-97177c.json: {"version": 1, "share": "iser:/dev/sdb", "open_accepted": true, "disk": "/dev/sdb"};`
	const mounted = "/proc/mounts: /dev/sdb /data xfs rw 0 0"
	answers := step.Answers{"storage.serve": {"iser:/dev/sdb"}}
	if got := preview(t, sdb+script+mounted, answers); !strings.HasPrefix(got, "storage.in-use") {
		t.Errorf("a mounted disk: %s", got)
	}
	if got := preview(t, sdb+script, answers); !strings.Contains(got, "open-disk") {
		t.Errorf("the risk is not named again: %s", got)
	}
	const halfway = script + "/sys/kernel/config/target/core/iblock_0/ours/udev_path: /dev/sdb"
	if got := preview(t, sdb+halfway, answers); !strings.Contains(got, "open-disk") {
		t.Errorf("our own half-made target is in the way: %s", got)
	}
	if got := preview(t, sdb+script+record+enabled, answers); strings.Contains(got, "open-disk") {
		t.Errorf("a served disk needs no new consent: %s", got)
	}
}

func TestAMissingModuleGoesThroughTheKernelStep(t *testing.T) {
	m := steptest.SampleNode(t)
	m.Add("/run/systemd/system/x:\n/proc/net/route: ib0 000200C0 00000000 0001 0 0 0 00FFFFFF\n/boot/config-6.1.0-50-amd64: CONFIG_NET=y")
	if err := m.WriteFile(steptest.ModulesDep, []byte(strings.ReplaceAll(m.Text(steptest.ModulesDep), "rds_rdma", "other")), 0o644); err != nil {
		t.Fatal(err)
	}
	outcome := steptest.MustWalk(t, walk.Options{View: m.View, Only: []string{"storage"}, Answers: step.Answers{"storage.rds": {"192.0.2.2"}}})
	if !slices.Contains(outcome.Answers["kernel.features"], "rds-rdma") ||
		!slices.ContainsFunc(outcome.Actions, func(a change.Action) bool { return a.Step == "kernel" && a.Kind == change.Compile }) {
		t.Errorf("%+v", outcome)
	}
}

func TestTickingAStorageModuleLeadsHere(t *testing.T) {
	look := &step.Look{View: host.FromListing(server("")), Answers: step.Answers{"kernel.features": {"mad"}}}
	if storage.Step().Fit(look) != step.Usable {
		t.Error("it is ticked unasked")
	}
	look.Answers["kernel.features"] = []string{"nfs-client"}
	if storage.Step().Fit(look) != step.Wanted {
		t.Error("it is not ticked")
	}
}

// client mounts a folder by a stand-in for its script. Reading it moves the device's counter by so many bytes.
func client(t *testing.T, proto string, counted int) *hosttest.Machine {
	m := hosttest.New(t, server("/proc/mounts: a / ext4 rw 0 0"))
	const counter = "/sys/class/infiniband/mlx5_1/ports/1/counters/port_rcv_data: "
	m.Add(counter + "0")
	m.Apt(map[string][]string{"nfs-common": nil, "netbase": nil})
	for _, program := range []string{"mkdir -p", "rmdir", "timeout 5 stat", "systemctl daemon-reload"} {
		m.On(program, hosttest.Prints(""))
	}
	m.On("systemctl enable", func(args []string) (string, error) {
		m.Add("/etc/systemd/system/multi-user.target.wants/" + args[3] + " -> ../" + args[3])
		return "", nil
	})
	m.On("sh", func(args []string) (string, error) {
		if args[2] == "stop" {
			return hosttest.Fails("error: /mnt/a is busy")(args)
		}
		m.Add("/proc/mounts: 10.0.1.9:/a /mnt/a nfs4 rw,proto=" + proto + " 0 0")
		return "", nil
	})
	m.On("timeout 300 sh", func([]string) (string, error) {
		m.Add(fmt.Sprint(counter, counted/4))
		return "intact\n536870912 bytes (537 MB, 512 MiB) copied, 0.25 s, 2.1 GB/s", nil
	})
	return m
}

func attach(front step.Front) walk.Options {
	return walk.Options{Only: []string{"storage"}, Answers: step.Answers{"storage.attach": {"nfs://10.0.1.9/a /mnt/a"}}, Front: front}
}

func TestAMountIsProvedByItsTransportAndTheCounters(t *testing.T) {
	for _, c := range []struct {
		proto   string
		counted int
		code    string
	}{{"rdma", 1 << 30, ""}, {"tcp", 0, "storage.mount-on-tcp"}, {"rdma", 4096, "storage.not-proved"}} {
		front := &steptest.User{}
		outcome := steptest.WalkOn(t, client(t, c.proto, c.counted), attach(front))
		if steptest.CodeOf(outcome.Failure) != c.code || front.Saw("2147 MB/s") != (c.code == "") {
			t.Errorf("%+v: %v", c, outcome.Failure)
		}
	}
}

// attachedAfterOtherChanges has a change of the Network step in an earlier run.
func attachedAfterOtherChanges(t *testing.T) *hosttest.Machine {
	m := client(t, "rdma", 1<<30)
	executor, err := change.Open(m.Machine)
	if err != nil {
		t.Fatal(err)
	}
	earlier := change.InStep("network", change.EnsureFile(m.View, "Keep the address", "/etc/address", "x"))
	if err := errors.Join(executor.Apply(t.Context(), earlier, func(change.Update) {}), executor.Close()); err != nil {
		t.Fatal(err)
	}
	time.Sleep(2 * time.Millisecond) // runs are named by the clock
	steptest.WalkOn(t, m, attach(nil))
	return m
}

func TestWhatHasBeenUndoneIsNotSetUpAgainUnasked(t *testing.T) {
	m := attachedAfterOtherChanges(t)
	m.On("sh", hosttest.Prints(""))
	m.On("systemctl disable", hosttest.Prints(""))
	if _, err := steptest.Undo(t, m, &steptest.User{}, "last"); err != nil {
		t.Fatal(err)
	}
	if remembered := m.Text("/var/lib/rdma-setup/state.json"); remembered == "" || strings.Contains(remembered, "storage") {
		t.Error(remembered)
	}
}

func TestUndoGoesNoFurtherThanABusyMount(t *testing.T) {
	m := attachedAfterOtherChanges(t)
	outcome, err := steptest.Undo(t, m, &steptest.User{}, "all")
	must := expect.In(t, fmt.Sprintf("%v: %+v", err, outcome))
	must.NotHold(err == nil)
	must.Hold(strings.Contains(err.Error(), "/mnt/a is busy"))
	expect.Equal(must, len(outcome.Ran), 0)
	must.Hold(m.Exists("/etc/address"))
}

func TestInAClusterOneNodeServesAndTheRestAttach(t *testing.T) {
	nodes := []step.NodeReport{
		{Node: "a", JSON: json.RawMessage(`{"Address": "10.0.0.1"}`)},
		{Node: "b", JSON: json.RawMessage(`{"Address": "10.0.0.2", "Offers": {"srp:/srv/d": "srp://10.0.0.2", "nfs:/srv/f": "nfs://10.0.0.2/srv/f /srv/f"}}`)},
	}
	given := step.Answers{"storage.serve": {"srp:/srv/d", "nfs:/srv/f"}, "storage.server": {"b"}, "storage.attach": {"nfs://10.0.0.2/srv/f /mnt"}}
	var got []string
	for _, round := range storage.Step().Cluster.Placement.Rounds(step.Occasion{}) {
		chosen, err := round(nodes, given)
		got = append(got, fmt.Sprint(chosen, err))
	}
	want := []string{
		"map[] <nil>",
		"map[b:map[storage.serve:[srp:/srv/d nfs:/srv/f] storage.srp_clients:[10.0.0.1]]] <nil>",
		"map[a:map[storage.attach:[nfs://10.0.0.2/srv/f /mnt srp://10.0.0.2]]] <nil>",
	}
	if !slices.Equal(got, want) {
		t.Error(got)
	}
}

func TestInAClusterADiskAdmitsTheOtherNodesByName(t *testing.T) {
	nodes := []step.NodeReport{
		{Node: "a", JSON: json.RawMessage(`{"Offers": {"nvme:/srv/d": "nvme://10.0.0.1"}, "Admits": {"nvme:/srv/d": ["nqn.2020-01.b"]}}`)},
		{Node: "b", JSON: json.RawMessage(`{"Initiators": {"nvme": "nqn.2020-01.b"}}`)},
		{Node: "c", JSON: json.RawMessage(`{"Initiators": {"nvme": "nqn.2020-01.c"}}`)},
	}
	rounds := storage.Step().Cluster.Placement.Rounds(step.Occasion{})
	for entry, want := range map[string]string{"nvme:/srv/d": "nqn.2020-01.b nqn.2020-01.c", "nvme:/srv/d b": "nqn.2020-01.b"} {
		chosen, err := rounds[1](nodes, step.Answers{"storage.serve": {entry}})
		if got := step.First(chosen["a"]["storage.serve"]); err != nil || got != "nvme:/srv/d "+want {
			t.Errorf("%s: %s, %v", entry, got, err)
		}
	}
	if chosen, _ := rounds[2](nodes, step.Answers{"storage.serve": {"nvme:/srv/d b"}}); len(chosen["b"]) != 1 || len(chosen["c"]) != 0 {
		t.Error(chosen)
	}
}

func TestADeadMountIsReportedAndUndoneWithoutItsServer(t *testing.T) {
	m := attachedAfterOtherChanges(t)
	m.On("timeout 5 stat", func([]string) (string, error) { return "", &host.ExitError{Program: "timeout", Status: 124} })
	if outcome := steptest.WalkOn(t, m, attach(nil)); steptest.CodeOf(outcome.Failure) != "storage.not-attached" {
		t.Error(outcome.Failure)
	}
	for _, program := range []string{"sh", "systemctl disable", "timeout 15 umount --lazy"} {
		m.On(program, hosttest.Prints(""))
	}
	_, err := steptest.Undo(t, m, &steptest.User{}, "all")
	if err != nil || !steptest.Ran(m, "timeout 15 umount") {
		t.Error(err, m.Ran)
	}
}
