package hw

import (
	"strings"

	"rdma-setup/internal/lazy"
)

var (
	// A function's line can stand in the middle of another: after prose, or where a chat has run the lines together.
	functionWithin = lazy.Regexp(`(?i)[\s*]` + slot + ` +[a-z0-9][\w ()/-]{2,40}( \[[0-9a-f]{4}\])?: `)
	// lspci ends a line with a revision, the IDs or a product's name in brackets.
	closedEnd = lazy.Regexp(`(?i)(\((rev|prog-if) [^()]*\)|\])$`)
	finished  = lazy.Regexp(`(?i)(\((rev|prog-if) [^()]*\)|\[[0-9a-f]{4}:[0-9a-f]{4}\])$`)
	detail    = lazy.Regexp(`^\s*[A-Z][\w ]+:\s`)
)

// apart gives each function a line of its own, without the marks of inline code.
func apart(lines []string) []string {
	var split []string
	for _, line := range lines {
		for part := range strings.SplitSeq(line, "`") {
			start := 0
			for _, at := range functionWithin().FindAllStringIndex(part, -1) {
				split, start = append(split, part[start:at[0]]), at[0]+1
			}
			split = append(split, part[start:])
		}
	}
	return split
}

// unwrap reads a function whose line a mail program or a terminal may have broken, at a space or within a word.
// It also says how many of the following lines were part of it.
func unwrap(address, rest string, following []string) (best listed, used int) {
	const mostBreaks = 3
	best = parseFunction(address, rest)
	joins := []string{rest}
	for n, next := range following[:min(len(following), mostBreaks)] {
		isOwnLine := strings.TrimSpace(next) == "" || functionLine().MatchString(next) || next[0] == '\t' ||
			detail().MatchString(next) && classEnd().MatchString(joins[0])
		if isOwnLine || finished().MatchString(joins[0]) {
			break
		}
		var longer []string
		for _, join := range joins {
			longer = append(longer, join+" "+strings.TrimSpace(next), join+strings.TrimSpace(next))
		}
		joins = longer
		for _, join := range joins {
			// Prose may follow a line and name a card, so a join must end as lspci's lines do, or name an exact model.
			candidate := parseFunction(address, join)
			gain := candidate.certainty() - best.certainty()
			if closedEnd().MatchString(join) && (gain > 0 || gain == 0 && used <= n) || gain > 0 && candidate.certainty() > byFamily {
				best, used = candidate, n+1
			}
		}
	}
	return best, used
}

// How surely a function is known, least first.
const (
	notAtAll = iota
	byFamily
	byModel
	byNumber
)

func (l listed) certainty() int {
	adapter, ok := l.identify()
	switch {
	case l.vendorID != "" && l.deviceID != "":
		return byNumber
	case !ok:
		return notAtAll
	case adapter.Device == "":
		return byFamily
	}
	return byModel
}
