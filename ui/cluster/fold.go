package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
)

var lastNumber = lazy.Regexp(`^(.*?)(\d{1,9})(\D*)$`)

// numbered is a name around its last number.
type numbered struct {
	name, prefix, digits, suffix string
	number                       int
}

func split(names []string) []numbered {
	parts := make([]numbered, len(names))
	for i, name := range names {
		parts[i] = numbered{name: name, prefix: name}
		if match := lastNumber().FindStringSubmatch(name); match != nil {
			number, _ := strconv.Atoi(match[2])
			parts[i] = numbered{name, match[1], match[2], match[3], number}
		}
	}
	slices.SortFunc(parts, func(a, b numbered) int {
		return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.suffix, b.suffix), len(a.digits)-len(b.digits), a.number-b.number)
	})
	return slices.Compact(parts)
}

func sorted(names []string) []string {
	var ordered []string
	for _, part := range split(names) {
		ordered = append(ordered, part.name)
	}
	return ordered
}

// fold spells names as a node set, such as node[01-03,07].
func fold(names []string) string {
	var sets []string
	for rest := split(names); len(rest) > 0; {
		head := rest[0]
		count := slices.IndexFunc(rest, func(n numbered) bool {
			return n.prefix != head.prefix || n.suffix != head.suffix || n.digits == "" || head.digits == ""
		})
		if count < 0 {
			count = len(rest)
		}
		if count <= 1 {
			sets, rest = append(sets, head.name), rest[1:]
			continue
		}
		sets, rest = append(sets, head.prefix+"["+foldNumbers(rest[:count])+"]"+head.suffix), rest[count:]
	}
	return strings.Join(sets, ",")
}

func foldNumbers(parts []numbered) string {
	var spans []string
	for from := 0; from < len(parts); {
		to := from
		for to+1 < len(parts) && parts[to+1].digits == fmt.Sprintf("%0*d", len(parts[from].digits), parts[to].number+1) {
			to++
		}
		spans = append(spans, parts[from].digits)
		if to > from {
			spans[len(spans)-1] += "-" + parts[to].digits
		}
		from = to + 1
	}
	return strings.Join(spans, ",")
}
