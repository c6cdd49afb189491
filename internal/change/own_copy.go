package change

import (
	"slices"

	"rdma-setup/internal/host"
)

// installedCopy is where the program is put for hooks and timers, if no package has installed it. "go run" deletes its own.
const installedCopy = "/usr/local/sbin/rdma-setup"

// PlanOwnCopy names the installed copy of this program, and plans one if there is none. The user is what needs it.
func PlanOwnCopy(view *host.View, user string) (program string, actions []Action, err error) {
	places := []string{"/usr/bin/rdma-setup", "/usr/local/bin/rdma-setup", installedCopy}
	if i := slices.IndexFunc(places, view.Exists); i >= 0 {
		return places[i], nil, view.CheckTrusted(places[i])
	}
	install := Run("Install this program as "+installedCopy+", for "+user+" to run", "install", "-D", "-m", "755", host.SelfPath(),
		installedCopy)
	return installedCopy, []Action{install.UndoneBy(Run("Delete "+installedCopy, "rm", "-f", installedCopy))}, nil
}
