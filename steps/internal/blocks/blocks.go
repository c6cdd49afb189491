// Package blocks keeps some lines of ours in a file that also has the admin's own.
package blocks

import (
	"fmt"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/steps/step"
)

const end = "# To here.\n"

// Block is our part of a file. The purpose is in its first line, by which it is found again.
type Block struct{ File, Purpose string }

func (b Block) start() string { return change.BlockStart + b.Purpose + ".\n" }

// around gives what comes before and after the block. It is not whole if the line that ends it has been deleted.
func (b Block) around(view *step.View) (before, after string, isWhole bool) {
	content, _ := view.Read(b.File)
	before, rest, begins := strings.Cut(string(content), b.start())
	_, after, ends := strings.Cut("\n"+strings.TrimSuffix(rest, "\n")+"\n", "\n"+end)
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	return before, after, ends || !begins
}

// Theirs is the file without our lines.
func (b Block) Theirs(view *step.View) string {
	before, after, _ := b.around(view)
	return before + after
}

// Plan gives the block these lines. With none, it takes out a block that is there.
func (b Block) Plan(view *step.View, summary string, lines []string) ([]step.Action, error) {
	before, after, isWhole := b.around(view)
	switch {
	case !isWhole:
		return nil, fmt.Errorf("%s lacks the line %q, so rdma-setup cannot tell its own lines from yours; "+
			"put that line back after them, or delete them", b.File, strings.TrimSpace(end))
	case len(lines) > 0:
		return step.EnsureFile(view, summary, b.File, before+b.start()+strings.Join(lines, "\n")+"\n"+end+after), nil
	case strings.Contains(view.Text(b.File), strings.TrimSpace(b.start())):
		return step.EnsureFile(view, "Take rdma-setup's lines out of "+b.File, b.File, before+after), nil
	}
	return nil, nil
}
