package change

import (
	"errors"
	"strings"
	"syscall"

	"rdma-setup/internal/host"
)

// Failure is an action that the executor could not complete.
type Failure struct {
	Action Action
	Cause  error
	Log    string // the file with the whole output
	// RolledBack means that everything that the action's step had changed has been taken back.
	RolledBack bool
}

func (f *Failure) Error() string { return "this did not work: " + f.Action.Summary }
func (f *Failure) Unwrap() error { return f.Cause }

const diskFullAdvice = "The disk is full. Free some space, then try again."

// likelyCauses are signs in a failed command's output, with what to do about them.
var likelyCauses = []struct{ sign, advice string }{
	{"No space left", diskFullAdvice},
	{"Temporary failure resolving", "This machine cannot look up its package mirror. Check its DNS and proxy settings."},
	{"Failed to fetch", "The package mirror could not be reached, or has moved on. Check the network, and refresh the package lists."},
	{"Could not get lock", "Another package manager is running. Let it finish, then try again."},
	{"dpkg was interrupted", "An earlier install was cut off. Run \"dpkg --configure -a\", then try again."},
	{"Key was rejected", "Secure Boot refuses this module, because no key that the firmware trusts has signed it."},
}

// Advice says what to do about an error whose cause is a common one, or returns "".
func Advice(err error) string {
	if errors.Is(err, syscall.ENOSPC) {
		return diskFullAdvice
	}
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		for _, cause := range likelyCauses {
			if strings.Contains(exit.Output, cause.sign) {
				return cause.advice
			}
		}
	}
	return ""
}
