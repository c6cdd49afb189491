package hardware

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

var rolesKey = step.ListKey{
	Name:    "hardware.roles",
	About:   "corrections to the ports' roles, such as mlx5_2=secondary; a PCI address or an interface can stand for the device",
	Default: "None: rdma-setup works them out",
	Routine: true,
	Check: func(value string) error {
		_, _, err := parseCorrection(value)
		return err
	},
}

// roleKeys are the table's shortcuts.
var roleKeys = []step.Shortcut{
	{Key: "f", Help: string(hw.Fabric)}, {Key: "m", Help: string(hw.Management)},
	{Key: "s", Help: string(hw.Secondary)}, {Key: "x", Help: string(hw.Spare)},
}

func parseCorrection(value string) (port string, role hw.Role, err error) {
	port, word, _ := strings.Cut(value, "=")
	port, role = strings.TrimSpace(port), hw.Role(strings.ToLower(strings.TrimSpace(word)))
	if port == "" || !slices.Contains(hw.Roles(), role) {
		return "", "", fmt.Errorf("%q is not a port and its role, such as mlx5_2=secondary; the roles are fabric, management, "+
			"secondary, internal and spare", value)
	}
	return port, role, nil
}

// correctRoles returns the names that no port here has.
func correctRoles(survey *hw.Survey, look *step.Look) (unknown []string) {
	for _, value := range rolesKey.Values(look) {
		if name, role, err := parseCorrection(value); err == nil && !survey.Correct(name, role) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// withCorrection gives a port a role. Giving it the same one again leaves the choice to rdma-setup once more.
func withCorrection(look *step.Look, portName, shortcut string) []string {
	survey, corrections := look.Survey(), rolesKey.Values(look)
	// socketOf is "" for a name that is not that of one port or adapter.
	socketOf := func(name string) string {
		if ports := survey.PortsOnceNamed(name); len(ports) == 1 {
			return survey.Socket(ports[0])
		}
		if slices.ContainsFunc(survey.Adapters, func(a hw.Adapter) bool { return a.Address == name }) {
			return name
		}
		return ""
	}
	i := slices.IndexFunc(roleKeys, func(key step.Shortcut) bool { return key.Key == shortcut })
	if socketOf(portName) == "" || i < 0 {
		return append([]string{}, corrections...)
	}
	wanted := socketOf(portName) + "=" + roleKeys[i].Help
	others := slices.DeleteFunc(append([]string{}, corrections...), func(value string) bool {
		name, _, _ := parseCorrection(value)
		return socketOf(name) == socketOf(portName)
	})
	if slices.Contains(corrections, wanted) {
		return others
	}
	return append(others, wanted)
}

// describePorts shows a node with several ports as a table, in which the admin can correct their roles.
func describePorts(look *step.Look) step.Report {
	survey := look.Survey()
	report := step.Report{Lead: "This machine has " + text.Count(len(survey.Ports()), "RDMA port") + ". " + describeFabric(survey)}
	report.Summarise(step.Good, text.Count(len(survey.Ports()), "port")+", with "+text.Count(len(survey.Rails()), "rail"))
	if unknown := correctRoles(survey, look); len(unknown) > 0 {
		report.Notes = []string{rolesKey.Name + " names " + text.List(unknown, "and") + ", but this machine has no such port."}
	}
	if first := fabric.Overview(survey)[0]; isOneCard(survey) && first.Firmware != "" {
		report.Notes = append(report.Notes, "They are on one card, with firmware "+first.Firmware+".")
	}
	question := step.KeyedQuestion{
		Key: rolesKey, Kind: step.LiveTable,
		Table: func() step.Table { return portTable(look.SurveyOf(look.View)) },
		Edit:  func(port, shortcut string) []string { return withCorrection(look, port, shortcut) },
	}
	if slices.ContainsFunc(survey.Ports(), func(port hw.Port) bool { return survey.Assignment(port).Doubtful }) {
		doubted := rolesKey
		doubted.Routine = false
		question.Key = doubted
		question.Prompt = "Are the marked roles right? This machine could be meant another way."
	}
	look.Ask(question)
	// A table that is not put to the admin is still worth a look.
	if !look.Attended || question.Prompt == "" && !look.Thorough {
		for _, row := range portTable(survey).Rows {
			const upToLink = 4
			report.Add(row.Mark, row.Cells[:upToLink]...)
		}
	}
	return report
}

func describeFabric(survey *hw.Survey) string {
	rails := survey.Rails()
	switch len(rails) {
	case 0:
		return "The fabric, the jobs' network, has none yet."
	case 1:
		return rails[0].Name() + " leads to the fabric, the jobs' network."
	}
	return fmt.Sprintf("%d are rails of the fabric, the jobs' network.", len(rails))
}

// isOneCard reports whether all ports are on functions of one PCI device.
func isOneCard(survey *hw.Survey) bool {
	slot, _, _ := strings.Cut(survey.Devices[0].PCIAddress, ".")
	return slot != "" && !slices.ContainsFunc(survey.Devices, func(d hw.Device) bool { return !strings.HasPrefix(d.PCIAddress, slot) })
}

func portTable(survey *hw.Survey) step.Table {
	table := step.Table{Columns: []string{"Port", "Role", "Card", "Link", "NUMA", "Interface"}, Shortcuts: roleKeys}
	// One card's ports are all near the same processor, which leaves room for their states.
	const numaColumn = 4
	showsState := len(survey.Devices) > 0 && isOneCard(survey)
	if showsState {
		table.Columns[numaColumn] = "State"
	}
	for _, group := range fabric.Fold(fabric.Overview(survey)) {
		row := step.Row{Value: group.Name(), Mark: step.Skipped, Detail: group.Why()}
		link := strings.TrimSpace(group.Rate() + " " + string(group.Transport))
		switch {
		case group.Count > 1:
			row.Value = string(group.Purpose) // no single port to correct
		case !group.Linked:
			link = "no link"
		}
		placement := survey.Assignment(hw.Port{Device: group.Device, Number: group.Port})
		switch {
		case placement.Doubtful:
			row.Mark = step.Caution
		case group.Role == hw.Fabric && group.Linked:
			row.Mark = step.Good
		case group.Role == hw.Fabric:
			row.Mark = step.Waiting
		}
		row.Cells = []string{group.Label(), string(group.Role), group.What(), link, group.NUMA(), group.Interface}
		if showsState {
			row.Cells[numaColumn] = group.State
		}
		table.Rows = append(table.Rows, row)
	}
	table.Rows = append(table.Rows, adapterRows(survey)...)
	return table
}

// adapterRows lists the adapters that have no port, as before their driver is loaded. Virtual functions are left out.
func adapterRows(survey *hw.Survey) (rows []step.Row) {
	for _, adapter := range survey.Adapters {
		placement := survey.AdapterAssignment(adapter)
		if placement.Role == "" || placement.Purpose == hw.VirtualFunction {
			continue
		}
		row := step.Row{Value: adapter.Address, Mark: step.Skipped, Detail: shortAddress(adapter) + " " + placement.Reason + "."}
		if placement.Role == hw.Fabric {
			row.Mark = step.Waiting
		}
		link := cmp.Or(string(placement.Purpose), "no RDMA device")
		row.Cells = []string{shortAddress(adapter), string(placement.Role), adapter.Card(), link}
		rows = append(rows, row)
	}
	return rows
}
