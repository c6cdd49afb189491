package change

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"rdma-setup/internal/host"
)

// File is the part of an action that writes, downloads or restores a file.
type File struct {
	Path    string `json:"path,omitempty"`
	Content string `json:"content,omitempty"`
	URL     string `json:"url,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	// Mode is that of a new file, where it is not the usual one.
	Mode fs.FileMode `json:"mode,omitempty"`
	// DiffFrom is what a new file's preview compares it with, where it is a copy with a few changes.
	DiffFrom string      `json:"-"`
	Before   *FileBefore `json:"before,omitempty"`
	// restoredBefore holds, in a preview, the files as the earlier inverses will leave them.
	restoredBefore map[string]fileState
}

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
	return []Action{{Kind: WriteFile, Summary: summary, File: File{Path: name, Content: content}}}
}

// ThenReload follows some changes with the command that has a program read its files. Undo runs that command too,
// once it has put the files back.
func ThenReload(changes []Action, reload Action) []Action {
	if len(changes) == 0 {
		return nil
	}
	changes = slices.Clone(changes)
	first := &changes[max(slices.IndexFunc(changes, func(a Action) bool { return a.Kind == WriteFile }), 0)]
	first.Undo = append(slices.Clip(first.Undo), reload)
	return append(changes, reload)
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
	restore := Action{Kind: RestoreFile, Summary: "Delete " + action.Path,
		File: File{Path: action.Path, Content: action.Content, Before: &FileBefore{Existed: err == nil, Content: current}}}
	if err == nil {
		restore.Summary = "Put back " + action.Path
	}
	for dir := path.Dir(action.Path); dir != "/" && !view.Exists(dir); dir = path.Dir(dir) {
		restore.Before.NewDirs = append(restore.Before.NewDirs, dir)
	}
	return append([]Action{restore}, action.Undo...), nil
}

func (fileWriter) run(_ context.Context, job *job) error {
	return job.machine.WriteFile(job.Path, []byte(job.Content), cmp.Or(job.Mode, 0o644))
}

// final is embedded by the handlers that only undo runs, and that are not themselves undone.
type final struct{}

func (final) inverse(context.Context, *host.View, Action) ([]Action, error) { return nil, nil }
