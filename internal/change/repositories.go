package change

import (
	"context"
	"maps"
	"slices"
	"strings"

	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
)

// CodeRepositoryMissing is the finding that a package is in a repository which we cannot switch on.
const CodeRepositoryMissing = "userspace.repository-missing"

// planRepositories switches on the repositories that hold what the package manager does not offer, and reads their lists.
func (s Supply) planRepositories(
	ctx context.Context, view *host.View, manager pkgmgr.Manager, off []pkgmgr.Repository,
) ([]Action, error) {
	var actions []Action
	for _, repository := range off {
		enable, err := s.planRepository(ctx, view, repository)
		if err != nil {
			return nil, err
		}
		enable[0].Risks = append(enable[0].Risks, Risk{RiskEnableRepository, whereFrom(repository) + " " + repository.About +
			" Once it is on, later installs and upgrades use it too."})
		actions = append(actions, enable...)
	}
	return append(actions, s.planRefresh(view, manager)...), nil
}

func (s Supply) planRepository(ctx context.Context, view *host.View, repository pkgmgr.Repository) ([]Action, error) {
	summary := "Switch on the repository " + repository.Name
	missing := &check.Finding{
		Code: CodeRepositoryMissing, Severity: check.Fail, Subject: repository.Name,
		Observed: whereFrom(repository), Why: repository.About, Fix: repository.Cure + " Then run this again.",
	}
	var actions []Action
	for _, file := range slices.Sorted(maps.Keys(repository.Edits)) {
		actions = append(actions, EnsureFile(view, summary, file, repository.Edits[file])...)
	}
	if actions == nil && len(repository.Enable) > 0 && view.HasProgram(repository.Enable[0]) {
		actions = append(actions, Run(summary, repository.Enable...).
			UndoneBy(Run("Switch off the repository "+repository.Name, repository.Disable...)))
	}
	if actions == nil && len(repository.Packages) > 0 {
		offered := s.Available(ctx, view, repository.Packages)
		if i := slices.IndexFunc(repository.Packages, func(name string) bool { return offered[name] != "" }); i >= 0 {
			var err error
			if actions, err = s.Ensure(ctx, view, repository.Packages[i:i+1]); err != nil {
				return nil, err
			}
		}
		for i := range actions {
			actions[i].Summary = summary + ", with the package " + actions[i].Packages[0]
			actions[i].Irreversible = strings.TrimSpace(actions[i].Irreversible +
				" Once a package has come from there, rpm keeps the repository's signing key.")
		}
	}
	if actions == nil {
		return nil, missing
	}
	// Without this, a repository that stays off would be switched on again and again.
	actions[len(actions)-1].Verify = func(view *host.View) error {
		if slices.ContainsFunc(pkgmgr.SwitchedOff(view, repository.Holds), func(r pkgmgr.Repository) bool { return r.Name == repository.Name }) {
			return missing
		}
		return nil
	}
	return actions, nil
}

func whereFrom(repository pkgmgr.Repository) string {
	return "The repository " + repository.Name + ", which has " + text.List(repository.Holds, "and") + ", is not switched on here."
}
