package userspace

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

const limitsFile = "/etc/security/limits.d/zz-rdma-setup.conf" // the last file wins

const (
	unlimited = math.MaxInt64
	// lowLimit is too little for any real job.
	lowLimit = 64 << 20
)

var lockedMemory = lazy.Regexp(`Max locked memory +(\d+)`)

// processLimit is how many bytes a process may lock. What cannot be read is no limit.
func processLimit(view *host.View, pid int) int64 {
	match := lockedMemory().FindStringSubmatch(view.Text(fmt.Sprintf("/proc/%d/limits", pid)))
	if match == nil {
		return unlimited
	}
	limit, _ := strconv.ParseInt(match[1], 10, 64)
	return limit
}

// limitsFiles are in the order in which pam_limits reads them. The last line wins.
func limitsFiles(view *host.View) []string {
	return append([]string{"/etc/security/limits.conf"}, view.Glob("/etc/security/limits.d/*.conf")...)
}

var liftedForSome = lazy.Regexp(`(?m)^\s*@\S+\s+\S+\s+memlock\s+(unlimited|infinity|-1)`)

// someUsersUnlimited reports whether the site has lifted the limit for a group, which may be all that it wants.
func someUsersUnlimited(view *host.View) bool {
	return slices.ContainsFunc(limitsFiles(view), func(file string) bool { return liftedForSome().MatchString(view.Text(file)) })
}

// loginLimit is how many bytes a user who logs in may lock, and whether a file says so. If none does, it is init's.
func loginLimit(view *host.View) (limit int64, set bool) {
	limits := map[string]int64{}
	for _, file := range limitsFiles(view) {
		for line := range strings.Lines(view.Text(file)) {
			fields := strings.Fields(line)
			if len(fields) < 4 || fields[0] != "*" || fields[2] != "memlock" {
				continue
			}
			value := int64(unlimited)
			if kibibytes, err := strconv.ParseInt(fields[3], 10, 48); err == nil && kibibytes >= 0 {
				value = kibibytes << 10
			}
			for _, kind := range []string{"soft", "hard"} {
				if fields[1] == kind || fields[1] == "-" {
					limits[kind] = value
				}
			}
		}
	}
	for _, kind := range []string{"soft", "hard"} {
		if _, isSet := limits[kind]; isSet {
			set = true
		} else {
			limits[kind] = processLimit(view, 1)
		}
	}
	return min(limits["soft"], limits["hard"]), set
}

// MemlockUnlimited reports whether the limits files let every user lock any amount of memory.
func MemlockUnlimited(view *host.View) bool {
	limit, set := loginLimit(view)
	return set && limit == unlimited
}

// launchers start cluster jobs, which inherit their limits. Services never read limits.conf.
var launchers = []struct{ service, process string }{
	{"slurmd", "slurmd"}, {"pbs", "pbs_mom"}, {"pbs_mom", "pbs_mom"}, {"torque-mom", "pbs_mom"},
	{"gridengine-exec", "sge_execd"}, {"sgeexecd", "sge_execd"}, {"lsfd", "sbatchd"}, {"condor", "condor_startd"},
}

// MemlockDropIn is the file that lifts a service's limit.
func MemlockDropIn(service string) string {
	return "/etc/systemd/system/" + service + ".service.d/rdma-setup.conf"
}

// PlanMemlock plans the raising of the locked-memory limit, for logins and for the job launchers that are installed.
// It restarts nothing, since that could end running jobs.
func PlanMemlock(view *host.View) []change.Action {
	var actions []change.Action
	if !MemlockUnlimited(view) {
		actions = change.EnsureFile(view, "Let users lock memory for RDMA, from their next login", limitsFile,
			assets.Text("templates/limits.conf"))
	}
	var dropIns []change.Action
	var scripts []string
	running := runningLaunchers(view)
	for _, launcher := range launchers {
		unit, summary := launcher.service+".service", "Let the jobs of "+launcher.service+" lock memory, once you restart it"
		settings := unitSettings(view, unit)
		installed := settings != "" || view.Exists("/etc/init.d/"+launcher.service) ||
			launcher.service == launcher.process && len(running[launcher.process]) > 0
		switch {
		case !installed || host.Setting(settings, "Service", "LimitMEMLOCK") == "infinity":
		case view.HasSystemd():
			dropIns = append(dropIns,
				change.EnsureFile(view, summary, MemlockDropIn(launcher.service), assets.Text("templates/memlock-service.conf"))...)
		case view.HasOpenRC():
			scripts = append(scripts, launcher.service)
		}
	}
	actions = append(actions, dropIns...)
	if len(dropIns) > 0 && !view.IsImage() {
		actions = append(actions, change.Run("Have systemd read that", "systemctl", "daemon-reload"))
	}
	if len(scripts) > 0 {
		actions = append(actions,
			change.EnsureFile(view, "Let the jobs of "+text.List(scripts, "and")+" lock memory, after a restart", "/etc/rc.conf.d/rdma-setup.conf",
				assets.Render("memlock-openrc.conf", strings.Join(scripts, "|")))...)
	}
	return actions
}

// unitSettings joins a unit's files in the order in which systemd reads them, so that the last line of a kind holds.
func unitSettings(view *host.View, unit string) (settings string) {
	for _, file := range slices.Concat(view.Glob("/usr/lib/systemd/system/"+unit), view.Glob("/lib/systemd/system/"+unit),
		view.Glob("/etc/systemd/system/"+unit), view.Glob("/etc/systemd/system/"+unit+".d/*.conf")) {
		settings += view.Text(file) + "\n"
	}
	return settings
}

// LimitedLaunchers names the job launchers that are running with a low limit on locked memory.
func LimitedLaunchers(view *host.View) []string {
	running := runningLaunchers(view)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(running)), func(name string) bool {
		return !slices.ContainsFunc(running[name], func(pid int) bool { return processLimit(view, pid) <= lowLimit })
	})
}

func runningLaunchers(view *host.View) map[string][]int {
	var names []string
	for _, launcher := range launchers {
		names = append(names, launcher.process)
	}
	return view.Processes(names...)
}
