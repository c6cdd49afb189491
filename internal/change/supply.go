package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

// The names of the risks that an install can bring.
const (
	RiskRemovePackages   = "remove-packages"
	RiskNewKernel        = "new-kernel"
	RiskEnableRepository = "enable-repository"
	RiskUnsignedPackages = "unsigned-packages"
)

// CodeUnreachable is the finding that the repositories do not answer.
const CodeUnreachable = "userspace.repository-unreachable"

// Supply is where packages come from, and what this run has learnt about that.
type Supply struct {
	// Offline is a folder of packages or a mounted ISO to use in place of the repositories.
	Offline string
	// Planned means that a preview has already listed the refresh.
	Planned bool
	// Unwatched means that a plan is run at once. So an install is simulated only after the refresh, and only once.
	Unwatched bool
	Refresh
}

// Refresh is how the test of the repositories went. The zero value is one that has not been run.
type Refresh struct {
	Done        bool
	Unreachable []string // what went wrong with each repository that did not answer
	AllDown     bool
}

// Available asks which of the names the repositories have. The answer is nil where it is unknown. Lists that
// have not been refreshed are believed only if they have the first name, which every release should.
func (s Supply) Available(ctx context.Context, view *host.View, names []string) map[string]string {
	manager, err := pkgmgr.From(view, s.Offline)
	if err != nil || s.AllDown {
		return nil
	}
	versions, err := manager.Available(ctx, view, names)
	if err != nil || !s.Done && manager.Refresh() != nil && versions[names[0]] == "" {
		return nil
	}
	return versions
}

// Ensure plans the install of those packages that are missing, after a test of the repositories.
// A name that starts with a slash is a package's file.
func (s Supply) Ensure(ctx context.Context, view *host.View, names []string) ([]Action, error) {
	manager, err := pkgmgr.From(view, s.Offline)
	if err != nil {
		return nil, err
	}
	installed := manager.Installed(ctx, view)
	var missing []string
	for _, name := range names {
		if !installed.Has(name) && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil, nil
	}
	if s.Offline != "" && len(view.List(s.Offline)) == 0 {
		return nil, fmt.Errorf("the folder of packages, %s, is missing or empty", s.Offline)
	}
	if s.AllDown {
		return nil, s.unreachable(manager, missing)
	}
	install := Action{Kind: InstallPackages, Summary: "Install " + text.List(missing, "and"),
		Install: Install{Packages: missing, Offline: s.Offline},
		Running: Running{Command: new(manager.Install(missing))}}
	unsimulated := install
	for _, repository := range s.switchedOff(view, missing) {
		unsimulated.Details = append(unsimulated.Details,
			whereFrom(repository)+" If it is needed, you will be asked first (the risk "+RiskEnableRepository+").")
	}
	untested := !s.Done && manager.Refresh() != nil && view.RunsPrograms()
	if untested && s.Unwatched {
		return append(s.planRefresh(view, manager), unsimulated), nil
	}
	transaction, err := manager.Simulate(ctx, view, missing)
	if err == nil {
		install.describe(transaction)
		if s.Unwatched {
			install.simulated = &transaction
		}
	} else {
		install, transaction.Added = unsimulated, missing
	}
	if unchecked := manager.Unchecked(ctx, view, slices.Concat(transaction.Added, transaction.Upgraded)); len(unchecked) > 0 {
		install.Risks = append(install.Risks, Risk{RiskUnsignedPackages, "No signature that this machine trusts vouches for " +
			text.Few(unchecked) + " in " + s.Offline + ". A package's own scripts run as root, so use only a folder whose origin you know."})
	} else {
		install.Command = new(pkgmgr.InstallSigned(manager, missing))
	}
	switch {
	case untested && !s.Planned:
		return append(s.planRefresh(view, manager), install), nil
	case err == nil || untested || errors.Is(err, host.ErrUnknown):
		return []Action{install}, nil
	case len(s.Unreachable) > 0:
		return nil, s.unreachable(manager, missing)
	}
	if lacking, ok := errors.AsType[*pkgmgr.NotOfferedError](err); ok {
		if off := s.switchedOff(view, lacking.Names); len(off) > 0 {
			return s.planRepositories(ctx, view, manager, off)
		}
	}
	return nil, err
}

// switchedOff lists the repositories that would have some of the packages. None helps a machine that stays offline.
func (s Supply) switchedOff(view *host.View, names []string) []pkgmgr.Repository {
	if s.Offline != "" {
		return nil
	}
	return pkgmgr.SwitchedOff(view, names)
}

