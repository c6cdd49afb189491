package storage

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const blockDir = "/sys/class/block/"

// mountAt finds the last mount at a folder. It does not look at the folder itself,
// which would wait for as long as its NFS server is away.
func mountAt(view *step.View, point string) (host.Mount, bool) {
	for _, m := range slices.Backward(view.Mounts()) {
		if m.Point == point && m.Type != "autofs" {
			return m, true
		}
	}
	return host.Mount{}, false
}

// blockName gives the kernel's name for a device, such as sdb, or "" for anything else.
func blockName(view *step.View, file string) string {
	name, isDevice := strings.CutPrefix(view.Resolve(file), "/dev/")
	if !isDevice || !view.Exists(blockDir+name) {
		return ""
	}
	return name
}

func udevFacts(view *step.View, name string) map[string]string {
	return host.Assignments([]byte(strings.ReplaceAll(view.Text("/run/udev/data/b"+view.Text(blockDir+name+"/dev")), "E:", "")))
}

// members are what a disk holds when it is part of something larger, even while that is not running.
var members = map[string]string{
	"LVM2_member": "LVM", "linux_raid_member": "a RAID", "zfs_member": "a ZFS pool", "ceph_bluestore": "Ceph", "mpath_member": "multipath",
}

// useOf says what uses a disk or a file, or returns "". It also asks of a disk's partitions, and of the disk that a partition is on.
func useOf(view *step.View, file string, useOfBlock func(*step.View, string) string) string {
	name := blockName(view, file)
	if name == "" {
		return heldOpen(view, view.Resolve(file))
	}
	if whole := path.Base(path.Dir(view.Resolve(blockDir + name))); view.Exists(blockDir + name + "/partition") {
		if use := cmp.Or(builtOn(view, whole), heldOpen(view, "/dev/"+whole)); use != "" {
			return "its whole disk " + use
		}
	}
	if use := useOfParts(view, name, useOfBlock); use != "" || !view.Claimed("/dev/"+name) {
		return use
	}
	return "it is held by the kernel, as for a mount in a container"
}

func useOfParts(view *step.View, name string, useOfBlock func(*step.View, string) string) string {
	for _, partition := range view.Glob(blockDir + name + "/*/partition") {
		if part := path.Base(path.Dir(partition)); useOfBlock(view, part) != "" {
			return "its partition " + part + " " + useOfBlock(view, part)
		}
	}
	if use := useOfBlock(view, name); use != "" {
		return "it " + use
	}
	return ""
}

// inUseNow says what has a block device at this moment.
func inUseNow(view *step.View, name string) string {
	return cmp.Or(mountedOrBuiltOn(view, name), heldOpen(view, "/dev/"+name))
}

// spokenFor also counts what will want a block device later.
func spokenFor(view *step.View, name string) string {
	use, member := inUseNow(view, name), members[udevFacts(view, name)["ID_FS_TYPE"]]
	if point := listedIn(view, view.Fstab(), name); use == "" && point != "" {
		return "is in /etc/fstab, for " + point
	}
	if use == "" && member != "" {
		return "belongs to " + member
	}
	return use
}

func mountedOrBuiltOn(view *step.View, name string) string {
	number := view.Text(blockDir + name + "/dev")
	// The root's device often has no name in /proc/mounts, but always its number here.
	for line := range strings.Lines(view.Text("/proc/self/mountinfo")) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[2] == number {
			return "is mounted on " + fields[4]
		}
	}
	if point := listedIn(view, view.Mounts(), name); point != "" {
		return "is mounted on " + point
	}
	if len(view.Glob("/sys/fs/btrfs/*/devices/"+name)) > 0 {
		return "is part of a mounted btrfs"
	}
	return builtOn(view, name)
}

// listedIn finds a block device's mount point in a table of mounts.
func listedIn(view *step.View, table []host.Mount, name string) string {
	facts := udevFacts(view, name)
	for _, m := range table {
		kind, value, _ := strings.Cut(strings.ReplaceAll(m.Source, `"`, ""), "=")
		key := map[string]string{"UUID": "ID_FS_UUID", "LABEL": "ID_FS_LABEL", "PARTUUID": "ID_PART_ENTRY_UUID"}[kind]
		if value != "" && facts[key] == value || path.IsAbs(m.Source) && blockName(view, m.Source) == name {
			return m.Point
		}
	}
	return ""
}

