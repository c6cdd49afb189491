package change

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

// Install is the part of an action that installs packages, or removes them.
type Install struct {
	Packages []string        `json:"packages,omitempty"`
	Offline  string          `json:"offline,omitempty"`
	Added    *PackagesRecord `json:"added,omitempty"`
	// Spared holds the packages that a removal must leave, each with the reason.
	Spared map[string]string `json:"-"`
	// simulated is what an install would do, kept only while nothing can have come between.
	simulated *pkgmgr.Transaction
}

// PackagesRecord is what undo must know about the packages that an install added.
type PackagesRecord struct {
	HadSettings []string          `json:"had_settings,omitempty"` // packages whose old settings were still there
	Settings    map[string]string `json:"settings,omitempty"`     // checksums of configuration files, just after the install
	Ended       time.Time         `json:"ended,omitzero"`         // a file that is newer did not come with the install
}

type packageInstaller struct{ commandRunner }

func (packageInstaller) inverse(ctx context.Context, view *host.View, action Action) ([]Action, error) {
	manager, err := pkgmgr.From(view, action.Offline)
	if err != nil {
		return nil, err
	}
	transaction := action.simulated
	if transaction == nil {
		transaction = new(pkgmgr.Transaction)
		if *transaction, err = manager.Simulate(ctx, view, action.Packages); err != nil {
			return nil, err
		}
	}
	if len(transaction.Removed) > 0 && !action.Carries(RiskRemovePackages) {
		return nil, fmt.Errorf("since the preview, the install has come to remove %s", text.List(transaction.Removed, "and"))
	}
	installed, record := manager.Installed(ctx, view), &PackagesRecord{}
	for _, name := range transaction.Added {
		if installed[name].Leftover {
			record.HadSettings = append(record.HadSettings, name)
		}
	}
	summary := "Remove the " + text.Count(len(transaction.Added), "package") + " that came with " + text.List(action.Packages, "and")
	removal := Action{Kind: RemovePackages, Summary: summary,
		Install:  Install{Packages: transaction.Added, Added: record},
		Reversal: Reversal{NotWhileRunning: action.NotWhileRunning}}
	return []Action{removal}, nil
}

func (packageInstaller) run(ctx context.Context, job *job) error {
	manager, err := pkgmgr.For(job.machine.View)
	if err != nil {
		return err
	}
	if err := job.awaitRivals(ctx, manager); err != nil {
		return err
	}
	return job.recordAdded(ctx, manager, func() error {
		return job.command(ctx, *job.Command, manager.Progress(len(job.inverse[0].Packages)))
	})
}

// recordAdded corrects the job's inverse to what an install really added, also when it failed.
func (j *job) recordAdded(ctx context.Context, manager pkgmgr.Manager, install func() error) error {
	before := manager.Installed(ctx, j.machine.View)
	if err := ctx.Err(); err != nil {
		return err // the list may be cut short, and everything would look added
	}
	err := install()
	after, removal := manager.Installed(context.WithoutCancel(ctx), j.machine.View), &j.inverse[0]
	if len(before) > 0 && len(after) > 0 {
		added := slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(name string) bool {
			return before[name].Present() || !after[name].Present()
		})
		removal.Packages = added
	}
	recordSettings(j.machine.View, after, removal)
	return j.withOwnLog(err)
}

func recordSettings(view *host.View, installed pkgmgr.Packages, removal *Action) {
	removal.Added.Settings, removal.Added.Ended = map[string]string{}, time.Now()
	for _, name := range removal.Packages {
		for _, file := range installed[name].Settings {
			data, _ := view.Read(file.Path)
			removal.Added.Settings[file.Path] = checksum(data)
		}
	}
}

// awaitRivals waits, where the user can see it and can cancel, for another package manager to finish.
func (j *job) awaitRivals(ctx context.Context, manager pkgmgr.Manager) error {
	summary := j.Summary
	defer func() { j.Summary = summary }()
	for deadline := time.Now().Add(rivalPatience); time.Now().Before(deadline); {
		rivals := j.machine.Processes(manager.Rivals()...)
		if len(rivals) == 0 {
			break
		}
		name := slices.Min(slices.Collect(maps.Keys(rivals)))
		j.Summary = fmt.Sprintf("Waiting for %s (process %d) to finish: it holds the package manager's lock", name, slices.Min(rivals[name]))
		j.tell(0, "")
		if !host.Pause(ctx, time.Second) {
			return ctx.Err()
		}
	}
	return nil
}

// rivalPatience ends the wait for a process that may hold no lock at all. The manager then has the last word.
const rivalPatience = 10 * time.Minute

// vendorInstaller runs somebody else's script. All that can be known of its work is which packages appear.
type vendorInstaller struct{ commandRunner }

func (vendorInstaller) inverse(_ context.Context, _ *host.View, _ Action) ([]Action, error) {
	return []Action{{Kind: RemovePackages, Summary: "Remove the packages that the installer added",
		Install: Install{Added: &PackagesRecord{}}}}, nil
}

func (v vendorInstaller) run(ctx context.Context, job *job) error {
	manager, err := pkgmgr.For(job.machine.View)
	if err != nil {
		return err
	}
	return job.recordAdded(ctx, manager, func() error { return v.commandRunner.run(ctx, job) })
}

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
