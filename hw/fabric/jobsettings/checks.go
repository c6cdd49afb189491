package jobsettings

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// UnsetAnswer is the key of the answer that names the variables to switch off.
const UnsetAnswer = "network.unset"

// flaw is a setting that does not fit the machine.
type flaw struct {
	setting
	severity check.Severity
	// observed goes on from the setting's own words, and instead is a better value, or "".
	observed, instead string
}

// judge looks at one machine's settings.
type judge struct {
	*hw.Survey
	settings
}

// Checks look at the settings of the programs that use RDMA.
func Checks(s *hw.Survey) []check.Check {
	read := sync.OnceValue(func() judge { return judge{s, readSettings(s.View)} })
	// While no rail works, every name is of a port that is down or absent, and other checks say why.
	once := func(look func(judge, *check.Collector)) func(context.Context, *check.Collector) {
		return func(_ context.Context, found *check.Collector) {
			if s.FabricWorks() {
				look(read(), found)
			}
		}
	}
	report := func(flaws func(judge) []flaw) func(context.Context, *check.Collector) {
		return once(func(j judge, found *check.Collector) {
			for _, f := range flaws(j) {
				j.report(found, f)
			}
		})
	}
	return []check.Check{{
		Code: "userspace.device-name-pinned", Severity: check.Fail, Step: "network",
		Why:  "Jobs use only the devices that are named. With none of them there, they fall back to TCP and say nothing.",
		Look: report(judge.wrongNames),
	}, {
		Code: "network.gid-pinned", Severity: check.Fail, Step: "network",
		Why:  "A GID's slot moves when an address is added or a link comes back, and differs between ports. A fixed number goes stale.",
		Look: report(judge.wrongSlots),
	}, {
		Code: "userspace.rdma-switched-off", Severity: check.Warn, Step: "network",
		Why:  "Such a setting is often left over from debugging. Jobs then run over TCP, and say nothing.",
		Look: report(judge.switchedOff),
	}, {
		Code: "userspace.nccl-outdated", Severity: check.Info,
		Why:  "An older NCCL needs to be told what a newer one finds by itself. A program may bring a newer one of its own.",
		Look: once(judge.findOldNCCL),
	}, {
		Code: "network.rails-apart", Severity: check.Info,
		Why:  "NCCL and UCX may pair any rail with any other. Where the rails' networks do not meet, such a job times out.",
		Look: once(judge.findRailsApart),
	}}
}

func (j judge) report(found *check.Collector, f flaw) {
	fix := text.Capitalise(f.remove()) + "."
	if f.instead != "" {
		fix = "Set " + f.name + "=" + f.instead + ", or " + f.remove() + "."
	}
	added := found.Add(f.name, fix, "%s %s.", f.setting, f.observed).When(true, f.severity)
	if j.canRemove(f.setting) {
		added.Suggest(map[string]string{UnsetAnswer: strings.ToLower(f.name)})
	} else {
		added.ByHand()
	}
}

// canRemove leaves a user's own files to that user.
func (j judge) canRemove(s setting) bool {
	return strings.HasPrefix(s.file, "/etc/") && assignment([]string{s.name}).MatchString(j.Text(s.file))
}

// PlanUnset plans the switching off of the named variables, as far as they do not fit the machine.
func PlanUnset(s *hw.Survey, names []string) []change.Action {
	if len(names) == 0 || !s.FabricWorks() {
		return nil
	}
	j, byFile := judge{s, readSettings(s.View)}, map[string][]string{}
	for _, f := range slices.Concat(j.wrongNames(), j.wrongSlots(), j.switchedOff()) {
		if slices.Contains(names, strings.ToLower(f.name)) && j.canRemove(f.setting) && !slices.Contains(byFile[f.file], f.name) {
			byFile[f.file] = append(byFile[f.file], f.name)
		}
	}
	var actions []change.Action
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		actions = append(actions, planRemoval(s.View, file, byFile[file])...)
	}
	return actions
}

func (j judge) switchedOff() (flaws []flaw) {
	add := func(name, observed string, isOff func(value string) bool) {
		for _, s := range j.named(name) {
			if isOff(s.value) {
				flaws = append(flaws, flaw{setting: s, severity: check.Warn, observed: observed})
			}
		}
	}
	add("NCCL_IB_DISABLE", "keeps NCCL from using RDMA", func(value string) bool { return value[0] >= '1' && value[0] <= '9' })
	add("NCCL_NET", "keeps NCCL from using RDMA", func(value string) bool { return strings.EqualFold(value, "socket") })
	add("UCX_TLS", "leaves UCX no RDMA transport", func(value string) bool {
		list, excludes := strings.CutPrefix(value, "^")
		names := strings.Split(list, ",")
		if excludes {
			return slices.Contains(names, "ib")
		}
		return !slices.ContainsFunc(names, func(name string) bool { return !withoutRDMA().MatchString(name) })
	})
	return flaws
}

var withoutRDMA = lazy.Regexp(`^(tcp|self|sm|shm|mm|posix|sysv|cma|knem|xpmem|cuda\w*|rocm\w*|gdr_copy|sockcm)$`)

// Variables lists those that are judged, in lower case as answers are.
func Variables() []string {
	return []string{"nccl_ib_hca", "nccl_ib_gid_index", "nccl_ib_disable", "nccl_net", "nccl_socket_ifname",
		"ucx_net_devices", "ucx_ib_gid_index", "ucx_tls", "ompi_mca_btl_openib_if_include"}
}
