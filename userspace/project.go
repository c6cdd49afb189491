package userspace

import (
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/workshop"
)

const rdmaCore = "rdma-core"

// Project is something to build from source. assets/projects.toml explains the fields.
type Project struct {
	Name    string              `toml:"name"`
	Source  workshop.Source     `toml:"source"`
	CMake   bool                `toml:"cmake"`
	Tools   map[string][]string `toml:"tools"`
	Runtime map[string][]string `toml:"runtime"`
}

var projects = assets.EarlyTable[struct {
	Rows []Project `toml:"project"`
}]("projects.toml")

// ProjectNames lists the projects that have a source of their own.
func ProjectNames() []string {
	var names []string
	for _, project := range projects().Rows {
		if project.Source != "" {
			names = append(names, project.Name)
		}
	}
	return names
}

func projectNamed(name string) Project {
	if i := slices.IndexFunc(projects().Rows, func(p Project) bool { return p.Name == name }); i >= 0 {
		return projects().Rows[i]
	}
	return Project{Name: name}
}

var projectName = lazy.Regexp(`^[a-z0-9][a-z0-9+.-]*$`)

// ParseProject reads "NAME" or "NAME=SOURCE".
func ParseProject(spec string) (Project, error) {
	name, source, hasSource := strings.Cut(spec, "=")
	project := projectNamed(strings.ToLower(strings.TrimSpace(name)))
	switch {
	case !projectName().MatchString(project.Name):
		return project, fmt.Errorf("%q is not NAME or NAME=SOURCE", spec)
	case hasSource:
		project.Source = workshop.Source(strings.TrimSpace(source))
	case project.Source == "":
		return project, fmt.Errorf("only %s have a source of their own; write %s=SOURCE", strings.Join(ProjectNames(), ", "), project.Name)
	}
	return project, workshop.CheckSource(string(project.Source))
}