func builtOn(view *step.View, name string) string {
	if holders := view.List(blockDir + name + "/holders"); len(holders) > 0 {
		return "has " + holders[0] + " built on it"
	}
	return ""
}

// heldOpen finds who has a device or a file open: the kernel for swap, a loop device or a target, or a program.
func heldOpen(view *step.View, resolved string) string {
	subject := ""
	if !strings.HasPrefix(resolved, "/dev/") {
		subject = "it "
	}
	isIt := func(file string) bool { return path.IsAbs(file) && view.Resolve(file) == resolved }
	for line := range strings.Lines(view.Text("/proc/swaps")) {
		if isIt(step.First(strings.Fields(line))) {
			return subject + "is used for swap"
		}
	}
	for _, holder := range [][2]string{
		{"/sys/block/loop*/loop/backing_file", "is behind a loop device"},
		{nvmetDir + "subsystems/*/namespaces/*/device_path", "is served by NVMe already"},
		{targetDir + "core/*/*/udev_path", "is served by SCSI already"},
	} {
		for _, file := range view.Glob(holder[0]) {
			if isIt(view.Text(file)) {
				return subject + holder[1]
			}
		}
	}
	if user := processHolding(view, func(file string) bool { return file == resolved }); user != "" {
		return subject + "is open in " + user
	}
	return ""
}

// processHolding names a process that has one of some files open, or returns "". It does not look at the files themselves.
func processHolding(view *step.View, matches func(file string) bool) string {
	for _, pid := range view.List("/proc") {
		if pid[0] < '1' || pid[0] > '9' {
			continue
		}
		for _, descriptor := range view.List("/proc/" + pid + "/fd") {
			if matches(view.LinkTarget("/proc/" + pid + "/fd/" + descriptor)) {
				return view.Text("/proc/"+pid+"/comm") + ", process " + pid
			}
		}
	}
	return ""
}

// freeDisks lists whole disks that nothing uses, each with its size.
func freeDisks(view *step.View) []string {
	var free []string
	for _, name := range view.List("/sys/block") {
		size := int64(view.Int(blockDir+name+"/size")) * 512
		isDisk := size > 0 && view.Exists(blockDir+name+"/device") && view.Text(blockDir+name+"/hidden") != "1"
		if isDisk && useOf(view, "/dev/"+name, spokenFor) == "" {
			free = append(free, "/dev/"+name+" ("+text.Size(size)+")")
		}
	}
	return free
}

// stableName finds a name that means the same disk after a reboot, which /dev/sdb need not. It returns "" if there is none.
func stableName(view *step.View, file string) string {
	name := blockName(view, file)
	if name == "" || strings.Count(file, "/") > 2 {
		return file
	}
	for _, link := range slices.Concat(view.Glob("/dev/disk/by-id/wwn-*"), view.Glob("/dev/disk/by-id/*"), view.Glob("/dev/disk/by-path/*")) {
		if blockName(view, link) == name && checkPlain(link) == nil {
			return link
		}
	}
	return ""
}

// checkDisk refuses what cannot be served as a disk, or must not be.
func checkDisk(view *step.View, file string) error {
	const smallest = 1 << 20
	info, err := view.Stat(file)
	switch {
	case strings.HasPrefix(view.Resolve(file), "/dev/") && blockName(view, file) == "":
		return fmt.Errorf("%s is not a disk of this machine; \"lsblk\" lists them", file)
	case err != nil && view.Exists(path.Dir(file)):
		return nil // it will be made
	case err != nil:
		return fmt.Errorf("the folder %s does not exist, so %s cannot be made", path.Dir(file), file)
	case blockName(view, file) == "" && (info.Mode()&fs.ModeType != 0 || info.Size() < smallest):
		return fmt.Errorf("%s is neither a disk nor a file of at least 1 MiB; to share a folder, use NFS", file)
	}
	if use := useOf(view, file, spokenFor); use != "" {
		return inUse.Finding(file, file+" is not served, because "+use+".", "Choose a disk that nothing uses, or share a folder on this one.")
	}
	return nil
}
