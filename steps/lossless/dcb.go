package lossless

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// driver is a row of assets/lossless.toml, which explains the fields.
type driver struct {
	Name        string
	CNPPriority int `toml:"cnp_priority"`
	Agent       string
	AgentFix    string `toml:"agent_fix"`
	UDPPriority bool   `toml:"udp_priority"`
	ETS         string
	Sent        string
	ECNFiles    []string `toml:"ecn_files"`
	ECNConfigfs struct {
		Group string
		Files []string
	} `toml:"ecn_configfs"`
	ECNDefault string `toml:"ecn_default"`
}

var drivers = assets.Table[struct{ Driver []driver }]("lossless.toml")

func driverOf(view *step.View, name string) driver {
	all, bound := drivers().Driver, view.LinkName("/sys/class/net/"+name+"/device/driver")
	return all[max(0, slices.IndexFunc(all, func(d driver) bool { return d.Name == bound }))]
}

func (c class) fill(words string) string {
	return strings.NewReplacer("PRIORITY", strconv.Itoa(c.priority), "DSCP", strconv.Itoa(c.dscp)).Replace(words)
}

// errNoDCB is that of an interface that has no priorities at all, such as a virtual one.
var errNoDCB = errors.New("the interface has no DCB")

// card is one physical interface, with its DCB settings. They are empty where no program can be run.
type card struct {
	name   string
	driver driver
	// mode holds the words of "dcb dcbx show".
	mode []string
	// tables has the lines of the other "dcb … show" by their first word. dcb takes them back as they are.
	tables    map[string][]string
	agentRuns bool
	// linkPauses has the directions in which the whole link is paused, as arguments for ethtool.
	linkPauses []string
}

var pausedDirection = lazy.Regexp(`(?m)^(RX|TX):\s+on`)

func readCard(ctx context.Context, view *step.View, name string) (card, error) {
	c := card{name: name, driver: driverOf(view, name), tables: map[string][]string{}}
	output, err := view.Query(ctx, "dcb", "dcbx", "show", "dev", name)
	switch {
	case errors.Is(err, host.ErrUnknown):
		return c, nil
	case errors.Is(err, fs.ErrNotExist):
		return c, cannotSet.Finding("dcb", "The program dcb is not installed.", "It comes with iproute2 from version 5.11. Upgrade that.")
	case strings.Contains(output, "not supported"):
		return c, errNoDCB
	case err != nil:
		return c, fmt.Errorf("read the settings of %s: %w", name, err)
	}
	c.mode = strings.Fields(output)
	for _, object := range []string{"app", "pfc", "ets"} {
		output, _ := view.Query(ctx, "dcb", "-N", object, "show", "dev", name) // a card may have none yet
		for line := range strings.Lines(output) {
			if words := strings.Fields(line); len(words) > 1 {
				c.tables[words[0]] = words[1:]
			}
		}
	}
	if c.driver.Agent != "" {
		flags, _ := view.Query(ctx, "ethtool", "--show-priv-flags", name)
		c.agentRuns = strings.Contains(strings.ReplaceAll(flags, " ", ""), c.driver.Agent+":on")
	}
	if view.HasProgram("ethtool") {
		pauses, _ := view.Query(ctx, "ethtool", "--show-pause", name) // a card may have none
		for _, match := range pausedDirection().FindAllStringSubmatch(pauses, -1) {
			c.linkPauses = append(c.linkPauses, strings.ToLower(match[1]), "on")
		}
	}
	if !c.hostOwns() && c.driver.AgentFix != "" {
		return c, cannotSet.Finding(name, "The firmware of "+name+" keeps its priorities and pauses to itself.", c.driver.AgentFix)
	}
	return c, nil
}

func (c card) hostOwns() bool { return slices.Contains(c.mode, "host") }

// dcb is a line of the script, and undo the same for a command of ours.
func dcb(object, verb, arguments string) string {
	return "dcb " + object + " " + verb + ` dev "$interface" ` + arguments
}

func (c card) undo(what, object, verb string, arguments ...string) step.Action {
	return step.Run("Put back "+what+" of "+c.name, slices.Concat([]string{"dcb", object, verb, "dev", c.name}, arguments)...)
}

