package change

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
)

// keptDir holds the copies of the admin's files that the removal of a package has deleted, by run.
// It is outside our own folder, which "cluster undo" deletes.
const keptDir = "/var/backups/rdma-setup/"

// settingsEndings tell a file that somebody has written from the state that a program keeps beside it.
var settingsEndings = []string{".conf", ".cfg", ".ini", ".rules", ".toml", ".yaml", ".yml"}

// adminsFiles looks for the admin's work among a package's files. It returns one file in which they have configured it,
// or "", and all that has been added to its folders since the install.
func adminsFiles(view *host.View, removal Action, files pkgmgr.Files) (configured string, added []string) {
	for _, file := range files.Settings {
		// An edited file differs both from what the package brought and from what we saw just after the install.
		now, err := removal.readFile(view, file.Path)
		if err == nil && now.exists && file.Differs([]byte(now.content)) && removal.Added.Settings[file.Path] != checksum([]byte(now.content)) {
			configured = file.Path
		}
	}
	for _, folder := range files.Folders {
		view.Walk(folder, func(name string) {
			info, statErr := view.Stat(name)
			now, err := removal.readFile(view, name)
			isSetting := slices.ContainsFunc(files.Settings, func(file pkgmgr.SettingsFile) bool { return file.Path == name })
			isBrought := isSetting || slices.Contains(files.Paths, name)
			if statErr != nil || err != nil || !now.exists || isBrought || !info.ModTime().After(removal.Added.Ended) {
				return
			}
			added = append(added, name)
			if slices.Contains(settingsEndings, path.Ext(name)) {
				configured = name
			}
		})
	}
	return configured, added
}

// programsUsing finds the packages whose programs or libraries are running, and says by whom.
// The daemons that came with the packages themselves are nobody's use of them.
func programsUsing(view *host.View, files map[string]pkgmgr.Files) map[string]string {
	owners, users := map[string]string{}, map[string]string{}
	for name, own := range files {
		for _, file := range own.Paths {
			owners[strings.TrimPrefix(file, "/usr")] = name // with a merged /usr, /lib/x is mapped as /usr/lib/x
		}
	}
	for _, table := range view.Glob("/proc/[0-9]*/maps") {
		process := path.Dir(table)
		var used []string
		for line := range strings.Lines(view.Text(table)) {
			if _, file, isFile := strings.Cut(strings.TrimSpace(line), " /"); isFile {
				used = append(used, owners[strings.TrimPrefix("/"+file, "/usr")])
			}
		}
		// A program's own file is the first that it maps.
		if len(used) == 0 || used[0] != "" && strings.Contains(view.Text(process+"/status"), "\nPPid:\t1\n") {
			continue
		}
		for _, name := range used {
			if name != "" && users[name] == "" {
				users[name] = view.Text(process+"/comm") + ", process " + path.Base(process) + ", is using it"
			}
		}
	}
	return users
}

func (j *job) keepCopies(files []string) error {
	for _, name := range files {
		data, err := j.machine.Read(name)
		if err == nil {
			err = j.machine.WriteFile(keptDir+j.executor.run+name, data, 0o600)
		}
		if err != nil {
			return fmt.Errorf("keep a copy of %s: %w", name, err)
		}
	}
	return nil
}

// accountForCopies says where the copies of the deleted files are, and drops the others.
func (j *job) accountForCopies(files []string) {
	for _, name := range files {
		kept := keptDir + j.executor.run + name
		if !j.machine.Exists(name) {
			j.note(name + " went with its package. A copy is in " + kept + ".")
			continue
		}
		for kept != "/var/backups" && j.machine.Remove(kept) == nil {
			kept = path.Dir(kept)
		}
	}
}
