package jobs

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/steps/step"
)

// This file says where each setting goes.

const (
	// environmentFile reaches the ranks that mpirun starts over ssh, which a profile script does not.
	environmentFile = "/etc/environment"
	ucxFile         = "/etc/ucx/ucx.conf"
	libfabricFile   = "/etc/libfabric.conf"
)

// blockIn goes first in UCX's file, whose sections hold only for some processors.
func blockIn(file string) change.Block {
	return change.Block{File: file, Purpose: "keep MPI on the RDMA fabric", AtTop: file == ucxFile}
}

// reads reports whether a library is recent enough to have a file of settings, by whether it has that file's name in it.
// See load_conf in libfabric's src/var.c, and ucs_config_parse_config_files in UCX's src/ucs/config/parser.c.
func reads(view *step.View, library, file string) (reads, isInstalled bool) {
	found := view.Libraries("/usr", library)
	data, _ := view.Read(step.First(found)) // one that cannot be read tells nothing
	return bytes.Contains(data, []byte(path.Base(file))), len(data) > 0
}

// fileFor prefers a library's own file. srun passes the environment on to nodes whose ports may have other names
// (srun(1), --export), so under Slurm a port's name that has no such file goes nowhere.
func fileFor(view *step.View, name string) string {
	if strings.HasPrefix(name, "UCX_") {
		if hasFile, isInstalled := reads(view, "libucs.so.0", ucxFile); hasFile || !isInstalled {
			return ucxFile
		}
	} else if hasFile, _ := reads(view, "libfabric.so.1", libfabricFile); hasFile && strings.HasPrefix(name, "FI_") {
		return libfabricFile
	}
	if slices.Contains([]string{"UCX_NET_DEVICES", "FI_VERBS_IFACE", "MV2_IBA_HCA"}, name) && slurmRuns(view) {
		return ""
	}
	return environmentFile
}

func unnamedPorts(view *step.View, m mpi, f fabricFacts) (warnings []string) {
	for _, s := range f.environment(m) {
		if fileFor(view, s.name) == "" {
			warnings = append(warnings, s.name+" is not set, since Slurm would pass it on to nodes with other ports. "+
				"If a job takes the wrong port, give it "+s.name+"="+s.value+".")
		}
	}
	return warnings
}

func spell(settings []setting, joint string) (lines []string) {
	for _, s := range settings {
		lines = append(lines, s.name+joint+s.value)
	}
	return lines
}

// planSettings leaves out a variable that the admin has set, in its own file or in the environment.
func planSettings(view *step.View, m mpi, f fabricFacts) (actions []step.Action, err error) {
	for _, file := range []string{ucxFile, libfabricFile, environmentFile} {
		// No shell reads these files.
		theirs := host.Assignments([]byte(strings.ReplaceAll(blockIn(environmentFile).Theirs(view)+blockIn(file).Theirs(view), "export ", "")))
		variables := slices.DeleteFunc(f.environment(m), func(s setting) bool {
			return theirs[strings.ToUpper(s.name)] != "" || fileFor(view, s.name) != file
		})
		summary := map[string]string{ucxFile: "Name the fabric's ports to UCX", libfabricFile: "Name the fabric's ports to libfabric",
			environmentFile: "Name the fabric's ports to MPI, from each user's next login"}[file]
		more, err := blockIn(file).Plan(view, summary, spell(variables, "=")...)
		if err != nil {
			return nil, err
		}
		actions = append(actions, more...)
	}
	file := m.settingsFile(view)
	if file == "" {
		return actions, nil
	}
	more, err := blockIn(file).Plan(view, "Have "+m.Title+" use RDMA", spell(f.parameters(blockIn(file).Theirs(view)), " = ")...)
	return append(actions, more...), err
}

// staleFiles names the files in which a line of ours has another value than the fabric now calls for.
func staleFiles(view *step.View, m mpi, f fabricFacts) (files []string) {
	wanted := slices.Concat(f.environment(m), f.parameters(""))
	for _, file := range []string{ucxFile, libfabricFile, environmentFile, m.settingsFile(view)} {
		written := host.Assignments([]byte(blockIn(file).Ours(view)))
		if slices.ContainsFunc(wanted, func(s setting) bool { return cmp.Or(written[strings.ToUpper(s.name)], s.value) != s.value }) {
			files = append(files, file)
		}
	}
	return files
}
