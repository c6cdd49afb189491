package messages

import (
	"strings"

	"rdma-setup/internal/lazy"
)

// ownLine is how a line of a log starts: with a program's or a module's name, a process's place, or a heading.
var ownLine = lazy.Regexp(`^\s*(\S+ [0-9a-f]{4}:[0-9a-f]{2}:|\[|[\w.-]+(:\d+:|: )|-{3}|[A-Z][a-z]+ [a-z])|NCCL (INFO|WARN)|` +
	`UCX +[A-Z]`)

// unwrap joins the lines that a mail program has broken. It also cuts them to a length that no message is near.
func unwrap(lines []string) []string {
	const shortestWrapped, longestWrapped, longest = 50, 100, 2000
	var joined []string
	previous := 0 // the length of the line before
	for _, line := range lines {
		line = line[:min(len(line), longest)]
		last := len(joined) - 1
		if previous >= shortestWrapped && previous <= longestWrapped && len(joined[last]) < longest && line != "" &&
			!ownLine().MatchString(line) {
			joined[last] += " " + strings.TrimSpace(line)
		} else {
			joined = append(joined, line)
		}
		previous = len(line)
	}
	return joined
}
