package host

import (
	"bytes"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"mvdan.cc/sh/v3/syntax"

	"rdma-setup/internal/text"
)

// OwnEnvironment is the file that holds the environment of whoever has started us.
const OwnEnvironment = "/proc/self/environ"

// Environment reads a process's environ file.
func Environment(data []byte) map[string]string {
	values := map[string]string{}
	for entry := range bytes.SplitSeq(data, []byte{0}) {
		if name, value, ok := strings.Cut(string(entry), "="); ok {
			values[name] = value
		}
	}
	return values
}

// ScriptVariables reads the variables that a shell script surely sets. Nothing is run, so one that is set under
// a condition, or from another variable or a program, is left out.
func ScriptVariables(data []byte) map[string]string {
	values := map[string]string{}
	script, err := syntax.NewParser().Parse(strings.NewReader(strings.Join(text.Lines(data), "\n")), "")
	if err != nil {
		return values
	}
	sure := map[*syntax.Assign]bool{}
	syntax.Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.File:
			for _, statement := range node.Stmts {
				for _, assign := range assignmentsOf(statement) {
					sure[assign] = true
				}
			}
		case *syntax.CallExpr:
			if len(node.Args) > 1 && node.Args[0].Lit() == "unset" {
				for _, name := range node.Args[1:] {
					delete(values, name.Lit())
				}
			}
		case *syntax.Assign:
			if node.Name == nil || node.Naked {
				break
			}
			delete(values, node.Name.Value)
			if value, ok := literal(node.Value); ok && sure[node] && !node.Append {
				values[node.Name.Value] = value
			}
		}
		return true
	})
	return values
}

func assignmentsOf(statement *syntax.Stmt) []*syntax.Assign {
	switch command := statement.Cmd.(type) {
	case *syntax.DeclClause:
		return command.Args
	case *syntax.CallExpr:
		if len(command.Args) == 0 {
			return command.Assigns
		}
	}
	return nil
}

// literal gives a word's value if that depends on nothing else.
func literal(word *syntax.Word) (value string, ok bool) {
	if word == nil {
		return "", true
	}
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			value += strings.ReplaceAll(part.Value, `\`, "")
		case *syntax.SglQuoted:
			value += part.Value
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				plain, isPlain := inner.(*syntax.Lit)
				if !isPlain {
					return "", false
				}
				value += withinQuotes.Replace(plain.Value)
			}
		default:
			return "", false
		}
	}
	return value, true
}

// withinQuotes drops the only backslashes that mean something between double quotes.
var withinQuotes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`")

// Variables reads a settings file that is in the shell's syntax.
func (v *View) Variables(name string) map[string]string { return ScriptVariables([]byte(v.Text(name))) }

// Setting reads one value of a unit or of another INI file. The last one in the section counts, and a damaged file has none.
func Setting(content, section, name string) (value string) {
	options, _ := unit.DeserializeOptions(strings.NewReader(content + "\n"))
	for _, option := range options {
		if strings.EqualFold(option.Section, section) && strings.EqualFold(option.Name, name) {
			value = option.Value
		}
	}
	return value
}
