package change

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
)

// FileBefore is a file as it was before we wrote it.
type FileBefore struct {
	Existed bool     `json:"existed"`
	Content []byte   `json:"content,omitempty"`
	NewDirs []string `json:"new_dirs,omitempty"` // innermost first
}

// EnsureFile plans a file's content. It plans nothing when the file is already so.
func EnsureFile(view *host.View, summary, name, content string) []Action {
	if current, err := view.Read(name); err == nil && string(current) == content {
		return nil
	}
	return []Action{{Kind: WriteFile, Summary: summary, Path: name, Content: content}}
}

// diff is a unified diff with one heading in place of the usual two.
func diff(heading, before, after string) string {
	lines := strings.SplitAfter(udiff.Unified("", "", before, after), "\n")
	lines = lines[min(2, len(lines)):]
	if len(lines) > 0 && (before == "" || after == "") {
		lines = lines[1:]
	}
	return strings.TrimSuffix(heading+"\n"+strings.Join(lines, ""), "\n")
}

type fileWriter struct{}

func (fileWriter) preview(_ context.Context, view *host.View, action Action, into *Preview) {
	current, err := view.Read(action.Path)
	heading := action.Path
	if errors.Is(err, fs.ErrNotExist) {
		heading, current = heading+" (new file)", []byte(action.DiffFrom)
	}
	into.Diff = diff(heading, string(current), action.Content)
}

func (fileWriter) inverse(_ context.Context, view *host.View, action Action) ([]Action, error) {
	current, err := view.Read(action.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	restore := Action{Kind: RestoreFile, Summary: "Delete " + action.Path, Path: action.Path, Content: action.Content,
		Before: &FileBefore{Existed: err == nil, Content: current}}
	if err == nil {
		restore.Summary = "Put back " + action.Path
	}
	for dir := path.Dir(action.Path); dir != "/" && !view.Exists(dir); dir = path.Dir(dir) {
		restore.Before.NewDirs = append(restore.Before.NewDirs, dir)
	}
	return []Action{restore}, nil
}

func (fileWriter) run(_ context.Context, job *job) error {
	return job.machine.WriteFile(job.Path, []byte(job.Content), cmp.Or(job.Mode, 0o644))
}

// fileRestorer takes a write back. Its action's Content is what was written.
type fileRestorer struct{ final }

// editedSince reports whether the file is neither what we wrote nor what we found.
func editedSince(view *host.View, action Action) (current []byte, edited bool, err error) {
	current, err = view.Read(action.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, action.Before.Existed, nil
	}
	if err != nil {
		return nil, false, err
	}
	asFound := action.Before.Existed && bytes.Equal(current, action.Before.Content)
	return current, string(current) != action.Content && !asFound, nil
}

func (fileRestorer) preview(_ context.Context, view *host.View, action Action, into *Preview) {
	current, edited, err := editedSince(view, action)
	switch {
	case err != nil:
		into.Details = append(into.Details, text.Sentence(err.Error()))
	case edited:
		into.Summary = "Leave " + action.Path + " alone: it has been edited since"
		into.Diff = diff("the edit", action.Content, string(current))
	case action.Before.Existed:
		into.Diff = diff(action.Path, string(current), string(action.Before.Content))
	}
}

func (fileRestorer) run(_ context.Context, job *job) error {
	_, edited, err := editedSince(job.machine.View, job.Action)
	if err != nil {
		return err
	}
	if edited {
		job.Summary = "Leave " + job.Path + " alone"
		job.note(job.Path + " has been edited since it was written, so it stays as it is.")
		return nil
	}
	if job.Before.Existed {
		return job.machine.WriteFile(job.Path, job.Before.Content, 0o644)
	}
	if err := job.machine.Remove(job.Path); err != nil {
		return err
	}
	return job.removePaths(job.Before.NewDirs)
}

// final is embedded by the handlers that only undo runs, and that are not themselves undone.
type final struct{}

func (final) inverse(context.Context, *host.View, Action) ([]Action, error) { return nil, nil }
