// Package cluster takes many nodes through set-up, doctor and the benchmark.
//
// On each node it starts a copy of this program, the agent, over ssh. The agent walks the same steps as on a single machine,
// and talks with the leader in lines of JSON for as long as the command lasts.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
)

// maxNodes bounds a node set. All pairs of that many are eight million.
const maxNodes = 4096

var (
	nodeName  = lazy.Regexp(`^(\w[\w.-]*@)?\w[\w.-]*$`)
	setText   = lazy.Regexp(`^[\w@][\w.,:/@*?!&^\[\]-]*$`)
	rangeText = lazy.Regexp(`^(\d{1,9})(?:-(\d{1,9})(?:/([1-9]\d{0,8}))?)?$`)
	setPart   = lazy.Regexp(`(?:[^,\[]|\[[^\]]*\]?)+`)
	// An @ within a name has a user before it.
	groupOrOperator = lazy.Regexp(`(^|[, ])@|[*?!&^]`)
	errTooMany      = fmt.Errorf("it names more than the limit of %d nodes", maxNodes)
)

// NeedsNodeset reports whether a set has groups or operators, which only ClusterShell can expand.
func NeedsNodeset(set string) bool { return groupOrOperator().MatchString(set) }

// Expand lists a node set's names in order, each once.
func Expand(ctx context.Context, programs host.Programs, set string) ([]string, error) {
	nodes, err := expand(ctx, programs, strings.Join(strings.Fields(strings.ReplaceAll(set, ", ", ",")), ","))
	i := slices.IndexFunc(nodes, func(name string) bool { return !nodeName().MatchString(name) || len(name) > 253 })
	if err == nil && i >= 0 {
		err = fmt.Errorf("%q is not a node's name", nodes[i])
	}
	nodes = sorted(nodes)
	switch {
	case err != nil:
	case len(nodes) == 0:
		err = errors.New("it names no node")
	case len(nodes) > maxNodes:
		err = errTooMany
	default:
		return nodes, nil
	}
	return nil, err
}

func expand(ctx context.Context, programs host.Programs, set string) (nodes []string, err error) {
	if !setText().MatchString(set) {
		return nil, fmt.Errorf("%q is not a set of nodes, such as node[01-08] or @compute", set)
	}
	if NeedsNodeset(set) {
		output, err := host.Output(ctx, programs,
			host.Command{Args: []string{"nodeset", "--expand", "--separator=\n", "--", set}, As: host.SudoCaller()})
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("groups and operators need ClusterShell's nodeset, which is not installed")
		}
		return strings.Fields(output), err
	}
	for _, part := range setPart().FindAllString(set, -1) {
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
		match := rangeText().FindStringSubmatch(span)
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
