package userspace

import (
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

// PlanPortage plans the USE flags and testing keywords that Gentoo needs before it can install the roles.
func PlanPortage(view *host.View, roles []Role, installed pkgmgr.Packages, available map[string]string) []change.Action {
	var use, keywords, rebuilt []string
	for _, role := range roles {
		if role.Use != "" {
			use = append(use, role.Use)
		}
		if name, _, _ := strings.Cut(role.Use, " "); installed.Has(name) {
			rebuilt = append(rebuilt, name)
		}
		for _, name := range role.Packages["gentoo"] {
			if available[name] == pkgmgr.Masked {
				keywords = append(keywords, name) // alone on its line, it accepts this machine's testing keyword
			}
		}
	}
	actions := addToPortage(view, "Switch on the USE flags for RDMA", "package.use", use)
	if len(actions) > 0 && len(rebuilt) > 0 {
		rebuild := change.Run("Build "+text.List(rebuilt, "and")+" again with them",
			append([]string{"emerge", "--ask=n", "--oneshot", "--changed-use"}, rebuilt...)...)
		rebuild.Command.Uninterruptible = true
		rebuild.Irreversible = "Undo takes the USE flags away, but does not build the packages a third time."
		actions = append(actions, rebuild)
	}
	actions = append(actions,
		addToPortage(view, "Accept the packages that Gentoo has only as testing", "package.accept_keywords", keywords)...)
	if len(actions) > 0 {
		actions[len(actions)-1].Replan = true
	}
	return actions
}

// addToPortage uses a file of our own where the setting is a folder, and adds to the admin's where it is one file.
func addToPortage(view *host.View, summary, setting string, lines []string) []change.Action {
	file := "/etc/portage/" + setting
	if info, err := view.Stat(file); err != nil || info.IsDir() {
		file += "/rdma-setup"
	}
	content := view.Text(file)
	before := content
	for _, line := range lines {
		if !slices.Contains(strings.Split(content, "\n"), line) {
			content = strings.TrimSpace(content + "\n" + line)
		}
	}
	if content == before {
		return nil
	}
	return change.EnsureFile(view, summary, file, content+"\n")
}
