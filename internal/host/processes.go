package host

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	ps "github.com/mitchellh/go-ps"
)

// Processes returns the IDs of the living processes that have each of the names. Every call reads all of /proc.
func (v *View) Processes(names ...string) map[string][]int {
	pids := map[string][]int{}
	for pid, name := range v.processNames() {
		// A zombie keeps its name.
		if slices.Contains(names, name) && !strings.Contains(v.Text(fmt.Sprintf("/proc/%d/stat", pid)), ") Z ") {
			pids[name] = append(pids[name], pid)
		}
	}
	return pids
}

func (v *View) processNames() map[int]string {
	names := map[int]string{}
	if v.live {
		processes, _ := ps.Processes()
		for _, process := range processes {
			names[process.Pid()] = process.Executable()
		}
		return names
	}
	for _, entry := range v.List("/proc") {
		if pid, err := strconv.Atoi(entry); err == nil {
			names[pid] = v.Text("/proc/" + entry + "/comm")
		}
	}
	return names
}
