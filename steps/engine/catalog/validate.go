package catalog

import (
	"errors"
	"fmt"
	"slices"

	"rdma-setup/internal/lazy"
	"rdma-setup/steps/step"
)

var (
	stepName = lazy.Regexp(`^[a-z][a-z0-9-]*$`)
	keyName  = lazy.Regexp(`^[a-z][a-z0-9-]*\.[a-z][a-z0-9_]*$`)
)

// validate finds the mistakes in the declarations at start-up, before a run can meet one halfway.
func (c *Catalog) validate() error {
	for i, s := range c.Steps {
		if err := validateStep(s, c.Names()[:i]); err != nil {
			return fmt.Errorf("the step %q is declared wrongly: %w", s.Name, err)
		}
	}
	if leading := c.NamesWhere(func(s step.Step) bool { return s.Repair != nil }); len(leading) > 1 {
		return fmt.Errorf("only one step can lead a repair, but %q and %q do", leading[0], leading[1])
	}
	for _, role := range []step.Role{step.PackageFolder, step.NodeAddress, step.PeerName, step.RailLayout, step.PortsToLookFrom,
		step.FoundLinks, step.FoundNeighbours} {
		if keys := c.KeysWith(role); len(keys) > 1 {
			return fmt.Errorf("the keys %s and %s have the same role", keys[0].Name, keys[1].Name)
		}
	}
	return nil
}

func validateStep(s step.Step, earlier []string) error {
	placement := s.Cluster.Placement
	switch {
	case !stepName().MatchString(s.Name):
		return errors.New("its name must be one lower-case word")
	case slices.Contains(earlier, s.Name) || s.Name == ownTable:
		return errors.New("its name is taken")
	case s.Title == "" || s.Purpose == "" || s.Explanation == "" || s.Plan == nil:
		return errors.New("it needs a title, a purpose, an explanation and a plan")
	case slices.ContainsFunc(s.Queries, func(q step.Query) bool { return len(q.Words) == 0 || q.Deadline <= 0 }):
		return errors.New("each query needs a program and a deadline")
	case slices.ContainsFunc(s.Risks, func(r step.Risk) bool { return !stepName().MatchString(r.Name) }):
		return errors.New("a risk's name must be lower-case words with hyphens")
	case placement != nil && (placement.Survey == nil || placement.Rounds == nil):
		return errors.New("its placement needs a survey and a choice")
	}
	for _, need := range s.Needs {
		if !slices.Contains(earlier, need) {
			return fmt.Errorf("it needs %q, which does not come before it", need)
		}
	}
	var names []string
	for _, key := range s.Keys {
		name := key.Info().Name
		if !keyName().MatchString(name) || StepOf(name) != s.Name {
			return fmt.Errorf("its key %q must be named %s.WORD, in lower case", name, s.Name)
		}
		if slices.Contains(names, name) {
			return fmt.Errorf("it declares %s twice", name)
		}
		names = append(names, name)
	}
	return nil
}
