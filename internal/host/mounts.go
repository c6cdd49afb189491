package host

import (
	"path"
	"slices"
	"strings"
)

// Mount is a line of /proc/mounts or of fstab.
type Mount struct {
	Source, Point, Type string
	Options             []string
}

// Mounts lists what is mounted, in the order in which it was.
func (v *View) Mounts() []Mount { return parseMounts(v.Text("/proc/mounts")) }

// Fstab lists what is to be mounted.
func (v *View) Fstab() []Mount { return parseMounts(v.Text("/etc/fstab")) }

func parseMounts(table string) (mounts []Mount) {
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 3 && !strings.HasPrefix(fields[0], "#") {
			point := path.Clean(strings.ReplaceAll(fields[1], `\040`, " "))
			mounts = append(mounts, Mount{fields[0], point, fields[2], strings.Split(fields[3], ",")})
		}
	}
	return mounts
}

// Option is the value of one of its options, or "".
func (m Mount) Option(name string) string {
	for _, option := range m.Options {
		if value, ok := strings.CutPrefix(option, name+"="); ok {
			return value
		}
	}
	return ""
}

// IsNFS reports whether it is NFS, of any version.
func (m Mount) IsNFS() bool { return m.Type == "nfs" || m.Type == "nfs4" }

// OverRDMA reports whether it is NFS or SMB over RDMA, or Lustre on an RDMA network.
func (m Mount) OverRDMA() bool {
	byOption := strings.HasPrefix(m.Option("proto"), "rdma") || slices.Contains(m.Options, "rdma") && m.Type != "cgroup"
	return byOption || strings.Contains(m.Source, "@o2ib")
}
