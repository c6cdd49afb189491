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
	for _, mount := range view.Mounts() {
		if mount.OverRDMA() {
			users = append(users, mount.Point)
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
