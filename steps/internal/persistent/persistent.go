// Package persistent plans settings that the kernel or a card forgets at a reboot. Each step's go into one short script,
// which the admin can read, and which is run now and at every boot.
package persistent

import (
	"cmp"
	"slices"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/unit"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// Dir holds the scripts.
const Dir = "/etc/rdma-setup/"

const unitDir = "/etc/systemd/system/"

// RiskBounceLink is the name of the risk of taking a link down for a moment.
const RiskBounceLink = "bounce-link"

// BounceLink declares that risk, for the steps that share it.
var BounceLink = step.Risk{Name: RiskBounceLink,
	Warning: "A rail's link would go down for some seconds, which can end the jobs that use it."}

// Setting is one thing that a script sets.
type Setting struct {
	// Script is shell that can safely run again. In the part of an interface, $interface names that.
	Script string
	// Holds means that the machine has the setting now.
	Holds bool
	// Restore, Risks and Details count only while it does not hold.
	Restore []step.Action
	Risks   []step.Risk
	Details []string
}

// Part is the settings of one interface or, with no name, of the whole machine.
type Part struct {
	Interface string
	Settings  []Setting
}

// Service is one step's script, with what runs it at boot.
type Service struct {
	// Name is the step's, and Purpose says what the script does, such as "set up lossless RoCE".
	Name, Purpose string
	// Functions is shell that its settings can call.
	Functions string
}

// Script is the script's path.
func (s Service) Script() string { return Dir + s.Name + ".sh" }

// Write gives a command that writes a value to one of the kernel's files.
func Write(summary, file, value string) step.Action {
	return step.Run(summary, "sh", "-c", `echo "$1" >"$2"`, "sh", value, file)
}

// Plan writes the script, runs it for each part that does not hold, and has it run at every boot.
// The parts are either one for the whole machine, or all for interfaces.
func (s Service) Plan(view *step.View, parts ...Part) (actions []step.Action, warnings []string, err error) {
	if len(parts) == 0 || len(parts[0].Settings) == 0 && !view.Exists(s.Script()) {
		return nil, nil, nil
	}
	for _, part := range parts {
		if err := fabric.CheckInterfaceName(cmp.Or(part.Interface, "none")); err != nil {
			return nil, nil, err
		}
	}
	actions = step.EnsureFile(view, "Write down how to "+s.Purpose, s.Script(), s.content(parts))
	for _, part := range parts {
		actions = append(actions, s.planNow(part)...)
	}
	switch {
	case view.HasOpenRC():
		return append(actions, s.planOpenRC(view, parts)...), nil, nil
	case view.HasSystemd() || !view.RunsPrograms():
		return append(actions, s.planSystemd(view, parts)...), nil, nil
	}
	return actions, []string{"Without systemd or OpenRC this lasts until the next reboot. Have a boot script run " + s.Script() +
		"."}, nil
}

func (p Part) body() string {
	var paragraphs []string
	for _, setting := range p.Settings {
		paragraphs = append(paragraphs, strings.TrimSpace(setting.Script))
	}
	return strings.Join(paragraphs, "\n")
}

// content gives interfaces with the same settings one branch together.
func (s Service) content(parts []Part) string {
	script := "#!/bin/sh\n# Written by rdma-setup, to " + s.Purpose + ". It runs at every boot.\nset -eu\n" + s.Functions
	if parts[0].Interface == "" {
		return script + parts[0].body() + "\n"
	}
	var bodies []string
	names := map[string][]string{}
	for _, part := range parts {
		body := part.body()
		if names[body] == nil {
			bodies = append(bodies, body)
		}
		names[body] = append(names[body], part.Interface)
	}
	script += "interface=$1\ncase $interface in\n"
	for _, body := range bodies {
		script += strings.Join(names[body], " | ") + ")\n  " + strings.ReplaceAll(body, "\n", "\n  ") + "\n  ;;\n"
	}
	return script + "esac\n"
}

// planNow runs the script by hand, so that its errors reach the screen and a mistake is not repeated at every boot.
func (s Service) planNow(part Part) []step.Action {
	run := step.Run(text.Capitalise(s.Purpose)+" now", "sh", s.Script())
	if part.Interface != "" {
		run = step.Run(text.Capitalise(s.Purpose)+" on "+part.Interface+" now", "sh", s.Script(), part.Interface)
	}
	isNeeded := false
	for _, setting := range part.Settings {
		if !setting.Holds {
			isNeeded, run.Undo = true, slices.Concat(setting.Restore, run.Undo)
			run.Risks, run.Details = append(run.Risks, setting.Risks...), append(run.Details, setting.Details...)
		}
	}
	run.Risks = slices.Compact(run.Risks)
	if !isNeeded {
		return nil
	}
	return []step.Action{run}
}

func (s Service) planSystemd(view *step.View, parts []Part) []step.Action {
	name, template := "rdma-setup-"+s.Name, "persistent.service"
	if parts[0].Interface != "" {
		name, template = name+"@", "persistent-interface.service"
	}
	content := assets.Render(template, map[string]string{"Purpose": text.Capitalise(s.Purpose), "Script": s.Script()})
	actions := step.EnsureFile(view, "Describe that to systemd", unitDir+name+".service", content)
	for _, part := range parts {
		instance, where := systemd.UnitNameEscape(part.Interface), ""
		atBoot := change.AtBoot{Name: name + instance + ".service"}
		if instance != "" {
			atBoot.WantedBy, where = "sys-subsystem-net-devices-"+instance+".device", " for "+part.Interface
		}
		actions = append(actions, atBoot.Ensure(view, "Run it at every boot"+where, "Stop running "+s.Script()+" at boot"+where)...)
	}
	return actions
}

func (s Service) planOpenRC(view *step.View, parts []Part) []step.Action {
	content := "#!/bin/sh\n# Written by rdma-setup.\n"
	for _, part := range parts {
		content += strings.TrimSpace("sh "+s.Script()+" "+part.Interface) + "\n"
	}
	actions := step.EnsureFile(view, "Run it at every boot", "/etc/local.d/rdma-setup-"+s.Name+".start", content)
	for i := range actions {
		actions[i].Mode = 0o755
	}
	return actions
}

// NotOnHardware ends the screens of the steps whose commands have never reached a real card.
func NotOnHardware(what string) string {
	return what + " never run on real hardware. The commands come from the drivers' sources and their makers' manuals."
}
