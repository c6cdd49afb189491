package fabric

import (
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
)

// setLines puts each setting in place of the file's lines that have the same name before the separator.
func setLines(view *host.View, summary, file, separator string, settings ...string) []change.Action {
	lines := strings.Split(view.Text(file), "\n")
	for _, setting := range settings {
		name, _, _ := strings.Cut(setting, separator)
		lines = append(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, name+separator) }), setting)
	}
	return change.EnsureFile(view, summary, file, strings.TrimSpace(strings.Join(lines, "\n"))+"\n")
}
