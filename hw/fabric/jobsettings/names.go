package jobsettings

import (
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/check"
	"rdma-setup/internal/text"
)

// selection is a list of names, each perhaps with a port, as in "mlx5_0:1,mlx5_1".
type selection struct {
	entries  []string
	excludes bool
	// byPrefix means that mlx5_1 takes mlx5_10 too.
	byPrefix bool
	// needsPort means that a device's name alone is passed over.
	needsPort bool
}

// ncclSelection reads NCCL's form, in which "^" turns the list round, and "=" asks for whole names.
func ncclSelection(value string) selection {
	value, excludes := strings.CutPrefix(value, "^")
	value, exact := strings.CutPrefix(value, "=")
	return selection{entries: entriesOf(value), excludes: excludes, byPrefix: !exact}
}

// ucxSelection reads UCX's form. One with ranges, which only new releases know, is taken to select everything.
func ucxSelection(value string) selection {
	value, excludes := strings.CutPrefix(value, "^")
	if slices.Contains(entriesOf(value), "all") || strings.ContainsAny(value, "[*") {
		return selection{}
	}
	return selection{entries: entriesOf(value), excludes: excludes, needsPort: true}
}

func openMPISelection(value string) selection { return selection{entries: entriesOf(value)} }

func entriesOf(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (sel selection) names(entry, name string) bool {
	wanted, _, _ := strings.Cut(entry, ":")
	return name == wanted || sel.byPrefix && strings.HasPrefix(name, wanted)
}

func (sel selection) matches(entry string, port hw.Port) bool {
	parts := append(strings.Split(entry, ":"), "")
	return sel.names(entry, port.Device) && (parts[1] == "" || parts[1] == strconv.Itoa(port.Number))
}

// takes reports whether a job would use the port, if it is active.
func (sel selection) takes(port hw.Port) bool {
	isNamed := slices.ContainsFunc(sel.entries, func(entry string) bool { return sel.matches(entry, port) })
	return len(sel.entries) == 0 || isNamed != sel.excludes
}

// mayWork is true of a port whose state a paste leaves out.
func mayWork(port hw.Port) bool { return port.Active() || port.State == "" }

func (j judge) taken(sel selection) []hw.Port {
	return slices.DeleteFunc(j.Ports(), func(port hw.Port) bool { return !mayWork(port) || !sel.takes(port) })
}

func (j judge) wrongNames() (flaws []flaw) {
	var rails []string
	for _, port := range slices.DeleteFunc(j.Rails(), func(port hw.Port) bool { return !port.Active() }) {
		rails = append(rails, port.Device+":"+strconv.Itoa(port.Number))
	}
	add := func(name string, parse func(string) selection, prefix string) {
		for _, s := range j.named(name) {
			if observed, severity := j.judgeSelection(parse(s.value)); observed != "" {
				flaws = append(flaws, flaw{s, severity, observed, prefix + strings.Join(rails, ",")})
			}
		}
	}
	add("NCCL_IB_HCA", ncclSelection, "=")
	add("UCX_NET_DEVICES", ucxSelection, "")
	add("OMPI_MCA_btl_openib_if_include", openMPISelection, "")
	for _, s := range j.named("NCCL_SOCKET_IFNAME") {
		sel, interfaces := ncclSelection(s.value), j.List("/sys/class/net")
		isThere := func(entry string) bool {
			return slices.ContainsFunc(append(interfaces, "lo"), func(name string) bool { return sel.names(entry, name) })
		}
		if j.Whole() && len(interfaces) > 0 && !sel.excludes && !slices.ContainsFunc(sel.entries, isThere) {
			flaws = append(flaws, flaw{setting: s, severity: check.Fail, observed: "names no interface of this machine, so NCCL cannot start"})
		}
	}
	return flaws
}

// judgeSelection says what is wrong with a list of devices, or returns "".
func (j judge) judgeSelection(sel selection) (observed string, severity check.Severity) {
	taken, complaints := j.taken(sel), j.complaints(sel)
	isRail := func(port hw.Port) bool { return j.Role(port) == hw.Fabric }
	switch {
	case len(sel.entries) == 0:
		return "", ""
	case len(taken) == 0 && sel.excludes:
		return "rules out every active port", check.Fail
	case len(taken) == 0 && !j.Whole():
		return "names no active port of those that are shown", check.Warn
	case len(taken) == 0:
		return "names no active port: " + text.List(complaints, "and"), check.Fail
	case !j.Whole():
		return "", ""
	case !slices.ContainsFunc(taken, isRail):
		return "leaves jobs only " + taken[0].Name() + ", which is a " + string(j.Role(taken[0])) + " port", check.Warn
	case len(complaints) > 0:
		return "is partly wrong: " + text.List(complaints, "and"), check.Warn
	case sel.needsPort && !sel.excludes &&
		slices.ContainsFunc(taken, func(port hw.Port) bool { return slices.Contains(sel.entries, port.Device) }):
		return "names a device without its port, which UCX before 1.21 passes over", check.Warn
	}
	for _, port := range taken {
		// Whoever writes one device's whole name does not mean those that start with it.
		isByAccident := func(entry string) bool {
			name, _, _ := strings.Cut(entry, ":")
			return name != port.Device && sel.matches(entry, port) && j.DeviceNamed(name).Name != ""
		}
		isMeant := selection{entries: sel.entries}.takes(port)
		if !sel.excludes && !isRail(port) && !isMeant && slices.ContainsFunc(sel.entries, isByAccident) {
			return "takes " + port.Name() + " too, which is no rail, since a name stands for all that start with it", check.Warn
		}
	}
	return "", ""
}

// complaints has one for each name in a list that leads to no active port.
func (j judge) complaints(sel selection) (all []string) {
	const most = 4
	for _, entry := range sel.entries {
		ports := slices.DeleteFunc(j.Ports(), func(port hw.Port) bool { return !sel.matches(entry, port) })
		isInterface := j.Exists("/sys/class/net/" + entry)
		switch {
		case sel.excludes || slices.ContainsFunc(ports, mayWork):
		// UCX takes an interface's name to mean TCP on it, which beside a port is meant as a fallback.
		case isInterface && !sel.byPrefix && len(j.taken(sel)) > 0:
		// A list may well name a port that was never cabled, beside those that work.
		case len(ports) > 0 && j.Role(ports[0]) == hw.Spare && len(j.taken(sel)) > 0:
		case len(ports) > 0:
			all = append(all, entry+" is down")
		case isInterface:
			all = append(all, entry+" is a network interface, not an RDMA device")
		case strings.Contains(entry, "#"):
			all = append(all, "the comment counts as part of the name")
		case strings.ContainsAny(entry, `"' `):
			all = append(all, "the quotation mark or space in "+strconv.Quote(entry)+" counts as part of the name")
		default:
			all = append(all, entry+" does not exist")
		}
	}
	if len(all) > most {
		return append(all[:most-1], text.Count(len(all)-most+1, "more name")+" lead nowhere")
	}
	return all
}
