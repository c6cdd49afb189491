package step

import (
	"context"

	"rdma-setup/bench"
)

// Repair is how a step leads the work after a kernel upgrade. The repair itself is an ordinary run of all the steps,
// which shows only changes and failures.
type Repair struct {
	// Due reports whether the wizard should open with a repair, without being asked for one.
	Due func(look *Look) (bool, error)
	// Assess compares the machine with how it stood when RDMA last worked.
	Assess func(ctx context.Context, look *Look) (Damage, error)
}

// Damage is what a repair starts from.
type Damage struct {
	// Report is the repair's first screen.
	Report
	// Broken means that something has been lost, or will be at the next boot.
	Broken bool
	// Stale lists the answers that no longer hold once the repair begins.
	Stale    []Key
	Fallback Fallback
	// Compare returns a table of then and now for the closing screen. It may be nil.
	Compare func(look *Look, measured []bench.Row) []Fact
}

// Fallback is the way out when a repair cannot be made: going back to what worked.
type Fallback struct {
	Available bool
	// Label and Hint offer it in a list.
	Label, Hint string
	// Advice tells the reader of an unattended run how to ask for it.
	Advice string
	// Plan returns its changes, or says why it is not available.
	Plan func() ([]Action, error)
	// Done says what holds afterwards.
	Done string
	// Reboot says why the machine must restart for it. It is "" if it need not.
	Reboot string
}
