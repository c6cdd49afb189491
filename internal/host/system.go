package host

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"rdma-setup/internal/text"
)

// Distribution is what os-release says.
type Distribution struct {
	ID, Name, Version string
	Like              []string
}

// Distribution reads os-release. Its fields are empty when there is none.
func (v *View) Distribution() Distribution {
	data, err := v.Read("/etc/os-release")
	if err != nil {
		data, _ = v.Read("/usr/lib/os-release")
	}
	values := Assignments(data)
	return Distribution{
		ID:      strings.ToLower(values["ID"]),
		Name:    strings.TrimSuffix(cmp.Or(values["NAME"], values["ID"]), " GNU/Linux"),
		Version: values["VERSION_ID"],
		Like:    strings.Fields(strings.ToLower(values["ID_LIKE"])),
	}
}

// Is reports whether the distribution is id or descends from it.
func (d Distribution) Is(id string) bool { return d.ID == id || slices.Contains(d.Like, id) }

func (d Distribution) String() string {
	return strings.TrimSpace(cmp.Or(d.Name, "unknown Linux") + " " + d.Version)
}

// Assignments reads plain NAME=value lines, such as the kernel's or a unit's. Names come back in upper case.
// A file that a shell reads can have comments and quoting within a line: use Variables for that.
func Assignments(data []byte) map[string]string {
	values := map[string]string{}
	for _, line := range text.Lines(data) {
		if name, value, ok := strings.Cut(line, "="); ok && !strings.Contains(name, "#") {
			values[strings.ToUpper(strings.TrimSpace(name))] = strings.Trim(value, " \t\"'")
		}
	}
	return values
}

// Hostname is the machine's own name.
func (v *View) Hostname() string {
	return cmp.Or(v.Text("/proc/sys/kernel/hostname"), v.Text("/etc/hostname"), "this machine")
}

// KernelRelease is what uname -r prints, or "".
func (v *View) KernelRelease() string { return v.Text("/proc/sys/kernel/osrelease") }

// ModulesDir is the folder of an installed kernel's modules.
func (v *View) ModulesDir(release string) string {
	if merged := "/usr/lib/modules/" + release; !v.Exists("/lib/modules/"+release) && v.Exists(merged) {
		return merged
	}
	return "/lib/modules/" + release
}

// FreeSpace is how many bytes can still be written under a folder, which need not exist yet.
func (v *View) FreeSpace(dir string) (bytes int64, known bool) {
	for !v.Exists(dir) && dir != "/" {
		dir = path.Dir(dir)
	}
	var disk syscall.Statfs_t
	if !v.live || syscall.Statfs(dir, &disk) != nil {
		return 0, false
	}
	return int64(disk.Bavail) * disk.Bsize, true
}

// Claimed asks the kernel whether something has a disk, or a part of it, to itself. A mount in a container does, unseen from here.
func (v *View) Claimed(device string) bool {
	if !v.live {
		return false
	}
	file, err := os.OpenFile(device, os.O_RDONLY|os.O_EXCL|syscall.O_NONBLOCK, 0)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, syscall.EBUSY)
}

// HasSystemd reports whether systemd is the running init.
func (v *View) HasSystemd() bool { return v.Exists("/run/systemd/system") }

// HasOpenRC reports whether OpenRC is the running init.
func (v *View) HasOpenRC() bool {
	return !v.HasSystemd() && (v.Exists("/run/openrc") || v.HasProgram("rc-service"))
}

// Container names the kind of container that the machine is, or returns "".
func (v *View) Container() string {
	switch {
	case v.Exists("/.dockerenv"):
		return "Docker"
	case v.Exists("/run/.containerenv"):
		return "Podman"
	case v.Exists("/run/secrets/kubernetes.io"):
		return "Kubernetes"
	case v.Exists("/.singularity.d"):
		return "Apptainer"
	}
	return v.Text("/run/systemd/container")
}
