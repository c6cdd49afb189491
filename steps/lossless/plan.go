package lossless

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/internal/text"
	"rdma-setup/steps/internal/packages"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

// helper sets what only configfs can. It finds the RDMA device by its interface, since devices' names change.
const helper = persistent.Dir + "rdma-config.sh"

// rail is a RoCE port with the physical interfaces under it. A bond has several.
type rail struct {
	hw.Link
	// cards leaves out those that have no DCB.
	cards []card
}

func readRails(ctx context.Context, s *hw.Survey) (rails []rail, err error) {
	for _, link := range roceRails(s) {
		r, names := rail{Link: link}, []string{link.Name}
		if link.Base().Kind == hw.Bond {
			names = link.Base().Below
		}
		for _, name := range names {
			c, err := readCard(ctx, s.View, name)
			if errors.Is(err, errNoDCB) || s.IsVirtual(link.Port) {
				continue
			} else if err != nil {
				return nil, err
			}
			r.cards = append(r.cards, c)
		}
		rails = append(rails, r)
	}
	return rails, nil
}

func plan(ctx context.Context, look *step.Look) (p step.Plan, err error) {
	survey, wanted := look.Survey(), chosenClass(look)
	if len(roceRails(survey)) == 0 {
		p.Lead = "No rail here speaks RoCE, and only that needs a lossless class."
		if look.Awaits("kernel", "network") {
			p.Pending = "The rails are known once their driver is loaded."
		}
		return p, nil
	}
	p.Lead = "RoCE slows sharply when a switch drops a packet. In a class of its own, switches pause it instead. They must match this:"
	p.Facts = switchSettings(wanted, driverOf(look.View, roceRails(survey)[0].Name))
	p.Notes = []string{persistent.NotOnHardware("The cards' part of this has")}
	if !look.Confirm(enableKey, "Set every rail up like that?",
		step.Option{Value: step.Yes, Label: "Yes", Hint: "the switches are, or will be, set to match", Recommended: true},
		step.Option{Value: step.No, Label: "No", Hint: "other values go under [lossless] in the answers"}) {
		return p, nil
	}
	if slices.ContainsFunc(roceRails(survey), func(link hw.Link) bool { return driverOf(look.View, link.Name).Agent != "" }) {
		// The agent's state is needed for undo, and only ethtool tells it.
		if p.Actions, err = packages.EnsurePrograms(ctx, look, "ethtool"); err != nil {
			return p, err
		}
		step.ReplanAfter(p.Actions)
	}
	rails, err := readRails(ctx, survey)
	if err != nil {
		return p, err
	}
	var parts []persistent.Part
	var lossy []rail
	for _, r := range rails {
		parts = append(parts, r.parts(survey, wanted)...)
		if len(r.cards) == 0 {
			lossy = append(lossy, r)
		}
	}
	if len(lossy) > 0 {
		p.Warnings = []string{"There are no priorities or pauses to set on " + names(lossy) + ", so RoCE there is marked but not lossless."}
	}
	scripted, warnings, err := service.Plan(look.View, parts...)
	for i := range scripted {
		scripted[i].BouncesLink = true // as a change of the pauses does
	}
	// The script is shown first, since it has the settings.
	at := 1 + slices.IndexFunc(scripted, func(a step.Action) bool { return a.Path == service.Script() })
	writeHelper := step.EnsureFile(look.View, "Write a helper that marks RoCE's packets", helper,
		assets.Text("templates/rdma-config.sh"))
	p.Actions = append(p.Actions, slices.Insert(scripted, at, writeHelper...)...)
	p.Warnings = append(p.Warnings, warnings...)
	return p, err
}

