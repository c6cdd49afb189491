// Package monitoring is the optional step that has doctor run by itself, and tells people, Prometheus and the scheduler.
package monitoring

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"rdma-setup/assets"
	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

// RiskDrainNode is the name of the risk of letting a health check take the node out of the scheduler.
const RiskDrainNode = "drain-node"

var (
	minutesKey = step.NumberKey{
		Name:    "monitoring.minutes",
		About:   "the time between two checks, from 1 to 60",
		Default: "5",
		Check:   checkMinutes,
	}
	folderKey = step.TextKey{
		Name:    "monitoring.textfile_dir",
		About:   "the folder from which node_exporter takes its text files",
		Default: "The one that the running node_exporter reads, or else the distribution's usual one",
		Check:   checkFolder,
	}
	drainKey = step.YesNoKey{
		Name:    "monitoring.drain",
		About:   "whether a fault drains the node, where Slurm or NHC is present",
		Default: "no",
	}
)

var notProved = step.Failure{
	Code: "monitoring.not-proved",
	Why:  "The timer's check did not run to its end, so no alert would ever be raised.",
}

// Step declares the Monitoring step.
func Step() step.Step {
	return step.Step{
		Name:        "monitoring",
		Title:       "Monitoring",
		Purpose:     "hear of a fault before the users do",
		Explanation: assets.Explanation("monitoring"),
		Needs:       []string{"network"},
		Optional:    true,
		Fit:         fit,
		Keys:        []step.Key{alarmsKey, mailKey, commandKey, minutesKey, folderKey, drainKey},
		Risks: []step.Risk{{Name: RiskDrainNode,
			Warning: "A health check would take the node out of the scheduler when it finds a fault."}},
		Queries:  []step.Query{step.NewQuery(10*time.Second, "systemctl", "is-active")},
		Failures: []step.Failure{notProved},
		Plan:     plan,
		Prove:    prove,
		Status:   status,
	}
}

func fit(look *step.Look) step.Fit {
	switch {
	case !look.HasSystemd():
		return step.Unusable
	case findExporter(look.View).runs || schedulerOf(look.View) != none:
		return step.Suited
	}
	return step.Usable
}

func checkMinutes(value string) error {
	if minutes, err := strconv.Atoi(value); err != nil || minutes < 1 || minutes > 60 {
		return fmt.Errorf("%q is not a number of minutes from 1 to 60", value)
	}
	return nil
}

// plainFolder needs no quoting in a unit.
var plainFolder = lazy.Regexp(`^(/[\w.@+-]+)+/?$`)

func checkFolder(value string) error {
	if !plainFolder().MatchString(value) {
		return errors.New("give a folder's full path, of letters, digits, dots and dashes")
	}
	return nil
}
