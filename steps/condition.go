package steps

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/system/text"
	"rdma-setup/kernel"
)

// condition is how RDMA stands under one kernel. A nil list is unknown.
type condition struct {
	Kernel  string            `json:"kernel"`
	Options map[string]string `json:"options"` // y, m or n, by symbol
	Modules []string          `json:"modules"`
	Devices []string          `json:"devices"`
	Ports   []string          `json:"ports"` // the active ones
	Gbps    float64           `json:"gbps,omitempty"`
}

// installedCondition is what a kernel's files tell of the features that this machine wants.
func installedCondition(l *look, k *kernel.Kernel) condition {
	c := condition{Kernel: k.Release, Options: map[string]string{}, Modules: []string{}}
	features, _ := chooseFeatures(l, k)
	modules := k.Added()
	for _, feature := range features {
		for _, setting := range ownSettings(k, feature) {
			if k.Config != nil {
				c.Options[setting.Symbol] = setting.Have
			}
		}
		modules = append(modules, k.Modules(feature)...)
	}
	for _, module := range modules {
		if k.Module(module) < kernel.Unknown && !slices.Contains(c.Modules, module) {
			c.Modules = append(c.Modules, module)
		}
	}
	return c
}

func presentCondition(l *look, rows []bench.Row) condition {
	c := installedCondition(l, kernel.Running(l.View))
	c.Devices, c.Ports = []string{}, []string{}
	for _, device := range hw.Devices(l.View) {
		c.Devices = append(c.Devices, device.Name)
		for _, port := range device.Ports {
			if port.Active() {
				c.Ports = append(c.Ports, port.String())
			}
		}
	}
	if len(rows) > 0 && rows[0].Gbps != nil {
		c.Gbps = *rows[0].Gbps
	}
	return c
}

// lost lists what was there and is not.
func lost(then, now []string) []string {
	return slices.DeleteFunc(slices.Clone(then), func(name string) bool { return slices.Contains(now, name) })
}

// thenAndNow sets two conditions side by side, and reports whether anything has been lost.
func thenAndNow(then, now condition) (facts []Fact, broken bool) {
	facts = []Fact{NewFact(Neutral, "", "Then", "Now"), NewFact(Neutral, "Kernel", then.Kernel, now.Kernel)}
	var before, after []string
	for _, symbol := range slices.Sorted(maps.Keys(then.Options)) {
		if was, is := then.Options[symbol], now.Options[symbol]; is != "" && is != was {
			before, after = append(before, symbol+"="+was), append(after, symbol+"="+is)
		}
	}
	if len(before) == 0 {
		facts = append(facts, NewFact(Good, "Options", text.Count(len(then.Options), "RDMA option"), "the same"))
	} else {
		facts = append(facts, NewFact(Caution, "Options", strings.Join(before, " "), strings.Join(after, " ")))
	}
	for _, row := range []struct {
		name, noun string
		then, now  []string
	}{{"Modules", "module", then.Modules, now.Modules}, {"Devices", "device", then.Devices, now.Devices}, {"Ports", "active port", then.Ports, now.Ports}} {
		spell := func(names []string) string {
			if len(names) > 1 {
				return text.Count(len(names), row.noun)
			}
			return cmp.Or(first(names), "none")
		}
		// udev may give a device another name under another kernel, so there only the number counts.
		switch missing := lost(row.then, row.now); {
		case row.then == nil:
			facts = append(facts, NewFact(Neutral, row.name, "unknown", spell(row.now)))
		case len(missing) > 0 && (row.name == "Modules" || len(row.now) < len(row.then)):
			facts, broken = append(facts, NewFact(Bad, row.name, spell(row.then), "missing: "+strings.Join(missing, ", "))), true
		default:
			facts = append(facts, NewFact(Good, row.name, spell(row.then), spell(row.now)))
		}
	}
	speed := func(gbps float64) string {
		if gbps == 0 {
			return "not measured"
		}
		return exact(gbps, "Gb/s")
	}
	mark := Waiting
	if now.Gbps > 0 {
		mark = Good
	}
	return append(facts, NewFact(mark, "Bandwidth", speed(then.Gbps), speed(now.Gbps))), broken
}
