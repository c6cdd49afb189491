// Package storage is the optional step that serves and attaches folders and disks over RDMA.
//
// Each share and each attachment becomes a short shell script and a service that runs it. The admin sees
// the script before it runs, and nothing at boot depends on this program.
package storage

import (
	"slices"
	"time"

	"rdma-setup/assets"
	"rdma-setup/hw/fabric"
	"rdma-setup/kernel"
	"rdma-setup/steps/step"
)

// RiskOpenDisk is the name of the risk of serving a disk to whoever can reach it.
const RiskOpenDisk = "open-disk"

var (
	inUse = step.Failure{
		Code: "storage.in-use",
		Why:  "Two users of one disk destroy its data, and a mount hides the files under it.",
	}
	offFabric = step.Failure{
		Code: "storage.off-fabric",
		Why:  "Storage finds the other node by an IP address, and uses RDMA only if that address is on an RDMA port.",
	}
	clientUnknown = step.Failure{
		Code: "storage.client-unknown",
		Why:  "A disk admits its clients by their NQN or IQN. A node that is named is asked for that over ssh.",
	}
	noModule = step.Failure{
		Code: "storage.no-module",
		Why:  "Each protocol needs a kernel module of its own, built for the RDMA stack that is running.",
	}
	notProved = step.Failure{
		Code: "storage.not-proved",
		Why:  "Storage counts as working only when data has arrived intact, and the RDMA device has counted it.",
	}
)

// Step declares the Storage step.
func Step() step.Step {
	const quick = 15 * time.Second
	return step.Step{
		Name:        "storage",
		Title:       "Storage",
		Purpose:     "share a folder or a disk, or attach one",
		Explanation: assets.Explanation("storage"),
		Needs:       []string{"kernel", "userspace", "network", "subnet"},
		Optional:    true,
		Fit:         fit,
		Keys: slices.Concat([]step.Key{serveKey, attachKey, clientsKey, srpClientsKey, interfaceKey, sizeKey, serverKey, rdsKey},
			wizardKeys),
		Risks: []step.Risk{{Name: RiskOpenDisk, Warning: "A disk would be served to every node that can reach it, because no client is named."}},
		UndoRisks: []step.UndoRisk{{
			Risk:    step.Risk{Name: RiskCutStorage, Warning: "Undo would take RDMA from under mounted storage."},
			Applies: undoWarning,
		}},
		VetUndo:   vetUndo,
		StopsUndo: true,
		Parts:     parts,
		Status:    status,
		Queries: append(fabric.FirewallQueries(), step.NewQuery(quick, "getent", "ahostsv4"), step.NewQuery(quick, "showmount", "--exports"),
			step.NewQuery(quick, "bash", "-c", knockScript), step.NewQuery(quick, "bash", "-c", neighbourScript), namesQuery, silenceQuery,
			step.NewQuery(quick, "dmesg", "--notime"), step.NewQuery(quick, "rdma", "resource", "show", "cm_id")),
		Failures: []step.Failure{inUse, offFabric, clientUnknown, noModule, notProved},
		Checks:   checks,
		Plan:     plan,
		Prove:    prove,
		Remember: remember,
		Cluster:  step.Cluster{Share: offerOwnShares, Placement: placement},
	}
}

func fit(look *step.Look) step.Fit {
	switch {
	case !look.HasSystemd():
		return step.Unusable
	case slices.ContainsFunc(look.Answers[kernel.FeaturesAnswer], func(name string) bool { return kernel.FeatureNamed(name).Storage }):
		return step.Wanted
	}
	return step.Usable
}
