package userspace

import (
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

const limitsFile = "/etc/security/limits.d/95-rdma-setup.conf"

// MemlockUnlimited reports whether every user who logs in may lock any amount of memory.
func MemlockUnlimited(view *host.View) bool {
	unlimited := map[string]bool{}
	// pam_limits reads the files in this order, and the last line wins.
	for _, file := range append([]string{"/etc/security/limits.conf"}, view.Glob("/etc/security/limits.d/*.conf")...) {
		for line := range strings.Lines(view.Text(file)) {
			if fields := strings.Fields(line); len(fields) >= 4 && fields[0] == "*" && fields[2] == "memlock" {
				for _, kind := range []string{"soft", "hard"} {
					if fields[1] == kind || fields[1] == "-" {
						unlimited[kind] = slices.Contains([]string{"unlimited", "infinity", "-1"}, fields[3])
					}
				}
			}
		}
	}
	return unlimited["soft"] && unlimited["hard"]
}

// PlanMemlock plans the raising of the locked-memory limit for logins.
func PlanMemlock(view *host.View) []change.Action {
	if MemlockUnlimited(view) {
		return nil
	}
	return change.EnsureFile(view, "Let users lock memory for RDMA, from their next login", limitsFile, assets.Text("templates/limits.conf"))
}