// settings are in the order that the drivers need: Intel's resets its classes when it starts to trust DSCP,
// and Broadcom's takes no pauses before it has classes.
func (c card) settings(wanted class) (all []persistent.Setting) {
	if agent := c.driver.Agent; agent != "" {
		all = append(all, persistent.Setting{Script: `ethtool --set-priv-flags "$interface" ` + agent + " off", Holds: c.mode != nil &&
			!c.agentRuns})
		if c.agentRuns {
			all[0].Restore = []step.Action{step.Run("Start the firmware's agent on "+c.name, "ethtool", "--set-priv-flags", c.name,
				agent, "on")}
		}
	}
	// Some drivers refuse the mode that they are in already.
	owner := persistent.Setting{Script: `dcb dcbx show dev "$interface" | grep -qw host || ` + dcb("dcbx", "set", "host ieee"),
		Holds: c.hostOwns()}
	if c.driver.Agent == "" && c.mode != nil {
		owner.Details = []string{"The host takes these settings over from the firmware. dcb cannot hand them back; a reboot does."}
	}
	entries := []string{fmt.Sprint(wanted.dscp, ":", wanted.priority)}
	if c.driver.CNPPriority > 0 {
		entries = append(entries, fmt.Sprint(cnpDSCP, ":", c.driver.CNPPriority))
	}
	all = append(all, owner, c.mapping("dscp-prio", entries))
	if c.driver.UDPPriority {
		all = append(all, c.mapping("dgram-port-prio", []string{fmt.Sprint("4791:", wanted.priority)}))
	}
	if c.driver.ETS != "" {
		all = append(all, c.classes(wanted.fill(c.driver.ETS)))
	}
	return append(all, c.pauses(wanted.priority))
}

// mapping gives some keys of one of the tables of "dcb app" a priority, and leaves the others as they are.
func (c card) mapping(table string, entries []string) persistent.Setting {
	present := c.tables[table]
	added := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return slices.Contains(present, entry) })
	replaced := slices.DeleteFunc(slices.Clone(present), func(old string) bool {
		key, _, _ := strings.Cut(old, ":")
		return !slices.ContainsFunc(added, func(entry string) bool { return strings.HasPrefix(entry, key+":") })
	})
	script := "map " + table + " " + strings.Join(entries, "\nmap "+table+" ")
	setting := persistent.Setting{Script: script, Holds: len(added) == 0,
		Restore: []step.Action{c.undo("the priorities", "app", "del", append([]string{table}, added...)...).IfPossible()}}
	if len(replaced) > 0 {
		setting.Restore = append(setting.Restore,
			c.undo("the earlier priorities", "app", "add", append([]string{table}, replaced...)...).IfPossible())
	}
	return setting
}

// has reports whether a table is as some arguments, such as "all:off 3:on", would make it.
func (c card) has(table string, arguments []string) bool {
	wanted := map[string]string{}
	for _, argument := range arguments {
		key, value, _ := strings.Cut(argument, ":")
		wanted[key] = value
	}
	return len(c.tables[table]) > 0 && !slices.ContainsFunc(c.tables[table], func(entry string) bool {
		key, value, _ := strings.Cut(entry, ":")
		return value != cmp.Or(wanted[key], wanted["all"])
	})
}

func (c card) classes(arguments string) persistent.Setting {
	setting := persistent.Setting{Script: dcb("ets", "set", arguments), Holds: true}
	wanted, table := map[string][]string{}, ""
	var earlier []string
	for word := range strings.FieldsSeq(arguments) {
		if strings.Contains(word, ":") {
			wanted[table] = append(wanted[table], word)
			continue
		}
		table = word
		if len(c.tables[table]) > 0 {
			earlier = slices.Concat(earlier, []string{table}, c.tables[table])
		}
	}
	for table, entries := range wanted {
		setting.Holds = setting.Holds && c.has(table, entries)
	}
	if len(earlier) > 0 {
		// A card that was never set shows shares that dcb refuses.
		setting.Restore = []step.Action{c.undo("the traffic classes", "ets", "set", earlier...).IfPossible()}
	}
	return setting
}

func (c card) pauses(priority int) persistent.Setting {
	wanted, earlier := []string{"all:off", fmt.Sprint(priority, ":on")}, c.tables["prio-pfc"]
	if earlier == nil {
		earlier = wanted[:1]
	}
	setting := persistent.Setting{Script: dcb("pfc", "set", "prio-pfc "+strings.Join(wanted, " ")), Holds: c.has("prio-pfc", wanted),
		Restore: []step.Action{c.undo("the pauses", "pfc", "set", append([]string{"prio-pfc"}, earlier...)...)}}
	// mlx4_en_dcbnl_ieee_setpfc in Linux 6.1 switches the link's own pauses off for PFC, and does not bring them back.
	if len(c.linkPauses) > 0 {
		setting.Restore = append(setting.Restore,
			step.Run("Put back the link's own pauses on "+c.name, append([]string{"ethtool", "--pause", c.name}, c.linkPauses...)...).IfPossible())
	}
	for _, entry := range earlier {
		if other, isOn := strings.CutSuffix(entry, ":on"); isOn && entry != wanted[1] {
			setting.Details = append(setting.Details, "Priority "+other+" is lossless on "+c.name+" now, and will no longer be.")
		}
	}
	return setting
}
