package host

import (
	"fmt"
	"strconv"
	"strings"

	ps "github.com/mitchellh/go-ps"
)

// Processes returns the IDs of the living processes with the given name.
func (v *View) Processes(name string) []int {
	var pids []int
	for pid, command := range v.processNames() {
		// A zombie keeps its name.
		if command == name && !strings.Contains(v.Text(fmt.Sprintf("/proc/%d/stat", pid)), ") Z ") {
			pids = append(pids, pid)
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
