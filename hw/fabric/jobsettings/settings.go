// Package jobsettings judges what NCCL, UCX and Open MPI have been told about a machine's devices.
package jobsettings

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
)

// setting is one variable, and where it was set.
type setting struct {
	name, value string
	// file is empty for the caller's own environment.
	file string
}

func (s setting) String() string {
	return s.name + "=" + s.value + " in " + cmp.Or(s.file, "the environment")
}

// remove says how to be rid of the setting.
func (s setting) remove() string {
	if s.file == "" {
		return "unset " + s.name + " in the job's script or your shell's start-up file"
	}
	return "take " + s.name + " out of " + s.file
}

// settings holds what the files say, and what the caller's environment says in their place.
type settings struct{ fromFiles, own map[string]setting }

// readSettings reads the files in the order in which they override each other, weakest first.
func readSettings(view *host.View) settings {
	environ, _ := view.Read(host.OwnEnvironment)
	own := host.Environment(environ)
	all := settings{map[string]setting{}, map[string]setting{}}
	read := func(parse func([]byte) map[string]string, files ...string) {
		for _, file := range files {
			data, _ := view.Read(file)
			if !namesVariable().Match(data) {
				continue
			}
			for name, value := range parse(data) {
				all.fromFiles[name] = setting{name, value, file}
			}
		}
	}
	read(ncclFile, "/etc/nccl.conf", "/etc/rccl.conf")
	read(ucxFile, "/etc/ucx/ucx.conf")
	if home := own["HOME"]; home != "" {
		read(ncclFile, cmp.Or(own["NCCL_CONF_FILE"], home+"/.nccl.conf"), home+"/.rccl.conf")
		read(ucxFile, home+"/ucx.conf")
	}
	read(openMPIFile, view.Glob("/etc/openmpi*/openmpi-mca-params.conf")...)
	read(host.ScriptVariables, slices.Concat([]string{"/etc/environment", "/etc/profile"}, view.Glob("/etc/profile.d/*.sh"),
		[]string{"/etc/bash.bashrc", "/etc/bashrc"})...)
	for name, value := range own {
		if value != all.fromFiles[name].value {
			all.own[name] = setting{name: name, value: value}
		}
	}
	return all
}

var namesVariable = lazy.Regexp(`NCCL_|UCX_|OMPI_MCA_|btl_openib_if`)

// ncclFile reads as NCCL does: the first line for a name wins, and quotation marks are part of the value.
func ncclFile(data []byte) map[string]string {
	values := map[string]string{}
	for _, line := range slices.Backward(text.Lines(data)) {
		if name, value, ok := strings.Cut(line, "="); ok {
			values[name] = value
		}
	}
	return values
}

// ucxFile leaves out each section that has a condition, such as "CPU model", since that may not hold here.
func ucxFile(data []byte) map[string]string {
	values := map[string]string{}
	for section := range strings.SplitSeq(strings.Join(text.Lines(data), "\n"), "\n[") {
		own := host.Assignments([]byte(section))
		if !slices.ContainsFunc(slices.Collect(maps.Keys(own)), func(name string) bool { return strings.Contains(name, " ") && name[0] != ';' }) {
			maps.Copy(values, own)
		}
	}
	return values
}

// openMPIFile gives the variables that Open MPI's settings hand to every job, and its own choice of devices as a variable.
func openMPIFile(data []byte) map[string]string {
	own := host.Assignments(data)
	values := host.Assignments([]byte(strings.ReplaceAll(own["MCA_BASE_ENV_LIST"], ";", "\n")))
	values["OMPI_MCA_btl_openib_if_include"] = own["BTL_OPENIB_IF_INCLUDE"]
	return values
}

// named lists the values that jobs may get: that of the files, and the caller's own where it differs.
func (all settings) named(name string) []setting {
	return slices.DeleteFunc([]setting{all.fromFiles[name], all.own[name]}, func(s setting) bool { return s.value == "" })
}

// beside gives the value that another variable has for a job that gets a setting.
func (all settings) beside(s setting, name string) string {
	if own, ok := all.own[name]; ok && s.file == "" {
		return own.value
	}
	return all.fromFiles[name].value
}

// planRemoval turns the lines that set a variable into comments. It plans nothing where a line does more than that.
func planRemoval(view *host.View, file string, names []string) []change.Action {
	content, _ := view.Read(file)
	edited := assignment(names).ReplaceAllString(string(content), "# Switched off by rdma-setup: $0")
	return change.EnsureFile(view, "Switch "+text.List(names, "and")+" off in "+file, file, edited)
}

func assignment(names []string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(export +)?(` + strings.Join(names, "|") + `) *= *[^\s;&|\\]*[ \t]*(#.*)?\r?$`)
}
