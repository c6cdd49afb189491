package storage

import (
	"maps"
	"path"
	"slices"

	"rdma-setup/internal/pkgmgr"
	"rdma-setup/steps/step"
)

// packagesInUse names the storage tools that something needs which is to stay, each with the reason.
func packagesInUse(view *step.View, going departures) map[string]string {
	spared := map[string]string{}
	platform, err := pkgmgr.PlatformOf(view)
	spare := func(s side, reason, subject string) {
		if err == nil && subject != "" && !going.has(subject) {
			for _, name := range pkgmgr.Lookup(platform, s.Packages) {
				spared[name] = reason + " " + subject
			}
		}
	}
	spare(nfs.facts().Serve, "it exports", otherExport(view, going))
	for _, m := range slices.Concat(view.Mounts(), view.Fstab()) {
		if m.IsNFS() {
			spare(nfs.facts().Attach, "it mounts", m.Point)
		}
	}
	for _, store := range view.Glob(targetDir + "core/*/*/udev_path") {
		spare(iser.facts().Serve, "it serves", path.Base(path.Dir(store)))
	}
	for _, controller := range view.Glob("/sys/class/nvme/*/hostnqn") {
		spare(nvme.facts().Attach, "it attaches", path.Base(path.Dir(controller)))
	}
	for _, session := range view.Glob("/sys/class/scsi_host/*/device/session*") {
		spare(iser.facts().Attach, "it attaches the disks of", path.Base(path.Dir(path.Dir(session))))
	}
	return spared
}

// otherExport finds a folder that the NFS server is to go on exporting, or returns "".
func otherExport(view *step.View, going departures) string {
	folders := slices.DeleteFunc(slices.Sorted(maps.Keys(exports(view))), going.has)
	return step.First(append(folders, adminsExports(view)...))
}
