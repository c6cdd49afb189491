package tuning

import (
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

const (
	governorFiles = "/sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_governor"
	balancingFile = "/proc/sys/kernel/numa_balancing"
	fullSpeed     = "performance"
)

func readGovernor(s *hw.Survey) *knob {
	files := map[string][]string{} // by their present governor
	var present []string
	for _, file := range s.Glob(governorFiles) {
		name := s.Text(file)
		files[name] = append(files[name], file)
		if name != "" && !slices.Contains(present, name) {
			present = append(present, name)
		}
	}
	if len(present) == 0 {
		return nil
	}
	setting := &persistent.Setting{Script: `# Keep the processors at full speed. One that is switched off refuses.
for file in ` + governorFiles + `; do
  echo ` + fullSpeed + ` >"$file" || true
done`}
	for _, name := range present {
		restore := []string{"sh", "-c", `governor=$1; shift; for file; do [ ! -e "$file" ] || echo "$governor" >"$file"; done`, "sh", name}
		if name != fullSpeed {
			setting.Restore = append(setting.Restore, step.Run("Put back the governor "+name, append(restore, files[name]...)...))
		}
	}
	return &knob{name: governor, title: "Processors at full speed", now: "the governor is " + strings.Join(present, " and "),
		holds: len(setting.Restore) == 0, setting: setting}
}

func readBalancing(s *hw.Survey) *knob {
	value := s.Text(balancingFile)
	if value == "" {
		return nil
	}
	k := &knob{name: numaBalancing, title: "No NUMA balancing", now: "it is on", holds: value == "0", setting: &persistent.Setting{
		Script:  "# Do not stall programs to move their memory.\necho 0 >" + balancingFile,
		Restore: []step.Action{persistent.Write("Switch NUMA balancing on again", balancingFile, value)},
	}}
	if k.holds {
		k.now = "it is off"
	}
	return k
}
