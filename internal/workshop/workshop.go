// Package workshop plans builds from source: in a folder of their own, as an ordinary user, and so that
// an interrupted one continues where it stopped.
package workshop

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/text"
)

// SystemBase is where root builds.
const SystemBase = "/var/cache/rdma-setup"

// Workshop is the folder of one build. The builder owns only its "build" subfolder, so root never has to
// write where the builder could have put a link.
type Workshop struct {
	Dir string
	// ID is a short mark of the build's inputs.
	ID      string
	builder *host.Account
}

// DefaultBase is where builds go: a system folder for root, and the cache of any other user.
func DefaultBase() string {
	if cache, err := os.UserCacheDir(); err == nil && host.Builder() == nil {
		return cache + "/rdma-setup"
	}
	return SystemBase
}

// New names a workshop after its inputs: the same ones continue a build, and others start a new one.
func New(base, name string, inputs ...string) Workshop {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(inputs, "\x00"))))[:6]
	return Workshop{Dir: path.Join(base, name+"-"+id), ID: id, builder: host.Builder()}
}

// ForRoot returns the workshop for source that root will run, and that no other user may therefore touch.
func (w Workshop) ForRoot() Workshop {
	w.builder = nil
	return w
}

// Home is the builder's own folder, in which packages end up.
func (w Workshop) Home() string { return w.Dir + "/build" }

// Tree is the copy of the source.
func (w Workshop) Tree() string { return w.Home() + "/source" }

// Reached reports whether a stage was completed, in this run or an earlier one.
func (w Workshop) Reached(view *host.View, stage string) bool {
	return view.Exists(w.Dir + "/" + stage)
}

// Completes returns the action with a last command that records a stage.
func (w Workshop) Completes(stage string, action change.Action) change.Action {
	action.Resumable = true
	action.Then = append(action.Then, host.Command{Args: []string{"touch", w.Dir + "/" + stage}})
	return action
}

// CheckRoom says why a build of the given size cannot be done here, or returns nil.
func (w Workshop) CheckRoom(view *host.View, needed int64) error {
	if free, known := view.FreeSpace(w.Dir); known && free < needed && !w.Reached(view, "fetched") {
		return fmt.Errorf("this build needs about %s under %s, and only %s is free", text.Size(needed), path.Dir(w.Dir), text.Size(free))
	}
	for dir := w.Dir; dir != "/" && w.builder != nil && host.SudoCaller() == nil; dir = path.Dir(dir) {
		if info, err := view.Stat(dir); err == nil && info.Mode().Perm()&0o001 == 0 {
			return fmt.Errorf("builds run as the user %s, who may not enter %s; choose another folder", w.builder.Name, dir)
		}
	}
	return nil
}

// Fetch plans a private copy of the source, or of the given parts of it. The original is never built in.
func (w Workshop) Fetch(view *host.View, source Source, parts ...string) []change.Action {
	if w.Reached(view, "fetched") {
		return nil
	}
	var download []change.Action
	if source.isDownload() {
		file := w.Dir + "/" + path.Base(source.Place())
		download, source = []change.Action{change.Fetch(source.Place(), source.Checksum(), file)}, Source(file)
	}
	fetch := change.Run("Copy the source from "+source.Place(), "rm", "-rf", w.Home()).AndThen("install", "-d", w.Dir, w.Home(), w.Tree()).
		UndoneBy(change.Run("Delete the build folder "+w.Dir, "rm", "-rf", w.Dir))
	if source.IsTarball() {
		fetch.Check = source.vet
	}
	if !source.IsGit() {
		fetch.Then = append(fetch.Then, source.CopyTo(w.Tree(), parts...))
	}
	if w.builder != nil {
		fetch = fetch.AndThen("chown", "-R", fmt.Sprintf("%d:%d", w.builder.UID, w.builder.GID), w.Home())
	}
	if source.IsGit() {
		for _, args := range source.clone(w.Tree()) {
			fetch.Then = append(fetch.Then, host.Command{Args: args, Dir: w.Home(), As: w.builder, Env: []string{"GIT_TERMINAL_PROMPT=0"}})
		}
	}
	return append(download, w.Completes("fetched", fetch))
}

// Run plans a command in the source tree, as the builder.
func (w Workshop) Run(summary string, args ...string) change.Action {
	action := change.Run(summary, args...)
	action.Resumable = true
	action.Command.Dir, action.Command.As, action.Command.Env = w.Tree(), w.builder, []string{"HOME=" + w.Home()}
	if w.builder != nil {
		action.Details = []string{"Runs as " + w.builder.Name + ", in " + w.Tree() + "."}
	}
	return action
}

// Jobs is the flag that has make or ninja use every core.
func Jobs() string { return fmt.Sprint("-j", runtime.NumCPU()) }

// WatchCompiler measures a build by its objects against its C files. Some files are never compiled, so it runs low.
func WatchCompiler(tree string) func(*host.View) float64 {
	return func(view *host.View) float64 {
		counts := map[string]int{}
		view.Walk(tree, func(name string) {
			// libtool compiles some files twice.
			if !strings.Contains(name, "/.libs/") {
				counts[path.Ext(name)]++
			}
		})
		return min(float64(counts[".o"]+counts[".lo"])/float64(counts[".c"]+1), 0.99)
	}
}
