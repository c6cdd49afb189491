// Package program is the whole of rdma-setup as one call, so that a site can build it with steps of its own.
//
// It is the only exported package above the command line. docs/own-step has an example.
package program

import (
	"os"
	"runtime/debug"

	"rdma-setup/steps"
	"rdma-setup/steps/step"
	"rdma-setup/ui/cli"
)

// Main runs the command line with the built-in steps and then the given ones, and exits.
func Main(own ...step.Step) {
	debug.SetGCPercent(200) // most commands then end before the first collection
	os.Exit(cli.Run(append(steps.All(), own...), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
