package hosttest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Debian is the listing of a bare Debian 12 machine under systemd, with no kernel and no hardware.
const Debian = `
/etc/os-release: ID=debian
/etc/os-release: VERSION_ID="12"
/proc/sys/kernel/hostname: node01
/run/systemd/system/.keep:
/var/lib/apt/lists/mirror_Packages:
`

// Apt stands in for apt-get over a repository, which maps each package to the ones that it needs.
// It keeps dpkg's status file, and refuses what apt would. It returns the set of installed packages.
func (m *Machine) Apt(repository map[string][]string) map[string]bool {
	installed := map[string]bool{}
	resolve := func(args []string) (added []string, unknown string) {
		queue := slices.Clone(args[slices.Index(args, "--")+1:])
		for ; len(queue) > 0; queue = queue[1:] {
			needs, known := repository[queue[0]]
			if !known {
				return nil, "E: Unable to locate package " + queue[0]
			}
			if !installed[queue[0]] && !slices.Contains(added, queue[0]) {
				added, queue = append(added, queue[0]), append(queue, needs...)
			}
		}
		return added, ""
	}
	save := func() (string, error) {
		var status strings.Builder
		for _, name := range slices.Sorted(maps.Keys(installed)) {
			fmt.Fprintf(&status, "Package: %s\nStatus: install ok installed\nVersion: 1\nDepends: %s\n\n", name,
				strings.Join(repository[name], ", "))
		}
		return "", m.WriteFile("/var/lib/dpkg/status", []byte(status.String()), 0o644)
	}
	m.On("apt-get update", Prints("Hit:1 file:/mirror stable InRelease"))
	m.On("apt-cache policy", func(args []string) (output string, _ error) {
		for _, name := range args[slices.Index(args, "--")+1:] {
			if _, known := repository[name]; known {
				output += name + ":\n  Installed: (none)\n  Candidate: 44.0-2\n"
			}
		}
		return output, nil
	})
	m.On("apt-get --simulate install", func(args []string) (string, error) {
		added, unknown := resolve(args)
		if unknown != "" {
			return Fails(unknown)(args)
		}
		return "Inst " + strings.Join(added, " (1)\nInst ") + " (1)", nil
	})
	m.On("apt-get install -y", func(args []string) (string, error) {
		added, unknown := resolve(args)
		if unknown != "" {
			return Fails(unknown)(args)
		}
		for _, name := range added {
			installed[name] = true
		}
		return save()
	})
	m.On("apt-get purge -y", func(args []string) (string, error) {
		for _, name := range args[slices.Index(args, "--")+1:] {
			delete(installed, name)
		}
		for name := range installed {
			if slices.ContainsFunc(repository[name], func(need string) bool { return !installed[need] }) {
				m.t.Errorf("this removal would take %s with it: %v", name, args)
			}
		}
		return save()
	})
	return installed
}
