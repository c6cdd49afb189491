package text

import (
	"strings"

	"rdma-setup/internal/lazy"
)

const clock = `\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?`

// decoration is what a mail, a logger, the journal or dmesg puts before a line.
var decoration = lazy.Regexp(`(?i)^(?: ?> ?|` +
	`(?:<\d>)?\[ *\d+\.\d+\](?:\[ *[TC]\d+\])? ?|` +
	`\[(?:\w{3} +\w{3} +\d+ |\d{4}[-/]\d\d[-/]\d\d[T ])?` + clock + `(?: \d{4})?\]:? ?|` +
	`(?:\w{3} +\d+ |\d{4}[-/]\d\d[-/]\d\d[T ])?` + clock + `(?: \S+ [\w.-]+(?:\[\d+\])?:)?(?: |$))`)

// Undecorated splits a paste into lines as [Lines] does, and takes quotation marks and time stamps off their starts.
func Undecorated(data []byte) []string {
	lines, _ := Session(data)
	return lines
}

// Session is [Undecorated], and also gives what was typed at the prompts.
func Session(data []byte) (lines, commands []string) {
	lines = linesWithPrompts(data)
	for i, line := range lines {
		lines[i] = undecorate(line)
		if strings.HasPrefix(lines[i], "~~~") {
			lines[i] = ""
		} else if typed, isPrompt := cutPrompt(lines[i]); isPrompt {
			lines[i], commands = "", append(commands, typed)
		}
	}
	return lines, commands
}

func undecorate(line string) string {
	for at := decoration().FindStringIndex(line); at != nil; at = decoration().FindStringIndex(line) {
		line = line[at[1]:]
	}
	return line
}
