package host

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"rdma-setup/assets"
	"rdma-setup/internal/lazy"
)

// allowance is a [[keep]] of assets/snapshot.toml, which explains it.
type allowance struct {
	Files     pattern `toml:"files"`
	Marked    bool    `toml:"marked"`
	Whole     bool    `toml:"whole"`
	Variables pattern `toml:"variables"`
	Pieces    pattern `toml:"pieces"`
	Join      string  `toml:"join"`
}

var allowances = assets.Table[struct {
	Patterns []string          `toml:"patterns"`
	Words    map[string]string `toml:"words"`
	Keep     []allowance       `toml:"keep"`
}]("snapshot.toml")

// pattern is a regular expression of that file.
type pattern string

var compiledPatterns sync.Map

func (p pattern) regexp() *regexp.Regexp {
	if known, ok := compiledPatterns.Load(p); ok {
		return known.(*regexp.Regexp)
	}
	expanded := string(p)
	for name, words := range allowances().Words {
		expanded = strings.ReplaceAll(expanded, "<"+name+">", "(?:"+words+")")
	}
	compiled := regexp.MustCompile(strings.Join(strings.Fields(expanded), ""))
	compiled.Longest() // or "^" would win over a piece that begins the line
	compiledPatterns.Store(p, compiled)
	return compiled
}

// AlsoRecorded lists the files that a snapshot holds although no check may have read them.
func AlsoRecorded() []string { return allowances().Patterns }

// ownHeading matches the start of a file that rdma-setup has written.
var ownHeading = lazy.Regexp(`^(#!.*\n)?# Written by rdma-setup`)

// allowedPart gives what a snapshot may hold of a file, and whether that is all of it. Of a file that no rule names, it holds nothing.
func allowedPart(name string, data []byte) (kept []byte, whole bool) {
	i := slices.IndexFunc(allowances().Keep, func(a allowance) bool {
		return a.Files.regexp().MatchString(name) && (!a.Marked || ownHeading().Match(data))
	})
	if i < 0 {
		return nil, len(data) == 0
	}
	switch rule := allowances().Keep[i]; {
	case rule.Whole:
		return data, true
	case rule.Variables != "" && path.Base(name) == "environ":
		return rule.variables(Environment(data), func(value string) string { return value + "\x00" }), false
	case rule.Variables != "":
		return rule.script(data), false
	default:
		kept = rule.pieces(data)
		return kept, bytes.Equal(bytes.TrimSpace(kept), bytes.TrimSpace(data))
	}
}

var assignedName = lazy.Regexp(`(?m)^[^#\n]*?\b(\w+)=`)

// script keeps a variable whose value only a shell could work out as one that is set, and to something unknown.
func (a allowance) script(data []byte) []byte {
	values := map[string]string{}
	for _, match := range assignedName().FindAllSubmatch(data, -1) {
		values[string(match[1])] = "$(unknown)"
	}
	for name, value := range ScriptVariables(data) {
		values[name] = Quote([]string{value})
	}
	return a.variables(values, func(value string) string { return value + "\n" })
}

func (a allowance) variables(values map[string]string, spell func(value string) string) (file []byte) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if a.Variables.regexp().MatchString(name) {
			file = append(file, name+"="+spell(values[name])...)
		}
	}
	return file
}

// ownComment matches the lines by which rdma-setup marks its own part of a file.
var ownComment = lazy.Regexp(`^# ((From here( on)?, w|W)ritten by rdma-setup[\w ,.:']*|To here\.)$`)

func (a allowance) pieces(data []byte) (file []byte) {
	for line := range strings.Lines(strings.NewReplacer("\x00", " ", "\r", "").Replace(string(data))) {
		line = strings.TrimSuffix(line, "\n")
		if strings.TrimSpace(line) == "" || ownComment().MatchString(line) {
			file = append(file, line+"\n"...)
			continue
		}
		found := a.Pieces.regexp().FindAllStringIndex(line, -1)
		if len(found) == 0 || found[0][0] > 0 || found[0][1] == 0 && strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		var pieces []string
		for _, at := range found {
			if at[1] > 0 {
				pieces = append(pieces, line[at[0]:at[1]])
			}
		}
		if len(pieces) > 0 {
			file = append(file, strings.Join(pieces, a.Join)+"\n"...)
		}
	}
	return file
}
