package change

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

// The names of the risks that an install can bring.
const (
	RiskRemovePackages = "remove-packages"
	RiskNewKernel      = "new-kernel"
)

var kernelPackage = regexp.MustCompile(`^(linux-image-(unsigned-)?\d.*|kernel(-core|-default|-uek)?|linux(-lts)?)$`)

// PackagesRecord is what undo must know about the packages that an install added.
type PackagesRecord struct {
	HadSettings []string          `json:"had_settings,omitempty"` // packages whose old settings were still there
	Settings    map[string]string `json:"settings,omitempty"`     // checksums of configuration files, just after the install
}

// EnsurePackages plans the install of those packages that are missing. With mayRefresh, stale package lists
// are refreshed first.
func EnsurePackages(ctx context.Context, view *host.View, mayRefresh bool, names []string) ([]Action, error) {
	manager, err := pkgmgr.For(view)
	if err != nil {
		return nil, err
	}
	installed := manager.Installed(ctx, view)
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return installed[name].Present() })
	if len(missing) == 0 {
		return nil, nil
	}
	install := Action{Kind: InstallPackages, Summary: "Install " + text.List(missing, "and"), Packages: missing, Command: new(manager.Install(missing))}
	refresh := Action{Kind: RefreshPackages, Summary: "Refresh the list of available packages", Command: new(manager.Refresh()), Replan: true}
	if mayRefresh && view.RunsPrograms() && manager.Stale(view) {
		return []Action{refresh, install}, nil
	}
	transaction, err := manager.Simulate(ctx, view, missing)
	switch {
	case errors.Is(err, host.ErrUnknown):
	case err != nil && mayRefresh:
		return []Action{refresh, install}, nil
	case err != nil:
		return nil, err
	default:
		install.describe(transaction)
	}
	return []Action{install}, nil
}

func (a *Action) describe(transaction pkgmgr.Transaction) {
	needed := slices.DeleteFunc(slices.Clone(transaction.Added), func(name string) bool { return slices.Contains(a.Packages, name) })
	if len(needed) > 0 {
		a.Details = append(a.Details, "Also adds what they need: "+strings.Join(needed, ", ")+".")
	}
	if i := slices.IndexFunc(slices.Concat(transaction.Added, transaction.Upgraded), kernelPackage.MatchString); i >= 0 {
		a.Risks = append(a.Risks, Risk{RiskNewKernel, "This also installs a kernel, " + slices.Concat(transaction.Added, transaction.Upgraded)[i] +
			", which the machine may start at its next boot."})
	}
	var lasting []string
	if len(transaction.Upgraded) > 0 {
		lasting = append(lasting, "upgrades "+strings.Join(transaction.Upgraded, ", "))
	}
	if len(transaction.Removed) > 0 {
		lasting = append(lasting, "removes "+strings.Join(transaction.Removed, ", "))
		a.Risks = append(a.Risks, Risk{RiskRemovePackages, "To make room, the package manager would remove " + text.List(transaction.Removed, "and") + "."})
	}
	if len(lasting) > 0 {
		a.Lasting = "The install " + strings.Join(lasting, " and ") + "; undo does not reverse that."
	} else {
		a.Details = append(a.Details, "Removes and upgrades nothing.")
	}
}

type packageInstaller struct{ commandRunner }

func (packageInstaller) inverse(ctx context.Context, view *host.View, action Action) ([]Action, error) {
	manager, err := pkgmgr.For(view)
	if err != nil {
		return nil, err
	}
	transaction, err := manager.Simulate(ctx, view, action.Packages)
	if err != nil {
		return nil, err
	}
	if len(transaction.Removed) > 0 && !slices.ContainsFunc(action.Risks, func(r Risk) bool { return r.Name == RiskRemovePackages }) {
		return nil, fmt.Errorf("since the preview, the install has come to remove %s", text.List(transaction.Removed, "and"))
	}
	installed, record := manager.Installed(ctx, view), &PackagesRecord{}
	for _, name := range transaction.Added {
		if installed[name].Leftover {
			record.HadSettings = append(record.HadSettings, name)
		}
	}
	summary := "Remove the " + text.Count(len(transaction.Added), "package") + " that came with " + text.List(action.Packages, "and")
	removal := Action{Kind: RemovePackages, Summary: summary, Packages: transaction.Added, Added: record, NotWhileRunning: action.NotWhileRunning}
	return []Action{removal}, nil
}

func (packageInstaller) run(ctx context.Context, job *job) error {
	manager, err := pkgmgr.For(job.machine.View)
	if err != nil {
		return err
	}
	if err := job.command(ctx, *job.Command, manager.Progress(len(job.inverse[0].Packages))); err != nil {
		return err
	}
	removal := job.inverse[0]
	installed := manager.Installed(context.WithoutCancel(ctx), job.machine.View)
	removal.Added.Settings = map[string]string{}
	for _, name := range removal.Packages {
		for _, file := range installed[name].Settings {
			removal.Added.Settings[file] = checksum(job.machine.View, file)
		}
	}
	return nil
}

func checksum(view *host.View, file string) string {
	data, _ := view.Read(file)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

type packageRemover struct{ final }

// planRemoval decides from the machine as it is now. It returns no command when nothing can go.
func planRemoval(ctx context.Context, view *host.View, manager pkgmgr.Manager, action Action) (commands []host.Command, notes []string) {
	installed := manager.Installed(ctx, view)
	removable, needed := pkgmgr.Removable(installed, action.Packages)
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		notes = append(notes, fmt.Sprintf("The package %s stays, because %s needs it.", name, needed[name]))
	}
	var purged, kept []string
	for _, name := range removable {
		edited := slices.ContainsFunc(installed[name].Settings, func(file string) bool {
			sum, recorded := action.Added.Settings[file]
			return recorded && sum != checksum(view, file)
		})
		if edited || slices.Contains(action.Added.HadSettings, name) {
			kept = append(kept, name)
			notes = append(notes, "The settings of "+name+" stay, because they are yours.")
		} else {
			purged = append(purged, name)
		}
	}
	if len(removable) == 0 {
		return nil, notes
	}
	return manager.Remove(purged, kept), notes
}

func (packageRemover) preview(ctx context.Context, view *host.View, action Action, into *Preview) {
	if manager, err := pkgmgr.For(view); err == nil {
		into.Commands, into.Details = planRemoval(ctx, view, manager, action)
	}
}

func (packageRemover) run(ctx context.Context, job *job) error {
	manager, err := pkgmgr.For(job.machine.View)
	if err != nil {
		return err
	}
	commands, notes := planRemoval(ctx, job.machine.View, manager, job.Action)
	job.note(notes...)
	for _, command := range commands {
		if err := job.command(ctx, command, manager.Progress(len(job.Packages))); err != nil {
			return err
		}
	}
	return nil
}
