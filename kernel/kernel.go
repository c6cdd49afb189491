package kernel

import (
	"path"
	"strconv"
	"strings"

	"rdma-setup/internal/host"
)

// Kernel is one installed kernel.
type Kernel struct {
	Release string
	Config  *Config // nil when it cannot be found

	files   map[string]string // by module name, relative to the modules folder
	builtIn map[string]bool
	loaded  map[string]bool
	busy    map[string]bool // loaded, and held by something such as a mount
}

// Running reads the kernel that is running.
func Running(view *host.View) *Kernel {
	k := read(view, view.KernelRelease())
	for line := range strings.Lines(view.Text("/proc/modules")) {
		// A line has the module's name, its size, and how often it is held.
		fields := append(strings.Fields(line), "", "", "")
		holders, _ := strconv.Atoi(fields[2])
		k.loaded[fields[0]], k.busy[fields[0]] = true, holders > 0
	}
	return k
}

// read reads an installed kernel's files.
func read(view *host.View, release string) *Kernel {
	k := &Kernel{Release: release, files: map[string]string{}, builtIn: map[string]bool{}, loaded: map[string]bool{},
		busy: map[string]bool{}}
	k.Config = findConfig(view, k.Release)
	dir := view.ModulesDir(k.Release)
	for line := range strings.Lines(view.Text(dir + "/modules.dep")) {
		file, _, _ := strings.Cut(line, ":")
		k.files[moduleName(file)] = file
	}
	for file := range strings.FieldsSeq(view.Text(dir + "/modules.builtin")) {
		k.builtIn[moduleName(file)] = true
	}
	return k
}

func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// State is how a kernel has a module or a feature.
type State int

// The states, best first.
const (
	BuiltIn State = iota
	Loaded
	Loadable
	Unknown
	FileMissing // configured as a module, but not on disk
	NotBuilt
)

func (s State) String() string {
	return [...]string{"built in", "loaded", "module, to be loaded", "unknown", "file missing", "not built"}[s]
}

// Lacking reports whether loading is not enough.
func (s State) Lacking() bool { return s >= FileMissing }

// Module says how the kernel has a module, going by its files alone.
func (k *Kernel) Module(name string) State {
	switch {
	case k.builtIn[name]:
		return BuiltIn
	case k.loaded[name]:
		return Loaded
	case k.files[name] != "":
		return Loadable
	case len(k.files) == 0:
		return Unknown
	}
	return NotBuilt
}
