package storage

import (
	"path"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/text"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

const (
	scriptDir = "/etc/rdma-setup/storage/"
	unitDir   = "/etc/systemd/system/"
)

// service is the script and the unit that bring one share or attachment up, now and at every boot.
type service struct {
	record
	name, description string
	side              side
	parts             []string // of the script: templates, by the middle of their names
	unitLines         []string
	alsoWantedBy      string // a unit that is to start this one whenever it starts itself
	// stopsAtShutdown is for attachments. A server that withdrew its shares would tell its clients that they are gone for good.
	stopsAtShutdown bool
	start, stop     string // summaries
	isUp            bool
}

func (s service) plan(view *step.View) []step.Action {
	script, unit := scriptDir+s.name, unitOf(s.name)
	s.Modules = kernel.Running(view).Modules(kernel.FeatureNamed(s.side.Feature))
	var parts, after []string
	for _, part := range s.parts {
		parts = append(parts, assets.Text("templates/storage-"+part+".sh"))
	}
	body := strings.Join(parts, "\n")
	// At shutdown this order is reversed, so a software device outlasts what uses it.
	for _, file := range slices.Concat(view.Glob(unitDir+"rdma-setup-rxe-*.service"), view.Glob(unitDir+"rdma-setup-siw-*.service")) {
		after = append(after, path.Base(file))
	}
	// The record comes first, so that undo, which learns from it whom to admit again, has put the script back by then.
	actions := step.EnsureFile(view, "Keep a record of the settings below", recordFile(s.name), string(s.encode()))
	for i := range actions {
		actions[i].DiffFrom = actions[i].Content
	}
	actions = append(actions, step.EnsureFile(view, "Write down how to "+s.description, script, assets.Render("storage-script.sh",
		map[string]any{"Description": s.description, "Variables": s.assignments(body), "Body": body}))...)
	changed := len(actions) > 0
	content := assets.Render("storage-unit.service", map[string]any{
		"Description": text.Capitalise(s.description), "Script": script, "After": after, "Lines": s.unitLines, "Stops": s.stopsAtShutdown,
		"AlsoWantedBy": s.alsoWantedBy,
	})
	actions = append(actions, step.EnsureFile(view, "Describe that to systemd", unitDir+unit, content)...)
	// It is run by hand first, so that its errors reach the screen, and a mistake is not repeated at every boot.
	start := step.Run(s.start, "sh", script, "start")
	if !isEnabled(view, s.name) {
		enable := change.AtBoot{Name: unit, Now: true}.Enable(view, s.start+", and at every boot", s.stop)
		return append(actions, enable.After(start.Command.Args...).UndoneBy(enable.Undo[0].After("sh", script, "stop")))
	}
	if s.alsoWantedBy != "" {
		actions = append(actions, change.AtBoot{Name: unit, WantedBy: s.alsoWantedBy}.
			EnsureWanted(view, "Run it whenever "+s.alsoWantedBy+" starts", "Stop running it with "+s.alsoWantedBy)...)
	}
	if changed || !s.isUp {
		actions = append(actions, start) // vetUndo works out its inverse
	}
	return actions
}

func unitOf(name string) string { return "rdma-setup-" + name + ".service" }

func isEnabled(view *step.View, name string) bool {
	return change.AtBoot{Name: unitOf(name)}.IsEnabled(view)
}
