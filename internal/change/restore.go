package change

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// fileState is a file's content, or its absence.
type fileState struct {
	exists  bool
	content string
}

// readFile reads a file as it will be when the action's turn has come.
func (a Action) readFile(view *host.View, name string) (fileState, error) {
	if state, ok := a.restoredBefore[name]; ok {
		return state, nil
	}
	data, err := view.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fileState{}, nil
	}
	return fileState{exists: true, content: string(data)}, err
}

// fileRestorer takes a write back. Its action's Content is what was written.
type fileRestorer struct{ final }

// restored is what a file is to be once our write is taken back. The edits that others have made since stay.
func restored(restore Action, now fileState) (after fileState, edited bool) {
	before, written := fileState{restore.Before.Existed, string(restore.Before.Content)}, fileState{true, restore.Content}
	switch {
	case now == written || now == before:
		return before, false
	case !now.exists:
		return now, true
	case !before.exists && !strings.HasPrefix(written.content, blockStart):
		return now, true // the file is all ours, and the edit alone would make no sense
	}
	return fileState{true, withoutOurEdits(before.content, written.content, now.content)}, true
}

// withoutOurEdits reverses the edits that made written of before, in a text that others have edited since.
// A line that we replaced comes back only if its replacement is untouched.
func withoutOurEdits(before, written, now string) string {
	theirs := udiff.Lines(written, now)
	// whereNow finds a stretch of written in now.
	whereNow := func(start, end int) (shift int, untouched bool) {
		for _, edit := range theirs {
			switch {
			case edit.End <= start:
				shift += len(edit.New) - (edit.End - edit.Start)
			case edit.Start < end:
				return 0, false
			}
		}
		return shift, true
	}
	var edits []udiff.Edit
	for _, ours := range udiff.Lines(written, before) {
		if shift, untouched := whereNow(ours.Start, ours.End); untouched {
			edits = append(edits, udiff.Edit{Start: ours.Start + shift, End: ours.End + shift, New: ours.New})
			continue
		}
		start := ours.Start
		for line := range strings.Lines(written[ours.Start:ours.End]) {
			if shift, untouched := whereNow(start, start+len(line)); untouched {
				edits = append(edits, udiff.Edit{Start: start + shift, End: start + len(line) + shift})
			}
			start += len(line)
		}
	}
	for i, edit := range edits {
		// The file's last line may have lacked its newline, and is no longer the last.
		if edit.New != "" && !strings.HasSuffix(edit.New, "\n") && edit.End < len(now) {
			edits[i].New += "\n"
		}
	}
	result, err := udiff.Apply(now, edits)
	if err != nil {
		return now
	}
	return result
}

func (fileRestorer) preview(_ context.Context, view *host.View, action Action, into *Preview) {
	now, err := action.readFile(view, action.Path)
	if err != nil {
		into.Details = append(into.Details, text.Sentence(err.Error()))
		return
	}
	after, edited := restored(action, now)
	action.restoredBefore[action.Path] = after
	switch {
	case edited && after == now:
		into.Summary = "Leave " + action.Path + " alone: it has been edited since"
		into.Diff = diff("the edit", action.Content, now.content)
	case edited:
		into.Summary = "Take rdma-setup's lines out of " + action.Path + ", and keep the edits made since"
		fallthrough
	case after.exists:
		into.Diff = diff(action.Path, now.content, after.content)
	}
}

func (fileRestorer) run(_ context.Context, job *job) error {
	now, err := job.readFile(job.machine.View, job.Path)
	if err != nil {
		return err
	}
	after, edited := restored(job.Action, now)
	switch {
	case edited && after == now:
		job.Summary = "Leave " + job.Path + " alone"
		job.note(job.Path + " has been edited since it was written, so it stays as it is.")
		return nil
	case edited:
		job.note(job.Path + " keeps the edits made since, without rdma-setup's lines.")
		fallthrough
	case after.exists:
		return job.machine.WriteFile(job.Path, []byte(after.content), 0o644)
	}
	if err := job.machine.Remove(job.Path); err != nil {
		return err
	}
	return job.removePaths(job.Before.NewDirs)
}

// nextWrite finds the entry in place that has written a file again after an earlier one, or returns nil.
func (j *journal) nextWrite(from *entry, name string) *entry {
	for _, later := range j.Entries[slices.Index(j.Entries, from)+1:] {
		if later.inPlace() && len(later.Inverse) > 0 && later.Inverse[0].Kind == RestoreFile && later.Inverse[0].Path == name {
			return later
		}
	}
	return nil
}

// passOnOriginal hands a file's original content to the next run that wrote it, so that undoing that run restores the original.
func (j *journal) passOnOriginal(from *entry, restore Action) {
	later := j.nextWrite(from, restore.Path)
	if restore.Kind != RestoreFile || later == nil {
		return
	}
	next := &later.Inverse[0]
	original, edited := restored(restore, fileState{next.Before.Existed, string(next.Before.Content)})
	if edited {
		next.Before = &FileBefore{Existed: original.exists, Content: []byte(original.content)}
		return
	}
	next.Before, next.Summary = restore.Before, restore.Summary
}
