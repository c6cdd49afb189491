package cluster

import "reflect"

// group is the nodes that have one thing in common.
type group[T any] struct {
	nodes []string
	first T // as the first of them has it
	// varies means that another of them has it otherwise.
	varies bool
}

// grouping gathers nodes under keys, and remembers the order in which those came up.
type grouping[T any] struct {
	groups []*group[T]
	byKey  map[string]*group[T]
}

func (g *grouping[T]) add(key, node string, value T) *group[T] {
	if g.byKey == nil {
		g.byKey = map[string]*group[T]{}
	}
	found := g.byKey[key]
	if found == nil {
		found = &group[T]{first: value}
		g.byKey[key], g.groups = found, append(g.groups, found)
	}
	found.varies = found.varies || !reflect.DeepEqual(value, found.first)
	if len(found.nodes) == 0 || found.nodes[len(found.nodes)-1] != node {
		found.nodes = append(found.nodes, node)
	}
	return found
}
