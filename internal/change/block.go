package change

import (
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// The lines between which a block lies. What follows the first is for the reader, and may change.
const (
	blockStart = "# From here, written by rdma-setup: "
	blockEnd   = "# To here.\n"
)

// Block is our part of a file that also has the admin's own lines. A file has at most one.
type Block struct {
	File, Purpose string
	// Replaces holds the beginnings of the lines elsewhere in the file whose place the block takes.
	Replaces []string
	// AtTop puts a new block first, for a file whose later lines may lie in a section.
	AtTop bool
}

// around gives what comes before and after the block. It is not whole if the line that ends it has been deleted.
func (b Block) around(view *host.View) (before, after string, isWhole bool) {
	content, _ := view.Read(b.File)
	before, rest, begins := strings.Cut(string(content), blockStart)
	if !begins && b.AtTop {
		return "", b.withoutReplaced(before), true
	}
	_, after, ends := strings.Cut(strings.TrimSuffix(rest, "\n")+"\n", "\n"+blockEnd)
	return b.withoutReplaced(before), b.withoutReplaced(after), ends || !begins
}

func (b Block) withoutReplaced(part string) (kept string) {
	for line := range strings.Lines(part) {
		if !slices.ContainsFunc(b.Replaces, func(start string) bool { return strings.HasPrefix(line, start) }) {
			kept += strings.TrimSuffix(line, "\n") + "\n"
		}
	}
	return kept
}

// Theirs is the file without our lines.
func (b Block) Theirs(view *host.View) string {
	before, after, _ := b.around(view)
	return before + after
}

// Ours is the block's lines, or "".
func (b Block) Ours(view *host.View) string {
	_, rest, _ := strings.Cut(view.Text(b.File), blockStart)
	_, rest, _ = strings.Cut(rest, "\n")
	lines, _, _ := strings.Cut(rest, strings.TrimSpace(blockEnd))
	return lines
}

// Plan gives the block these lines. With none, it takes out a block that is there.
func (b Block) Plan(view *host.View, summary string, lines ...string) ([]Action, error) {
	before, after, isWhole := b.around(view)
	switch {
	case !isWhole:
		return nil, fmt.Errorf("%s lacks the line %q, so rdma-setup cannot tell its own lines from yours; "+
			"put that line back after them, or delete them", b.File, strings.TrimSpace(blockEnd))
	case len(lines) > 0:
		return EnsureFile(view, summary, b.File, before+blockStart+b.Purpose+".\n"+strings.Join(lines, "\n")+"\n"+blockEnd+after), nil
	case strings.TrimSpace(before+after) != view.Text(b.File):
		return EnsureFile(view, "Take rdma-setup's lines out of "+b.File, b.File, before+after), nil
	}
	return nil, nil
}
