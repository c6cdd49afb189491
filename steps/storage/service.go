package storage

import (
	"maps"
	"path"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/host"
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
	name, description string
	side              side
	variables         map[string]string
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
	s.variables["modules"] = strings.Join(kernel.Running(view).Modules(kernel.FeatureNamed(s.side.Feature)), " ")
	var variables, body, after []string
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		variables = append(variables, name+"="+host.Quote([]string{s.variables[name]}))
	}
	for _, part := range s.parts {
		body = append(body, assets.Text("templates/storage-"+part+".sh"))
	}
	// At shutdown this order is reversed, so a software device outlasts what uses it.
	for _, file := range slices.Concat(view.Glob(unitDir+"rdma-setup-rxe-*.service"), view.Glob(unitDir+"rdma-setup-siw-*.service")) {
		after = append(after, path.Base(file))
	}
	actions := step.EnsureFile(view, "Write down how to "+s.description, script, assets.Render("storage-script.sh",
		map[string]any{"Description": s.description, "Variables": variables, "Body": strings.Join(body, "\n")}))
	changed := len(actions) > 0
	content := assets.Render("storage-unit.service", map[string]any{
		"Description": text.Capitalise(s.description), "Script": script, "After": after, "Lines": s.unitLines, "Stops": s.stopsAtShutdown,
		"AlsoWantedBy": s.alsoWantedBy,
	})
	actions = append(actions, step.EnsureFile(view, "Describe that to systemd", unitDir+unit, content)...)
	// It is run by hand first, so that its errors reach the screen, and a mistake is not repeated at every boot.
	start := step.Run(s.start, "sh", script, "start")
	if !isEnabled(view, s.name) {
		start.Summary += ", and at every boot"
		return append(actions, start.AndThen("systemctl", "enable", "--now", unit).
			UndoneBy(step.Run(s.stop, "sh", script, "stop").AndThen("systemctl", "disable", "--now", unit)))
	}
	if link := unitDir + s.alsoWantedBy + ".wants/" + unit; s.alsoWantedBy != "" && view.LinkName(link) == "" {
		actions = append(actions, step.Run("Run it whenever "+s.alsoWantedBy+" starts", "systemctl", "add-wants", s.alsoWantedBy, unit).
			UndoneBy(step.Run("Stop running it with "+s.alsoWantedBy, "rm", "-f", link)))
	}
	if changed || !s.isUp {
		actions = append(actions, start) // vetUndo works out its inverse
	}
	return actions
}

func unitOf(name string) string { return "rdma-setup-" + name + ".service" }

func isEnabled(view *step.View, name string) bool {
	return view.LinkName(unitDir+"multi-user.target.wants/"+unitOf(name)) != ""
}

// scriptVariables reads the settings at the top of one of our scripts.
func scriptVariables(view *step.View, name string) map[string]string {
	return variablesIn(view.Text(scriptDir + name))
}

func variablesIn(script string) map[string]string {
	head, _, _ := strings.Cut(script, "\nfail()")
	return host.ScriptVariables([]byte(head))
}
