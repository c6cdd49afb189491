package messages

import (
	"strings"

	"rdma-setup/internal/lazy"
)

// ownLine is how a line of a log starts: with a program's or a module's name, a process's place, or a heading.
var ownLine = lazy.Regexp(`^\s*(\S+ [0-9a-f]{4}:[0-9a-f]{2}:|\[|[\w.-]+(:\d+:|: )|-{3}|[A-Z][a-z]+ [a-z])|NCCL (INFO|WARN)|` +
	`UCX +[A-Z]`)

// wholeLine is a line of a log, and the lines of the paste that it was joined from.
type wholeLine struct {
	text  string
	parts []string
}

// unwrap joins the lines that a mail program has broken. It also cuts them to a length that no message is near.
func unwrap(lines []string) (joined []wholeLine) {
	const shortestWrapped, longestWrapped, longest = 50, 100, 2000
	previous := 0 // the length of the line before
	for _, line := range lines {
		line = line[:min(len(line), longest)]
		last := len(joined) - 1
		if previous >= shortestWrapped && previous <= longestWrapped && len(joined[last].text) < longest && line != "" &&
			!ownLine().MatchString(line) {
			joined[last].text += " " + strings.TrimSpace(line)
			joined[last].parts = append(joined[last].parts, line)
		} else {
			joined = append(joined, wholeLine{line, []string{line}})
		}
		previous = len(line)
	}
	return joined
}
