package kernel

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rdma-setup/bench"
	"rdma-setup/hw"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// workedRecord is how RDMA stood when it last worked.
var workedRecord = step.Record[*condition]{Name: "worked"}

// condition is how RDMA stands under one kernel. A nil list is unknown.
type condition struct {
	Kernel  string            `json:"kernel"`
	Options map[string]string `json:"options"` // y, m or n, by symbol
	Modules []string          `json:"modules"`
	Devices []string          `json:"devices"`
	Ports   []string          `json:"ports"` // the active ones
	// Sockets is by the name of a device or a port, which it outlasts. Earlier releases stored only the names.
	Sockets map[string]string `json:"sockets,omitempty"`
	Gbps    float64           `json:"gbps,omitempty"`
}

// remember records how RDMA stands, for after the next kernel upgrade. A run that left the kernel broken must not.
func remember(look *step.Look, ending step.Ending) error {
	if ending.TrialPassed {
		look.Forget(imageKey) // or it would bring this kernel back after an upgrade
	}
	if ending.Unfinished || !look.Survey().FabricWorks() {
		return nil
	}
	then, err := workedRecord.Read(look.Records)
	if err != nil {
		return err
	}
	now := presentCondition(look, ending.Rows)
	if then != nil && then.Kernel == now.Kernel {
		now.Gbps = cmp.Or(now.Gbps, then.Gbps)
	}
	return workedRecord.Write(look.Records, &now)
}

// installedCondition is what a kernel's files tell of the features that this machine wants.
func installedCondition(look *step.Look, k *kernel.Kernel) condition {
	c := condition{Kernel: k.Release, Options: map[string]string{}, Modules: []string{}}
	features, _ := chooseFeatures(look, k)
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

func presentCondition(look *step.Look, measured []bench.Row) condition {
	c := installedCondition(look, kernel.Running(look.View))
	c.Devices, c.Ports, c.Sockets = []string{}, []string{}, map[string]string{}
	for _, device := range look.Survey().Devices {
		c.Devices = append(c.Devices, device.Name)
		for _, port := range device.Ports {
			c.Sockets[port.String()] = look.Survey().Socket(port)
			c.Sockets[device.Name] = cmp.Or(c.Sockets[device.Name], c.Sockets[port.String()])
			if port.Active() {
				c.Ports = append(c.Ports, port.String())
			}
		}
	}
	if len(measured) > 0 && measured[0].Gbps != nil {
		c.Gbps = *measured[0].Gbps
	}
	return c
}

// renamed gives the devices and ports that are still there the names that they have now.
func (c condition) renamed(survey *hw.Survey) condition {
	rename := func(names []string, present func(hw.Port) string) []string {
		names = slices.Clone(names)
		for i, name := range names {
			if ports := survey.PortsNamed(cmp.Or(c.Sockets[name], survey.SocketOfLabel(name), name)); len(ports) == 1 {
				names[i] = present(ports[0])
			}
		}
		return names
	}
	c.Devices, c.Ports = rename(c.Devices, func(port hw.Port) string { return port.Device }), rename(c.Ports, hw.Port.String)
	return c
}

// lost lists what was there and is not.
func lost(then, now []string) []string {
	return slices.DeleteFunc(slices.Clone(then), func(name string) bool { return slices.Contains(now, name) })
}

// thenAndNow sets two conditions side by side, and reports whether anything has been lost.
func thenAndNow(then, now condition) (facts []step.Fact, broken bool) {
	facts = []step.Fact{
		step.NewFact(step.Neutral, "", "Then", "Now"),
		step.NewFact(step.Neutral, "Kernel", then.Kernel, now.Kernel),
		compareOptions(then.Options, now.Options),
		compareNames("Modules", "module", then.Modules, now.Modules, true),
		// A card may have been moved to another slot, so there only the number counts.
		compareNames("Devices", "device", then.Devices, now.Devices, len(now.Devices) < len(then.Devices)),
		compareNames("Ports", "active port", then.Ports, now.Ports, len(now.Ports) < len(then.Ports)),
		compareBandwidth(then.Gbps, now.Gbps),
	}
	return facts, slices.ContainsFunc(facts, func(f step.Fact) bool { return f.Mark == step.Bad })
}

func compareOptions(then, now map[string]string) step.Fact {
	var before, after []string
	for _, symbol := range slices.Sorted(maps.Keys(then)) {
		if now[symbol] != "" && now[symbol] != then[symbol] {
			before = append(before, symbol+"="+then[symbol])
			after = append(after, symbol+"="+now[symbol])
		}
	}
	if len(before) == 0 {
		return step.NewFact(step.Good, "Options", text.Count(len(then), "RDMA option"), "the same")
	}
	return step.NewFact(step.Caution, "Options", strings.Join(before, " "), strings.Join(after, " "))
}

func compareNames(title, noun string, then, now []string, missingMatters bool) step.Fact {
	spell := func(names []string) string {
		if len(names) > 1 {
			return text.Count(len(names), noun)
		}
		return cmp.Or(step.First(names), "none")
	}
	missing := lost(then, now)
	switch {
	case then == nil:
		return step.NewFact(step.Neutral, title, "unknown", spell(now))
	case len(missing) > 0 && missingMatters:
		return step.NewFact(step.Bad, title, spell(then), "missing: "+strings.Join(missing, ", "))
	}
	return step.NewFact(step.Good, title, spell(then), spell(now))
}

func compareBandwidth(then, now float64) step.Fact {
	spell := func(gbps float64) string {
		if gbps == 0 {
			return "not measured"
		}
		return text.Measured(gbps, "Gb/s")
	}
	mark := step.Waiting
	if now > 0 {
		mark = step.Good
	}
	return step.NewFact(mark, "Bandwidth", spell(then), spell(now))
}
