package kernel

import (
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// StorageOverRDMA names the mounts and disks that would be lost with the RDMA modules.
func StorageOverRDMA(view *host.View) []string {
	var users []string
	for line := range strings.Lines(view.Text("/proc/mounts")) {
		fields := strings.Fields(line)
		if len(fields) > 3 && (strings.Contains(fields[3], "rdma") && fields[2] != "cgroup" || strings.Contains(fields[0], "@o2ib")) {
			users = append(users, fields[1])
		}
	}
	for pattern, sign := range map[string]string{"/sys/class/nvme/*/transport": "rdma",
		"/sys/class/scsi_host/*/proc_name": "ib_srp iscsi_iser"} {
		for _, file := range view.Glob(pattern) {
			if slices.Contains(strings.Fields(sign), view.Text(file)) {
				users = append(users, path.Base(path.Dir(file)))
			}
		}
	}
	slices.Sort(users)
	return users
}