func (r rail) parts(s *hw.Survey, wanted class) (parts []persistent.Part) {
	risk := persistent.BounceLink
	if s.CarriesAdmin(r.Holder().Name) {
		risk.Warning += " " + r.Name + " may also carry your connection to this machine."
	}
	for _, c := range r.cards {
		settings := c.settings(wanted)
		for i := range settings {
			settings[i].Risks = []step.Risk{risk}
		}
		parts = append(parts, persistent.Part{Interface: c.name, Settings: append(settings, c.ecnSwitches(s.View, wanted)...)})
	}
	if len(parts) == 0 || parts[0].Interface != r.Name {
		parts = append(parts, persistent.Part{Interface: r.Name})
	}
	own := &parts[len(parts)-1]
	own.Settings = append(own.Settings, r.marking(s.View, wanted))
	return parts
}

func (c card) ecnSwitches(view *step.View, wanted class) (settings []persistent.Setting) {
	for _, pattern := range c.driver.ECNFiles {
		name := wanted.fill(pattern)
		file := "/sys/class/net/" + c.name + "/" + name
		if value := view.Text(file); value != "" {
			settings = append(settings, persistent.Setting{Script: `echo 1 >"/sys/class/net/$interface/` + name + `"`, Holds: value == "1",
				Restore: []step.Action{persistent.Write("Put back the ECN switch of "+c.name, file, value)}})
		}
	}
	return settings
}

// setsECN reports whether the rail's driver has a switch for ECN.
func (r rail) setsECN(view *step.View, wanted class) bool {
	return len(r.ecnValues(view)) > 0 || len(r.cards) > 0 && len(r.cards[0].ecnSwitches(view, wanted)) > 0
}

func (r rail) ecnValues(view *step.View) (values []string) {
	if len(r.cards) == 0 {
		return nil
	}
	configfs := r.cards[0].driver.ECNConfigfs
	for _, file := range configfs.Files {
		if view.Exists("/sys/kernel/config/" + configfs.Group) {
			values = append(values, configfs.Group+" "+file)
		}
	}
	return values
}

func (r rail) serviceFile() string { return fmt.Sprintf("ports/%d/default_roce_tos", r.Port.Number) }

// marking sets the type of service of the connections that name none.
// Even reading it takes a change to configfs, so a plan goes by the helper's note that it has run, and the proof reads the value.
func (r rail) marking(view *step.View, wanted class) persistent.Setting {
	var lines []string
	for _, value := range append([]string{fmt.Sprint("rdma_cm ", r.serviceFile(), " ", wanted.typeOfService())}, r.ecnValues(view)...) {
		lines = append(lines, "sh "+helper+` "$interface" `+wanted.fill(value))
	}
	isWritten := !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(view.Text(service.Script()), line+"\n") })
	return persistent.Setting{Script: strings.Join(lines, "\n"), Holds: isWritten && view.Exists("/run/rdma-setup-config."+r.Name),
		Restore: []step.Action{step.Run("Stop marking the RoCE packets of "+r.Name, "sh", helper, r.Name, "back")}}
}

// switchSettings is what every switch port on the way must have.
func switchSettings(wanted class, d driver) []step.Fact {
	facts := []step.Fact{
		step.NewFact(step.Neutral, "Trust", fmt.Sprintf("DSCP, with %d as priority %d", wanted.dscp, wanted.priority)),
		step.NewFact(step.Neutral, "Pause (PFC)", fmt.Sprintf("on priority %d alone", wanted.priority)),
		step.NewFact(step.Neutral, "Mark (ECN)", fmt.Sprintf("in the queue of priority %d, before it pauses", wanted.priority)),
	}
	notices := fmt.Sprintf("DSCP %d, in a queue that goes first", cnpDSCP)
	if d.CNPPriority > 0 {
		notices = fmt.Sprintf("DSCP %d as priority %d, in a queue that goes first", cnpDSCP, d.CNPPriority)
	}
	return append(facts, step.NewFact(step.Neutral, "Notices (CNP)", notices))
}

func names(rails []rail) string {
	var all []string
	for _, r := range rails {
		all = append(all, r.Name)
	}
	return text.Few(all)
}
