// Package cluster takes many nodes through set-up, doctor and the benchmark.
//
// ClusterShell does all the connecting, copying and fanning out. On each node it starts a copy of this program,
// the agent, which walks the same steps as on a single machine and reports back in lines of JSON.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
)

// maxNodes bounds a node set. All pairs of that many are eight million.
const maxNodes = 4096

// errBadSet marks a node set that cannot be read.
var errBadSet = errors.New("--nodes")

var (
	nodeName   = regexp.MustCompile(`^\w[\w.-]*$`)
	setText    = regexp.MustCompile(`^[\w@][\w.,:/@*?!&^\[\]-]*$`)
	rangeText  = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9})(?:/([1-9]\d{0,8}))?)?$`)
	setPart    = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\]?)+`)
	lastNumber = regexp.MustCompile(`^(.*?)(\d{1,9})(\D*)$`)
	errTooMany = fmt.Errorf("it names more than the limit of %d nodes", maxNodes)
)

// Expand lists a node set's names in order, each once. Plain ranges need no ClusterShell; groups and operators do.
func Expand(ctx context.Context, programs host.Programs, set string) ([]string, error) {
	nodes, err := expand(ctx, programs, strings.Join(strings.Fields(strings.ReplaceAll(set, ", ", ",")), ","))
	if i := slices.IndexFunc(nodes, func(name string) bool { return !nodeName.MatchString(name) || len(name) > 253 }); err == nil && i >= 0 {
		err = fmt.Errorf("%q is not a node's name", nodes[i])
	}
	switch nodes = sorted(nodes); {
	case err != nil:
	case len(nodes) == 0:
		err = errors.New("it names no node")
	case len(nodes) > maxNodes:
		err = errTooMany
	default:
		return nodes, nil
	}
	return nil, fmt.Errorf("%w: %w", errBadSet, err)
}

func expand(ctx context.Context, programs host.Programs, set string) (nodes []string, err error) {
	if !setText.MatchString(set) {
		return nil, fmt.Errorf("%q is not a set of nodes, such as node[01-08] or @compute", set)
	}
	if strings.ContainsAny(set, "@*?!&^") {
		output, err := host.Output(ctx, programs, host.Command{Args: []string{"nodeset", "--expand", "--separator=\n", "--", set}, As: host.SudoCaller()})
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("groups and operators need ClusterShell's nodeset, which is not installed")
		}
		return strings.Fields(output), err
	}
	for _, part := range setPart.FindAllString(set, -1) {
		if nodes, err = expandPart(nodes, part); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func expandPart(nodes []string, part string) ([]string, error) {
	prefix, rest, hasRange := strings.Cut(part, "[")
	ranges, suffix, closed := strings.Cut(rest, "]")
	switch {
	case len(nodes) > maxNodes:
		return nil, errTooMany
	case !hasRange:
		return append(nodes, part), nil
	case !closed:
		return nil, fmt.Errorf("%q has a [ that is never closed", part)
	}
	for span := range strings.SplitSeq(ranges, ",") {
		match := rangeText.FindStringSubmatch(span)
		if match == nil {
			return nil, fmt.Errorf("%q is not a range, such as 01-08 or 1-9/2", span)
		}
		from, _ := strconv.Atoi(match[1])
		to, _ := strconv.Atoi(cmp.Or(match[2], match[1]))
		step, _ := strconv.Atoi(cmp.Or(match[3], "1"))
		if to < from {
			return nil, fmt.Errorf("the range %s runs backwards", span)
		}
		for n := from; n <= to; n += step {
			var err error
			if nodes, err = expandPart(nodes, fmt.Sprintf("%s%0*d%s", prefix, len(match[1]), n, suffix)); err != nil {
				return nil, err
			}
		}
	}
	return nodes, nil
}

// numbered is a name around its last number.
type numbered struct {
	name, prefix, digits, suffix string
	number                       int
}

func split(names []string) []numbered {
	parts := make([]numbered, len(names))
	for i, name := range names {
		parts[i] = numbered{name: name, prefix: name}
		if match := lastNumber.FindStringSubmatch(name); match != nil {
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
		if spans = append(spans, parts[from].digits); to > from {
			spans[len(spans)-1] += "-" + parts[to].digits
		}
		from = to + 1
	}
	return strings.Join(spans, ",")
}

// group is the nodes that have one thing in common.
type group[T any] struct {
	nodes []string
	first T // as the first of them has it
}

// grouping gathers nodes under keys, and remembers the order in which those came up.
type grouping[T any] struct {
	groups []*group[T]
	byKey  map[string]*group[T]
}

func (g *grouping[T]) add(key, node string, value T) {
	if g.byKey == nil {
		g.byKey = map[string]*group[T]{}
	}
	found := g.byKey[key]
	if found == nil {
		found = &group[T]{first: value}
		g.byKey[key], g.groups = found, append(g.groups, found)
	}
	if len(found.nodes) == 0 || found.nodes[len(found.nodes)-1] != node {
		found.nodes = append(found.nodes, node)
	}
}
