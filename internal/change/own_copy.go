package change

import (
	"bytes"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// installedCopy is where the program is put for hooks and timers, if no package has installed it. "go run" deletes its own.
const installedCopy = "/usr/local/sbin/rdma-setup"

// PlanOwnCopy names the installed copy of this program, and plans one if there is none. The user is what needs it.
// A copy of ours from another release is renewed, since it might not know this one's flags, or be able to read its files.
func PlanOwnCopy(view *host.View, user string) (program string, actions []Action, err error) {
	places := []string{"/usr/bin/rdma-setup", "/usr/local/bin/rdma-setup", installedCopy}
	install := Run("Install this program as "+installedCopy+", for "+user+" to run", "install", "-D", "-m", "755", host.SelfPath(),
		installedCopy)
	switch i := slices.IndexFunc(places, view.Exists); {
	case i < 0:
		return installedCopy, []Action{install.UndoneBy(Run("Delete "+installedCopy, "rm", "-f", installedCopy))}, nil
	case places[i] == installedCopy && isAnotherBuild(view):
		install.Irreversible = "The earlier copy in " + installedCopy + " does not come back."
		return installedCopy, []Action{install}, view.CheckTrusted(installedCopy)
	default:
		return places[i], nil, view.CheckTrusted(places[i])
	}
}

// heirOfCopy finds, for the inverse that deletes our copy, a change that is to stay and whose file runs that copy. It may be nil.
func (j *journal) heirOfCopy(inverse Action, undone []*entry) (heir *entry) {
	if inverse.Command == nil || !slices.Equal(inverse.Command.Args, []string{"rm", "-f", installedCopy}) {
		return nil
	}
	for _, record := range slices.Backward(j.inPlace()) {
		if strings.Contains(record.Action.Content, installedCopy) && !slices.Contains(undone, record) {
			return record
		}
	}
	return nil
}

// isAnotherBuild is false on any machine but the one that this program runs on.
func isAnotherBuild(view *host.View) bool {
	self, err := view.Read(host.SelfPath())
	installed, _ := view.Read(installedCopy) // one that cannot be read is renewed
	return err == nil && !bytes.Equal(self, installed)
}
