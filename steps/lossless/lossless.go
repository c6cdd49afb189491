// Package lossless is the optional step that gives RoCE a traffic class of its own, in which switches pause and do not drop.
package lossless

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"rdma-setup/assets"
	"rdma-setup/hw"
	"rdma-setup/steps/internal/peers"
	"rdma-setup/steps/internal/persistent"
	"rdma-setup/steps/step"
)

const (
	usualPriority, usualDSCP = 3, 26
	// cnpDSCP marks the notices of congestion that a receiver sends back.
	cnpDSCP = 48
)

var (
	enableKey = step.YesNoKey{
		Name:    "lossless.enable",
		About:   "whether to give RoCE a lossless class on every rail",
		Default: "yes, where the step runs",
	}
	priorityKey = step.NumberKey{
		Name:    "lossless.priority",
		About:   "the priority that the switches keep lossless, from 1 to 5",
		Default: strconv.Itoa(usualPriority),
		Check:   between(1, 5),
	}
	dscpKey = step.NumberKey{
		Name:    "lossless.dscp",
		About:   "the DSCP that the switches map to that priority, from 1 to 47",
		Default: strconv.Itoa(usualDSCP),
		Check:   between(1, cnpDSCP-1),
	}
)

var (
	cannotSet = step.Failure{
		Code: "lossless.cannot-set",
		Why:  "The host sets priorities and pauses through DCB, which takes the dcb program and a card that leaves them to the host.",
	}
	notInClass = step.Failure{
		Code: "lossless.not-in-class",
		Why:  "RoCE traffic outside the lossless priority is dropped by a busy switch like any other.",
	}
)

var service = persistent.Service{Name: "lossless", Purpose: "set up lossless RoCE", Functions: assets.Text("templates/lossless-map.sh")}

// Step declares the Lossless step.
func Step() step.Step {
	const quick = 10 * time.Second
	return step.Step{
		Name:        "lossless",
		Title:       "Lossless",
		Purpose:     "keep busy switches from dropping RoCE",
		Explanation: assets.Explanation("lossless"),
		Needs:       []string{"kernel", "userspace", "network"},
		Optional:    true,
		Fit:         fit,
		Keys:        []step.Key{enableKey, priorityKey, dscpKey},
		Risks:       []step.Risk{persistent.BounceLink},
		Queries: append([]step.Query{step.NewQuery(quick, "dcb", "show"), step.NewQuery(quick, "ethtool", "--show-priv-flags"),
			step.NewQuery(quick, "ethtool", "--show-pause")},
			peers.Queries...),
		Failures: []step.Failure{cannotSet, notInClass},
		Plan:     plan,
		Prove:    prove,
	}
}

func roceRails(s *hw.Survey) []hw.Link {
	return slices.DeleteFunc(s.RailLinks(), func(link hw.Link) bool { return !link.IsRoCE() })
}

func fit(look *step.Look) step.Fit {
	// A software device has no pauses to set, and in a cloud the network is its owner's.
	rails := slices.DeleteFunc(roceRails(look.Survey()), func(link hw.Link) bool { return link.Device.Parent != "" })
	if len(rails) == 0 || hw.Cloud(look.View) != "" {
		return step.Unusable
	}
	return step.Suited
}

func between(low, high int) func(string) error {
	return func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < low || n > high {
			return fmt.Errorf("%q is not a number from %d to %d", value, low, high)
		}
		return nil
	}
}

// class is where RoCE's traffic goes.
type class struct{ priority, dscp int }

func chosenClass(look *step.Look) class {
	priority, _ := priorityKey.Value(look)
	dscp, _ := dscpKey.Value(look)
	return class{cmp.Or(priority, usualPriority), cmp.Or(dscp, usualDSCP)}
}

// typeOfService is the byte in each packet's IP header: the DSCP, and a bit that lets switches mark congestion.
func (c class) typeOfService() int { return c.dscp<<2 | 2 }
