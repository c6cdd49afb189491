package storage

import (
	"maps"
	"path"
	"slices"
	"strings"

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
	for _, p := range []protocol{nvme, iser} {
		spare(p.facts().Attach, "it attaches the disks of", step.First(otherConnections(view, p, going)))
	}
	return spared
}

// otherConnections lists the NVMe controllers or the SCSI hosts that are to stay, by any transport.
func otherConnections(view *step.View, p protocol, going departures) (names []string) {
	pattern := map[protocol]string{nvme: "/sys/class/nvme/*/hostnqn", iser: "/sys/class/scsi_host/*/device/session*"}[p]
	for _, file := range view.Glob(pattern) {
		names = append(names, strings.Split(file, "/")[4])
	}
	return slices.DeleteFunc(names, going.has)
}

// otherExport finds a folder that the NFS server is to go on exporting, or returns "".
func otherExport(view *step.View, going departures) string {
	folders := slices.DeleteFunc(slices.Sorted(maps.Keys(exports(view))), going.has)
	return step.First(slices.AppendSeq(folders, maps.Keys(adminsExports(view))))
}