func (s Supply) planRefresh(view *host.View, manager pkgmgr.Manager) []Action {
	var actions []Action
	settings := manager.Settings()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		actions = append(actions, EnsureFile(view, "Prepare the package manager's private settings", name, settings[name])...)
	}
	refresh := Action{Kind: RefreshPackages, Summary: "Check the repositories, and refresh the list of packages", Replan: true,
		Running: Running{Command: manager.Refresh()}}
	if len(settings) > 0 {
		refresh.Undo = []Action{Run("Delete the package manager's private lists", "rm", "-rf", pkgmgr.OfflineDir)}
	}
	return append(actions, refresh)
}

var missingKey = lazy.Regexp(`NO_PUBKEY|Missing key`)

func (s Supply) unreachable(manager pkgmgr.Manager, missing []string) error {
	if i := slices.IndexFunc(s.Unreachable, missingKey().MatchString); i >= 0 {
		return &check.Finding{
			Code: CodeUnreachable, Severity: check.Fail, Subject: strings.Join(missing, " "),
			Observed: "The list of packages is signed with a key that this machine does not trust, so nothing was installed.",
			Why:      s.Unreachable[i],
			Fix:      "If you know whose key that is, get it from them and put it in /etc/apt/trusted.gpg.d.",
		}
	}
	return &check.Finding{
		Code: CodeUnreachable, Severity: check.Fail, Subject: strings.Join(missing, " "),
		Observed: "The package repositories do not answer, so nothing was installed.",
		Why:      strings.Join(s.Unreachable[:min(len(s.Unreachable), 1)], ""),
		Fix: "Check the network and the proxy. To stay offline, bring a folder or ISO of packages (the answer userspace.offline). " +
			"On a connected machine set up like this one, this fills an empty folder:\n" + manager.Fetch(missing),
	}
}

var kernelPackage = lazy.Regexp(`^(linux-image-(unsigned-)?\d.*|kernel(-core|-default|-uek)?-\d.*|linux(-lts)?)$`)

func (a *Action) describe(transaction pkgmgr.Transaction) {
	needed := slices.DeleteFunc(slices.Clone(transaction.Added), func(name string) bool { return slices.Contains(a.Packages, name) })
	if len(needed) > 0 {
		a.Details = append(a.Details, "Also adds: "+strings.Join(needed, ", ")+".")
	}
	arriving := slices.Concat(transaction.Added, transaction.Upgraded)
	if i := slices.IndexFunc(arriving, kernelPackage().MatchString); i >= 0 {
		a.Risks = append(a.Risks,
			Risk{RiskNewKernel, "This also installs a kernel, " + arriving[i] + ", which the machine may start at its next boot."})
	}
	var irreversible []string
	if len(transaction.Upgraded) > 0 {
		irreversible = append(irreversible, "upgrades "+strings.Join(transaction.Upgraded, ", "))
	}
	if len(transaction.Removed) > 0 {
		irreversible = append(irreversible, "removes "+strings.Join(transaction.Removed, ", "))
		a.Risks = append(a.Risks,
			Risk{RiskRemovePackages, "To make room, the package manager would remove " + text.List(transaction.Removed, "and") + "."})
	}
	if len(irreversible) > 0 {
		a.Irreversible = "The install " + strings.Join(irreversible, " and ") + "; undo does not reverse that."
	} else {
		a.Details = append(a.Details, "Removes and upgrades nothing.")
	}
}

// refresher runs a refresh, and keeps what it showed. A repository that is down is no failure yet:
// the next plan decides whether it matters.
type refresher struct{ commandRunner }

func (refresher) run(ctx context.Context, job *job) error {
	manager, err := pkgmgr.For(job.machine.View)
	if err != nil {
		return err
	}
	var output strings.Builder
	err = job.awaitRivals(ctx, manager)
	if err == nil {
		err = job.command(ctx, *job.Command, func(line string) float64 {
			output.WriteString(line + "\n")
			return 0
		})
	}
	if _, failed := errors.AsType[*host.ExitError](err); err != nil && !failed {
		return err
	}
	unreachable, others := manager.Unreachable(output.String(), err != nil)
	job.executor.Refresh = Refresh{Done: true, Unreachable: unreachable, AllDown: !others}
	return nil
}

// InstallFile plans the install of a package's file, for which no repository has to answer.
func InstallFile(ctx context.Context, view *host.View, file string) ([]Action, error) {
	return Supply{Refresh: Refresh{Done: true}}.Ensure(ctx, view, []string{file})
}
