package host

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"rdma-setup/internal/lazy"
)

const needsRoot = "what only root may see, such as the firewall, the subnet manager and the kernel's log"

// OnUnknown names the function that hears of each thing that is asked of this view, and cannot be seen.
func (v *View) OnUnknown(hear func(what string)) { v.onUnknown = hear }

// CannotSee reports something that should have been looked at, to whoever listens.
func (v *View) CannotSee(what string) {
	if v.onUnknown != nil {
		v.onUnknown(what)
	}
}

var refusedForLackOfRights = lazy.Regexp(`(?i)not permitted|permission denied|must be root|can't open UMAD`)

// noteUnanswered tells a query that could not be made from one that has answered with a failure.
func (v *View) noteUnanswered(program string, err error) {
	exit, hasRun := errors.AsType[*ExitError](err)
	switch {
	case errors.Is(err, ErrUnknown) && v.programs == nil:
		v.CannotSee("what only a program can tell, since this is a copy of a machine")
	case errors.Is(err, fs.ErrNotExist):
		v.CannotSee("what " + program + " would tell, which is not installed")
	case errors.Is(err, context.DeadlineExceeded):
		v.CannotSee("what " + program + " would tell, which did not answer in time")
	case hasRun && v.live && os.Geteuid() != 0 && refusedForLackOfRights().MatchString(exit.Output):
		v.CannotSee(needsRoot)
	}
}
