package change

import (
	"errors"
	"slices"
	"strings"

	"rdma-setup/internal/host"
)

// goneSigns holds what each program prints, in the C locale, when it is asked to change something that does not exist.
var goneSigns = map[string][]string{
	"systemctl":  {"not loaded", "does not exist"},
	"rc-service": {"does not exist"},
	"rc-update":  {"is not in the runlevel"},
	"ip":         {"Cannot find device", "does not exist"},
	"rdma":       {"Wrong device name"},
	"nmcli":      {"unknown connection"},
	"dkms":       {"not located in the DKMS tree", "There are no instances of module", "There is no instance of"},
	"rm":         {"No such file or directory"},
}

// alreadyGone reports whether an inverse failed only because the thing that it takes away is not there.
// That happens after a reboot, after the admin has removed it, and when the change itself never took effect.
func alreadyGone(err error) bool {
	exit, ok := errors.AsType[*host.ExitError](err)
	return ok && slices.ContainsFunc(goneSigns[exit.Program], func(sign string) bool { return strings.Contains(exit.Output, sign) })
}

// moduleInUse reports whether modprobe has refused to unload a module because something needs it.
func moduleInUse(err error) bool {
	exit, ok := errors.AsType[*host.ExitError](err)
	return ok && exit.Program == "modprobe" && strings.Contains(exit.Output, "is in use")
}
