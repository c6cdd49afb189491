// Package termquiet stops bubbletea from querying the terminal while the program starts.
//
// bubbletea asks for the background colour in its init function, and waits five seconds on a terminal that
// stays silent. It does not ask when TERM is "dumb". Because this package imports only os, Go initialises it
// first; a test on a silent pseudo-terminal guards that order.
package termquiet

import "os"

var term, wasSet = os.LookupEnv("TERM")

func init() {
	_ = os.Setenv("TERM", "dumb") // fails only for a malformed name
}

// Restore gives TERM its real value back. Call it from the init function of a package that imports bubbletea.
func Restore() {
	if wasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
