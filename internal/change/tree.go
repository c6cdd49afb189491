package change

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// Unpack makes an action of an archive that is unpacked at the root, and may write only under prefix.
func Unpack(summary, archive, prefix string) Action {
	action := Run(summary, "tar", "--extract", "--file="+archive, "--directory=/", "--no-same-owner", "--no-overwrite-dir")
	action.Kind, action.Path, action.Prefix = InstallTree, archive, prefix
	return action
}

type treeInstaller struct{ commandRunner }

// inverse is the manifest: every file that the archive adds.
func (treeInstaller) inverse(_ context.Context, view *host.View, action Action) ([]Action, error) {
	members, err := view.ListArchive(action.Path)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, member := range members {
		name := path.Join("/", member)
		if !strings.HasPrefix(name+"/", action.Prefix+"/") {
			return nil, fmt.Errorf("%s would write %s, which is outside %s", action.Path, name, action.Prefix)
		}
		if info, err := view.Stat(name); err == nil && !info.IsDir() {
			return nil, fmt.Errorf("%s would overwrite %s", action.Path, name)
		}
		paths = append(paths, name)
	}
	return []Action{removalOf(view, "Delete the files that came from "+path.Base(action.Path), paths)}, nil
}

// removalOf is the way back from creating the paths: those that do not exist yet, and their missing folders.
func removalOf(view *host.View, summary string, paths []string) Action {
	fresh := map[string]bool{}
	removal := Action{Kind: RemoveFiles, Summary: summary}
	for _, name := range paths {
		for ; name != "/" && !fresh[name] && !view.Exists(name); name = path.Dir(name) {
			fresh[name], removal.Paths = true, append(removal.Paths, name)
		}
	}
	slices.Sort(removal.Paths)
	slices.Reverse(removal.Paths)
	return removal
}

type fileRemover struct{ final }

func (fileRemover) preview(context.Context, *host.View, Action, *Preview) {}

func (fileRemover) run(_ context.Context, job *job) error { return job.removePaths(job.Paths) }

// removePaths deletes files and folders in order. It leaves a folder in which something else has been put.
func (j *job) removePaths(paths []string) error {
	for _, name := range paths {
		if j.machine.LinkName(name) == "" && len(j.machine.List(name)) > 0 {
			continue
		}
		if err := j.machine.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

// Unpacked is the part of an action that unpacks files under a prefix, or deletes them.
type Unpacked struct {
	Paths  []string `json:"paths,omitempty"`
	Prefix string   `json:"prefix,omitempty"`
}
