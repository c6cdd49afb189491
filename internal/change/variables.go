package change

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// ownLine ends an assignment that adds to the admin's, so that a later run knows which one to replace.
const ownLine = " # added by rdma-setup"

// netifrcList matches the variables that hold an interface's addresses, routes or rules. The admin's own must stay.
var netifrcList = lazy.Regexp(`^(config|routes|rules)_`)

// SetVariables sets some variables of a shell-style file, and keeps the rest.
func SetVariables(view *host.View, summary, file string, pairs ...[2]string) ([]Action, error) {
	content := strings.TrimLeft(view.Text(file)+"\n", "\n")
	for _, pair := range pairs {
		var err error
		if content, err = withVariable(content, pair[0], pair[1]); err != nil {
			return nil, fmt.Errorf("nothing was written, because %s is not valid shell; mend it first: line %w", file, err)
		}
	}
	return EnsureFile(view, summary, file, content), nil
}

// withVariable goes by the shell's grammar, since a value can run over several lines and share one with others.
func withVariable(script, name, value string) (string, error) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return "", err
	}
	var last, admins *syntax.Assign
	for _, statement := range parsed.Stmts {
		if call, ok := statement.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 0 {
			for _, assign := range call.Assigns {
				if assign.Name.Value != name {
					continue
				}
				last = assign
				if !strings.HasPrefix(script[assign.End().Offset():], ownLine) {
					admins = assign
				}
			}
		}
	}
	ending := "\n"
	if netifrcList().MatchString(name) {
		ending = ownLine + ending
		if admins != nil {
			value = "${" + name + "}" + listSeparator(name, script[admins.Pos().Offset():admins.End().Offset()]) + value
		}
		if last == admins {
			last = nil
		}
	}
	assignment := name + `="` + value + `"`
	if last == nil {
		return script + assignment + ending, nil
	}
	return script[:last.Pos().Offset()] + assignment + script[last.End().Offset():], nil
}

// listSeparator follows netifrc, which takes a list by lines, and addresses by words if they are all on one line.
func listSeparator(name, assignment string) string {
	if strings.HasPrefix(name, "config_") && !strings.Contains(assignment, "\n") {
		return " "
	}
	return "\n"
}
