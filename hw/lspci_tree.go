package hw

import (
	"strings"

	"rdma-setup/internal/lazy"
)

var (
	// A leaf of "lspci -tv" is a branch, a device and function, and after two spaces a name.
	treeLeaf = lazy.Regexp(`(?i)^([\s|+\\\[\]0-9a-f:.-]*[+\\-]-)([0-9a-f]{2}\.[0-7])\s+(\S.*)$`)
	// A bus is in brackets, after its domain at a root and before the last bus below it at a bridge.
	treeBus = lazy.Regexp(`(?i)\[([0-9a-f]{4,}:)?([0-9a-f]{2})(?:-[0-9a-f]{2})?\]-+(\+?)`)
)

// unknownBus stands for a bus whose line grep has left out of a tree.
const unknownBus = "??"

// tree follows the branches of "lspci -t" from line to line.
type tree struct {
	domain string
	forks  map[int]string // the bus whose functions branch off at a column
	// lastBus and lastDevice are of the latest leaf, for a paste that has lost its indentation.
	lastBus, lastDevice string
}

// read takes the next line, and gives the function at its end if it has one.
func (t *tree) read(line string) (function listed, ok bool) {
	if t.forks == nil {
		t.forks = map[int]string{}
	}
	leaf := treeLeaf().FindStringSubmatch(line)
	if leaf == nil {
		t.follow(line) // it may lead to a bridge with nothing behind it
		return listed{}, false
	}
	branches, device := leaf[1], strings.ToLower(leaf[2])
	if !strings.ContainsAny(branches, `+\[`) {
		return listed{}, false
	}
	bus, column := t.follow(branches), len(branches)-2
	switch {
	case bus != "":
	case t.forks[column] != "":
		bus = t.forks[column]
	case device[:2] == t.lastDevice && !strings.HasSuffix(device, ".0"):
		bus = t.lastBus
	default:
		bus = unknownBus
	}
	if branches[column] == '\\' {
		delete(t.forks, column)
	}
	t.lastBus, t.lastDevice = bus, device[:2]
	return parseName(listed{address: bus + ":" + device}, leaf[3]), true
}

// follow notes the forks on a line, and returns its last bus or "".
func (t *tree) follow(branches string) (bus string) {
	for _, at := range treeBus().FindAllStringSubmatchIndex(branches, -1) {
		if at[2] >= 0 {
			t.domain = branches[at[2]:at[3]]
		}
		bus = strings.ToLower(t.domain + branches[at[4]:at[5]])
		if at[7] > at[6] {
			t.forks[at[6]] = bus
		}
	}
	return bus
}
